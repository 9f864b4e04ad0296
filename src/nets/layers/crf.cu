// A thread block for each sequence of a linear-chain CRF, by the method of crf_simd.cpp. A few neighbouring
// threads work on each tag, and share out the tags that it comes from or goes to. The prelude sets ELEMENT
// and TAGS.

#include "matrix/cuda/across.cuh"
#include "matrix/cuda/launch_order.cuh"
#include "nets/layers/crf_shared.h"

using namespace anymat;
using namespace anymat::nets;
using Element = ELEMENT;

constexpr int tags = TAGS, lanes = ChainPlan{tags}.lanes(), threads = ChainPlan{tags}.threads();
constexpr bool is_resident = ChainPlan{tags}.is_resident();
/// A thread's pairs for one tag, and the tags that the block works on at once.
constexpr int terms = (tags + lanes - 1) / lanes, together = threads / lanes;
constexpr int unrolled = terms <= 16 ? terms : 8;
constexpr Element low = forbidden;

static Element floored(Element x) { return x < low ? low : x; }

/// e^x for x up to 0.
static Element power(Element x) {
  Element result;
  if constexpr (sizeof(Element) == 4) {
    // One instruction, which no branch then keeps apart from its neighbours.
    asm("ex2.approx.ftz.f32 %0, %1;"
        : "=f"(reinterpret_cast<float&>(result))
        : "f"(static_cast<float>(x) * 1.442695041F));
  } else {
    result = exp(x);
  }
  return x < least_exponent<Element> ? 0 : result;
}

/// Only one thread adds to a place, so the order is fixed; being atomic spares it the wait for the old value.
static void add_to(Element* place, Element value) {
#if __CUDA_ARCH__ >= 600
  atomicAdd(place, value);
#else
  *place += value;
#endif
}

/// Calls use(tag, is_real) for the tags of this thread. One past the last stands in for it, and stores
/// nothing.
template <class Use>
static void for_each_tag(const Use& use) {
  for (int first = 0; first < tags; first += together) {
    const int tag = first + threadIdx.x / lanes;
    use(min(tag, tags - 1), tag < tags);
  }
}

/// Calls use(k, other, is_real) for this thread's share of the tags, and likewise.
template <class Use>
static void for_each_other(const Use& use) {
#pragma unroll unrolled
  for (int k = 0; k < terms; ++k) {
    const int other = k * lanes + threadIdx.x % lanes;
    const bool is_real = (k + 1) * lanes <= tags || other < tags;
    use(k, is_real ? other : tags - 1, is_real);
  }
}

/// The transitions into each tag, or from it.
template <bool is_into>
class Steps {
 public:
  explicit Steps(const ChainArguments<Element>& all) : rows_(is_into ? all.turned : all.transitions) {
    if constexpr (is_resident) {
      for_each_tag([&](int tag, bool) {
        for_each_other([&](int k, int other, bool) {
          own_[k] = floored(all.transitions[is_into ? other * tags + tag : tag * tags + other]);
        });
      });
    }
  }

  Element at(int tag, int k, int other) const {
    return is_resident ? own_[k] : floored(__ldg(rows_ + Int64{tag} * tags + other));
  }

 private:
  const Element* rows_;
  Element own_[is_resident ? terms : 1] = {};
};

struct Best {
  Element score = 3 * low;
  int tag = 0;

  /// The lower tag wins a tie.
  void offer(Element other_score, int other_tag) {
    if (other_score > score || (other_score == score && other_tag < tag))
      score = other_score, tag = other_tag;
  }

  template <int count>
  void share() {
#pragma unroll
    for (int distance = 1; distance < count; distance *= 2)
      offer(__shfl_xor_sync(~0U, score, distance), __shfl_xor_sync(~0U, tag, distance));
  }
};

/// A sequence that is not empty.
class Chain {
 public:
  Chain(const ChainArguments<Element>& all, Int64 sequence, Element* scores, Element* arrivals)
      : all_(all),
        sequence_(sequence),
        begin_(all.offsets[sequence]),
        length_(all.offsets[sequence + 1] - begin_),
        tags_(all.tags + begin_),
        scores_(scores),
        arrivals_(arrivals) {}

