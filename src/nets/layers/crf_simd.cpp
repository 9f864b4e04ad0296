// One sequence of a linear-chain CRF, in logarithms, so that no score is too far from another.

#include <cmath>
#include <utility>

#include "matrix/math_shared.h"
#include "nets/layers/crf_cpu.h"
#include "nets/layers/crf_shared.h"
#include "runtime/cpu/simd.h"

namespace anymat::nets {
namespace {

template <class T>
class Chain {
 public:
  Chain(const PaddedChains<T>& arguments, Int64 sequence)
      : all_(arguments),
        sequence_(sequence),
        begin_(arguments.offsets[sequence]),
        last_(arguments.offsets[sequence + 1] - 1) {}

  void run() const {
    if (last_ < begin_) return;
    const double gold = all_.losses != nullptr ? gold_score() : 0;
    const double shifts = sweep();
    if (all_.losses == nullptr) return trace_back();
    const T* const final_scores = scores(last_);
    const int best = best_before(final_scores, weights(1));
    const T top = final_scores[best] + weights(1)[best];
    T total = 0;
    for (int i = 0; i < all_.size; ++i) total += std::exp(final_scores[i] + weights(1)[i] - top);
    const double loss = shifts + top + std::log(total) - gold;
    all_.losses[sequence_] =
        gold < forbidden / 2 ? element::infinity<T>() : static_cast<T>(loss < 0 ? 0 : loss);
    if (all_.counts == nullptr) return;
    sweep_back(top, total);
    take_gold_off();
    turn_counts();
  }

 private:
  using V = xsimd::batch<T>;
  static constexpr int lanes = V::size;

  static V load(const T* at) { return V::load_unaligned(at); }
  static void store(T* at, V value) { value.store_unaligned(at); }

  const T* weights(Int64 row) const { return all_.weights + row * all_.pitch; }
  const T* from(int tag) const { return weights(2 + tag); }
  const T* into(int tag) const { return weights(2 + all_.size + tag); }
  T* scores(Int64 token) const { return all_.scores + token * all_.pitch; }
  T* counts(Int64 row) const { return all_.counts + (sequence_ * (all_.size + 2) + row) * all_.pitch; }

  static V at_least(V x, V low) {
    using namespace element;
    return select(x < low, low, x);
  }

  /// e^x for x up to 0.
  static V power(V x) {
    using namespace element;
    const V least(least_exponent<T>);
    return select(x < least, V(T(0)), exp(at_least(x, least)));
  }

  double gold_score() const {
    const int* const tags = all_.tags;
    double total = static_cast<double>(weights(0)[tags[begin_]]) + weights(1)[tags[last_]];
    for (Int64 token = begin_; token <= last_; ++token) {
      total += scores(token)[tags[token]];
      if (token > begin_) total += from(tags[token - 1])[tags[token]];
    }
    return total;
  }

  /// Each step's scores are shifted to stay near 0. Returns the sum of the shifts.
  double sweep() const {
    const V low(static_cast<T>(forbidden));
    for (int j = 0; j < all_.size; j += lanes)
      store(scores(begin_) + j, at_least(load(scores(begin_) + j) + load(weights(0) + j), low));
    double shifts = 0;
    for (Int64 token = begin_ + 1; token <= last_; ++token) {
      const T* const before = scores(token - 1);
      T shift = before[0];
      for (int i = 1; i < all_.size; ++i) shift = before[i] > shift ? before[i] : shift;
      shifts += shift;
      for (int j = 0; j < all_.size; j += lanes) {
        V arrival = load(from(0) + j) + before[0];
        for (int i = 1; i < all_.size; ++i) arrival = at_least(arrival, load(from(i) + j) + before[i]);
        if (all_.losses != nullptr) {
          V total(T(0));
          for (int i = 0; i < all_.size; ++i) total += power(load(from(i) + j) + before[i] - arrival);
          arrival += log(total);
          if (all_.arrivals != nullptr) store(all_.arrivals + token * all_.pitch + j, arrival);
        }
        store(scores(token) + j, at_least(arrival - shift + load(scores(token) + j), low));
      }
    }
    return shifts;
  }

  int best_before(const T* before, const T* steps) const {
    int best = 0;
    T top = before[0] + steps[0];
    for (int i = 1; i < all_.size; ++i) {
      const T score = before[i] + steps[i];
      best = score > top ? i : best;
      top = score > top ? score : top;
    }
    return best;
  }

  void trace_back() const {
    const T* steps = weights(1);
    for (Int64 token = last_; token >= begin_; --token) {
      all_.tags[token] = best_before(scores(token), steps);
      steps = into(all_.tags[token]);
    }
  }

  /// Turns forward scores into marginals: each tag hands its own back to the tags that it came from.
  void sweep_back(T top, T total) const {
    for (int j = 0; j < all_.size; j += lanes) {
      const V share = power(load(scores(last_) + j) + load(weights(1) + j) - top) / total;
      store(scores(last_) + j, share);
      store(counts(1) + j, share);
    }
    for (Int64 token = last_; token > begin_; --token) {
      const T *const shares = scores(token), *const arrivals = all_.arrivals + token * all_.pitch;
      for (int i = 0; i < all_.size; i += lanes) {
        const V before = load(scores(token - 1) + i);
        V share(T(0));
        for (int j = 0; j < all_.size; ++j) {
          if (shares[j] < T(1e-18)) continue;
          const V pair = power(before + load(into(j) + i) - arrivals[j]) * shares[j];
          store(counts(2 + j) + i, load(counts(2 + j) + i) + pair);
          share += pair;
        }
        store(scores(token - 1) + i, share);
      }
    }
    for (int j = 0; j < all_.size; j += lanes) store(counts(0) + j, load(scores(begin_) + j));
  }

  void take_gold_off() const {
    const int* const tags = all_.tags;
    counts(0)[tags[begin_]] -= 1;
    counts(1)[tags[last_]] -= 1;
    for (Int64 token = begin_; token <= last_; ++token) {
      scores(token)[tags[token]] -= 1;
      if (token > begin_) counts(2 + tags[token])[tags[token - 1]] -= 1;
    }
  }

  /// The sweep has left those of the transitions transposed.
  void turn_counts() const {
    for (int i = 0; i < all_.size; ++i) {
      for (int j = 0; j < i; ++j) std::swap(counts(2 + i)[j], counts(2 + j)[i]);
    }
  }

  PaddedChains<T> all_;
  Int64 sequence_, begin_, last_;
};

}  // namespace

template <cpu::Isa, class T>
ANYMAT_FLATTEN void run_chain_simd(const PaddedChains<T>& chains, std::int64_t sequence) {
  Chain<T>(chains, sequence).run();
}

template void run_chain_simd<cpu::this_isa>(const PaddedChains<float>&, std::int64_t);
template void run_chain_simd<cpu::this_isa>(const PaddedChains<double>&, std::int64_t);

}  // namespace anymat::nets