  void find_loss() const {
    const double gold = gold_score(), shifts = sweep<false>();
    const Element top = best_end().score;
    Element total = 0;
    for (int tag = threadIdx.x % 32; tag < tags; tag += 32) total += exp(at_end(tag) - top);
    total = across_lanes<Sum, 32>(total);
    if (threadIdx.x == 0) {
      const double loss = shifts + top + log(total) - gold;
      all_.losses[sequence_] = gold < forbidden / 2 ? __int_as_float(0x7F800000) : loss < 0 ? 0 : loss;
    }
    if (all_.counts == nullptr) return;
    __syncthreads();
    for (int tag = threadIdx.x; tag < tags; tag += threads)
      scores(length_ - 1)[tag] = power(at_end(tag) - top) / total;
    sweep_back();
    store_gradients();
  }

  void find_tags() const {
    sweep<true>();
    int tag = best_end().tag;
    for (int token = length_ - 1; token >= 0 && threadIdx.x == 0; --token) {
      tags_[token] = tag;
      if (token > 0) tag = static_cast<int>(arrivals(token)[tag]);
    }
  }

 private:
  Element* scores(Int64 token) const { return scores_ + token * tags; }
  Element* arrivals(Int64 token) const { return arrivals_ + token * tags; }
  Element* counts(Int64 row) const { return all_.counts + (sequence_ * (tags + 2) + row) * tags; }
  Element at_end(int tag) const { return scores(length_ - 1)[tag] + floored(all_.end[tag]); }

  double gold_score() const {
    double total = 0;
    for (Int64 token = threadIdx.x; token < length_; token += threads) {
      const int tag = tags_[token];
      total += all_.emissions[(begin_ + token) * tags + tag];
      total += token == 0 ? all_.start[tag] : all_.transitions[Int64{tags_[token - 1]} * tags + tag];
      if (token == length_ - 1) total += all_.end[tag];
    }
    return across_block<Sum>(total);
  }

  /// Each step's scores are shifted to stay near 0. Returns the sum of the shifts. To decode, a tag's arrival
  /// is the tag that it came from.
  template <bool decodes>
  double sweep() const {
    const Steps<true> steps(all_);
    const Element* const emissions = all_.emissions + begin_ * tags;
#pragma unroll 8
    for (Int64 i = threadIdx.x; i < Int64{length_} * tags; i += threads)
      scores_[i] =
          i < tags ? floored(__ldg(emissions + i) + floored(__ldg(all_.start + i))) : __ldg(emissions + i);
    __syncthreads();
    double shifts = 0;
    for (int token = 1; token < length_; ++token) {
      const Element* const before = scores(token - 1);
      Element shift = low;
      for_each_other([&](int, int other, bool) { shift = Largest::of(shift, before[other]); });
      shift = across_lanes<Largest, lanes>(shift);
      if (!decodes) shifts += shift;
      for_each_tag([&](int tag, bool is_real) {
        const bool stores = is_real && threadIdx.x % lanes == 0;
        const Element emission = stores ? scores(token)[tag] : 0;
        const auto term = [&](int k, int other) { return steps.at(tag, k, other) + before[other]; };
        Element arrival = 3 * low, kept = 0;
        if constexpr (decodes) {
          Best best;
          for_each_other([&](int k, int other, bool) {
            const Element score = term(k, other);
            best = {Largest::of(score, best.score), score > best.score ? other : best.tag};
          });
          best.share<lanes>();
          arrival = best.score, kept = best.tag;
        } else {
          Element total = 0;
          for_each_other([&](int k, int other, bool) { arrival = Largest::of(arrival, term(k, other)); });
          arrival = across_lanes<Largest, lanes>(arrival);
          for_each_other([&](int k, int other, bool is_pair) {
            const Element part = power(term(k, other) - arrival);
            total += is_pair ? part : 0;
          });
          kept = arrival += log(across_lanes<Sum, lanes>(total));
        }
        if (stores) scores(token)[tag] = floored(arrival - shift + emission), arrivals(token)[tag] = kept;
      });
      __syncthreads();
    }
    return shifts;
  }

  /// Each warp finds it for itself.
  Best best_end() const {
    Best best;
    for (int tag = threadIdx.x % 32; tag < tags; tag += 32) best.offer(at_end(tag), tag);
    best.share<32>();
    return best;
  }

  /// Turns forward scores into marginals: each tag hands its own back to the tags that it came from.
  void sweep_back() const {
    const Steps<false> steps(all_);
    Element own_counts[is_resident ? terms : 1] = {};
    for (Int64 i = threadIdx.x; !is_resident && i < Int64{tags} * tags; i += threads) counts(2)[i] = 0;
    __syncthreads();
    for (int token = length_ - 1; token > 0; --token) {
      const int gold_from = __ldg(tags_ + token - 1), gold_to = __ldg(tags_ + token);
      for_each_tag([&](int tag, bool is_real) {
        const Element before = is_real ? scores(token - 1)[tag] : low;
        Element share = 0;
        for_each_other([&](int k, int other, bool is_pair) {
          const Element pair =
              power(steps.at(tag, k, other) + before - arrivals(token)[other]) * scores(token)[other];
          const Element count = pair - (tag == gold_from && other == gold_to ? 1 : 0);
          share += is_pair ? pair : 0;
          if (is_resident) own_counts[k] += count;
          if (!is_resident && is_real && is_pair) add_to(counts(2 + tag) + other, count);
        });
        share = across_lanes<Sum, lanes>(share);
        __syncwarp();
        if (is_real && threadIdx.x % lanes == 0) scores(token - 1)[tag] = share;
      });
      __syncthreads();
    }
    if constexpr (is_resident) {
      for_each_tag([&](int tag, bool is_real) {
        if (is_real)
          for_each_other([&](int k, int other, bool is_pair) {
            if (is_pair) counts(2 + tag)[other] = own_counts[k];
          });
      });
    }
  }

  void store_gradients() const {
    const Int64 size = Int64{length_} * tags;
#pragma unroll 4
    for (Int64 i = threadIdx.x; i < size; i += threads) {
      const Element gradient = scores_[i] - (i % tags == __ldg(tags_ + i / tags) ? 1 : 0);
      all_.scores[begin_ * tags + i] = gradient;
      if (i < tags) counts(0)[i] = gradient;
      if (i >= size - tags) counts(1)[i - (size - tags)] = gradient;
    }
  }

  const ChainArguments<Element>& all_;
  Int64 sequence_, begin_;
  int length_;
  int* tags_;
  Element *scores_, *arrivals_;
};

/// Compiled twice, so that the compiler knows which memory it works in.
template <class Work>
static void run_chain(const ChainArguments<Element>& all, const Work& work) {
  extern __shared__ Element staged[];
  wait_for_turn();
  const Int64 sequence = all.first_sequence + blockIdx.x, begin = all.offsets[sequence],
              length = all.offsets[sequence + 1] - begin;
  if (length > all.most_staged)
    return work(Chain(all, sequence, all.scores + begin * tags, all.arrivals + begin * tags));
  if (length > 0) return work(Chain(all, sequence, staged, staged + length * tags));
  if (all.losses != nullptr && threadIdx.x == 0) all.losses[sequence] = 0;
  constexpr Int64 size = Int64{tags + 2} * tags;
  for (Int64 i = threadIdx.x; all.counts != nullptr && i < size; i += threads)
    all.counts[sequence * size + i] = 0;
}

extern "C" __global__ void __launch_bounds__(threads) chain_losses(ChainArguments<Element> all) {
  run_chain(all, [](const Chain& chain) { chain.find_loss(); });
}

extern "C" __global__ void __launch_bounds__(threads) chain_tags(ChainArguments<Element> all) {
  run_chain(all, [](const Chain& chain) { chain.find_tags(); });
}
