// The eigenpairs of a tridiagonal matrix, by divide and conquer (Cuppen, 1981). Two halves that are solved
// differ from the whole by rank one, so its eigenvalues are the roots of 1 / rho + sum z^2 / (d - lambda).
// The vectors come from a z that fits the roots exactly, which keeps them orthogonal (Gu and Eisenstat,
// 1995).

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "matrix/cpu/numbers.h"
#include "matrix/cpu/register_tile.h"
#include "matrix/symmetric.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/sizes.h"

namespace anymat {
namespace {

using Batch = xsimd::batch<double>;
using Numbers = cpu::Numbers<cpu::this_isa>;
constexpr int panel_batches = 2, tile_rows = cpu::tile_height<panel_batches>;
constexpr std::int64_t lanes = Batch::size, panel = panel_batches * lanes;
constexpr double epsilon = 0x1p-52;

/// An eigenvalue, and the row that has its vector.
struct Pair {
  double value;
  std::int64_t row;
  /// In a merge: its element of z, and a bit for each half in which the vector is not zero.
  double weight = 0;
  int halves = 0;
};

/// Its distance from the nearer pole is kept apart, as the sum would lose it.
struct Root {
  double pole, offset;
};

struct Sums {
  double value = 0, slope = 0;
};

/// The equation of a merge. Its poles rise, and no weight is 0.
class Secular {
 public:
  Secular(const std::vector<Pair>& pairs, double rho)
      : size_(std::ssize(pairs)), rho_(rho), poles_(size_), weights_(size_) {
    for (std::int64_t j = 0; j < size_; ++j) poles_[j] = pairs[j].value, weights_[j] = pairs[j].weight;
  }

  /// The one above pole i. Each step solves the equation with two poles that has the same value and slopes.
  Root root(std::int64_t i) const {
    if (size_ == 1) return {poles_[0], rho_ * weights_[0] * weights_[0]};
    const bool is_last = i + 1 == size_;
    const std::int64_t above = is_last ? i : i + 1;
    double low = 0, high = is_last ? rho_ * (1 + 8 * epsilon) : poles_[above] - poles_[i];
    Root root{poles_[i], high / 2};
    for (int step = 0; step < 400; ++step) {
      const Sums left = sums_over(0, above, root), right = sums_over(above, size_, root);
      const double value = 1 / rho_ + left.value + right.value;
      if (std::abs(value) <= 2 * epsilon * (1 / rho_ + std::abs(left.value) + std::abs(right.value))) break;
      if (step == 0 && !is_last && value < 0) low = -high, high = 0, root = {poles_[above], low / 2};
      (value < 0 ? low : high) = root.offset;
      const double p = poles_[above - 1] - root.pole, q = poles_[above] - root.pole;
      const double left_part = (p - root.offset) * left.slope, right_part = (q - root.offset) * right.slope;
      const double s = left_part * (p - root.offset), t = right_part * (q - root.offset);
      const double a = value - left_part - right_part, b = a * (p + q) + s + t, c = s * q + t * p;
      const double radical = std::sqrt(std::abs(b * b - 4 * a * c)) * (is_last ? -1 : 1);
      double next = b * radical > 0 ? 2 * c / (b + radical) : (b - radical) / (2 * a);
      if (std::abs(next - root.offset) <= 2 * epsilon * std::abs(next) && std::isfinite(next)) break;
      if (!(next > low && next < high) || step > 50) next = (low + high) / 2;
      if (!(next > low && next < high)) break;
      root.offset = next;
    }
    return root;
  }

  /// Gives these poles, but for a common factor, the weights for which the roots are exact.
  void fit_weights(const std::vector<Root>& roots, std::int64_t begin, std::int64_t end) {
    const double* const poles = poles_.data();
    double* const weights = weights_.data();
    for (std::int64_t j = begin; j < end; ++j) weights[j] = std::copysign(1.0, weights[j]);
    for (std::int64_t i = 0; i < size_; ++i) {
      const Root root = roots[i];
      const double pole = poles[i];
      const auto scale = [&](std::int64_t first, std::int64_t last) {
        ANYMAT_INDEPENDENT_ITERATIONS
        for (std::int64_t j = first; j < last; ++j)
          weights[j] *= (root.pole - poles[j] + root.offset) / (pole - poles[j]);
      };
      scale(begin, std::min(i, end));
      if (i >= begin && i < end) weights[i] *= root.pole - pole + root.offset;
      scale(std::max(i + 1, begin), end);
    }
    for (std::int64_t j = begin; j < end; ++j)
      weights[j] = std::copysign(std::sqrt(std::abs(weights[j])), weights[j]);
  }

  /// Fills `out` with the root's vector, and returns the factor that gives it the length 1.
  double vector_of(Root root, double* out) const {
    return 1 / std::sqrt(sums_over(0, size_, root, [&](std::int64_t j, auto ratio) {
                           if constexpr (sizeof(ratio) == sizeof(double))
                             out[j] = ratio;
                           else
                             ratio.store_unaligned(out + j);
                         }).slope);
  }

 private:
  struct Unused {
    void operator()(std::int64_t, auto) const {}
  };

  template <class Use = Unused>
  Sums sums_over(std::int64_t begin, std::int64_t end, Root root, const Use& use = {}) const {
    Sums sums;
    std::int64_t j = begin;
    if (j + lanes <= end) {
      Batch values(0.0), slopes(0.0);
      for (; j + lanes <= end; j += lanes) {
        const Batch weight = Batch::load_unaligned(weights_.data() + j);
        const Batch ratio =
            weight / (Batch::load_unaligned(poles_.data() + j) - Batch(root.pole) - Batch(root.offset));
        values = fma(weight, ratio, values), slopes = fma(ratio, ratio, slopes);
        use(j, ratio);
      }
      sums = {xsimd::hadd(values), xsimd::hadd(slopes)};
    }
    for (; j < end; ++j) {
      const double ratio = weights_[j] / (poles_[j] - root.pole - root.offset);
      sums.value += weights_[j] * ratio, sums.slope += ratio * ratio;
      use(j, ratio);
    }
    return sums;
  }

  std::int64_t size_;
  double rho_;
  Numbers poles_, weights_;
};

/// Calls body(first, end) for ranges of `each`, on all threads if there are many.
template <class Body>
void in_ranges(std::int64_t count, std::int64_t each, const Body& body) {
  cpu::parallel_for(
      divide_up(count, each),
      [&](std::int64_t part) { body(part * each, std::min(count, (part + 1) * each)); },
      count < 48 ? 1 : 1 << 20);
}

class Solver {
 public:
  Solver(const Tridiagonal& matrix, std::int64_t count, double* work)
      : size_(matrix.size),
        count_(count),
        pitch_(tridiagonal_pitch(size_)),
        beside_(matrix.beside),
        vectors_(work),
        packed_(work + size_ * pitch_),
        pairs_(size_) {
    for (std::int64_t i = 0; i < size_; ++i) {
      const double links =
          (i > 0 ? std::abs(beside_[i - 1]) : 0) + (i + 1 < size_ ? std::abs(beside_[i]) : 0);
      pairs_[i] = {matrix.diagonal[i] - links, i};
    }
  }

  void solve(double* values, double* vectors) {
    std::int64_t parts = 1;
    while (parts < 16 && size_ >= 48 * parts) parts *= 2;
    cpu::parallel_for(
        parts, [&](std::int64_t part) { divide(size_ * part / parts, size_ * (part + 1) / parts); },
        parts < 4 ? 1 : parts);
    for (; parts > 1; parts /= 2) {
      const auto merge_pair = [&](std::int64_t pair) {
        merge(size_ * 2 * pair / parts, size_ * (2 * pair + 1) / parts, size_ * (2 * pair + 2) / parts);
      };
      // Few merges each take all threads.
      cpu::parallel_for(parts / 2, merge_pair, parts >= std::min(thread_count(), 16) ? parts : 1);
    }
    for (std::int64_t i = 0; i < size_; ++i) values[i] = pairs_[i].value;
    in_ranges(count_, 32, [&](std::int64_t first, std::int64_t end) {
      for (std::int64_t i = first; i < end; ++i)
        std::copy_n(row(pairs_[size_ - count_ + i].row), size_, vectors + i * size_);
    });
  }

 private:
  /// The columns of one half of a merge: the pairs whose vectors reach them, and those vectors in panels.
  struct Half {
    struct Member {
      std::int64_t place;
    };

    std::int64_t begin, end;
    std::vector<Member> members{};
    double* panels = nullptr;
  };

  double* row(std::int64_t index) const { return vectors_ + index * pitch_; }

  void divide(std::int64_t begin, std::int64_t end) {
    if (end - begin == 1) {
      std::fill_n(row(begin), size_, 0.0);
      row(begin)[begin] = 1;
      return;
    }
    const std::int64_t middle = (begin + end) / 2;
    divide(begin, middle);
    divide(middle, end);
    merge(begin, middle, end);
  }

  /// Each half's pairs rise, and afterwards all do.
  void merge(std::int64_t begin, std::int64_t middle, std::int64_t end) {
    const double link = beside_[middle - 1];
    Pair* const all = pairs_.data() + begin;
    for (std::int64_t i = begin; i < end; ++i) {
      Pair& pair = pairs_[i];
      pair.weight = (i < middle ? row(pair.row)[middle - 1] : row(pair.row)[middle] * (link < 0 ? -1 : 1)) /
                    std::numbers::sqrt2;
      pair.halves = i < middle ? 1 : 2;
    }
    std::ranges::sort(all, all + (end - begin), {}, &Pair::value);
    const std::vector<Pair> kept = deflate(begin, end, 2 * std::abs(link));
    const std::int64_t count = std::ssize(kept);
    std::vector<Root> roots(count);
    Secular equation(kept, 2 * std::abs(link));
    in_ranges(count, 8, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) {
        roots[i] = equation.root(i);
        pairs_[end - count + i] = {roots[i].pole + roots[i].offset, kept[i].row};
      }
    });
    std::ranges::sort(all, all + (end - begin), {}, &Pair::value);
    // The last merge leaves out the vectors that are not wanted.
    std::int64_t skipped = 0;
    while (end - begin == size_ && skipped < count &&
           roots[skipped].pole + roots[skipped].offset < pairs_[size_ - count_].value)
      ++skipped;
    if (skipped == count) return;

    in_ranges(count, 32,
              [&](std::int64_t first, std::int64_t last) { equation.fit_weights(roots, first, last); });
    Half halves[2] = {{begin, middle}, {middle, end}};
    pack(halves[0], kept, 1, packed_ + begin * pitch_);
    pack(halves[1], kept, 2, packed_ + begin * pitch_ + count * round_up(middle - begin, panel));
    in_ranges(count - skipped, tile_rows, [&](std::int64_t first, std::int64_t last) {
      mix(equation, halves, count, &roots[skipped + first], &kept[skipped + first], last - first);
    });
  }

  /// Returns the pairs that the merge will change, and moves the others to the front. Of two that nearly
  /// agree, a rotation leaves only one to change.
  std::vector<Pair> deflate(std::int64_t begin, std::int64_t end, double rho) {
    const double tolerance =
        2 * epsilon *
        std::max({std::abs(pairs_[begin].value), std::abs(pairs_[end - 1].value), rho, 0x1p-60});
    std::vector<Pair> kept;
    kept.reserve(end - begin);
    for (std::int64_t i = begin, settled = begin; i < end; ++i) {
      Pair pair = pairs_[i];
      if (rho * std::abs(pair.weight) <= tolerance) {
        pairs_[settled++] = pair;
        continue;
      }
      if (!kept.empty()) {
        const Pair last = kept.back();
        const double length = std::sqrt(pair.weight * pair.weight + last.weight * last.weight);
        const double c = pair.weight / length, s = -last.weight / length, gap = pair.value - last.value;
        if (std::abs(gap * c * s) <= tolerance) {
          double *const x = row(last.row), *const y = row(pair.row);
          ANYMAT_INDEPENDENT_ITERATIONS
          for (std::int64_t col = begin; col < end; ++col) {
            const double old = x[col];
            x[col] = c * old + s * y[col], y[col] = c * y[col] - s * old;
          }
          pairs_[settled++] = {last.value + gap * s * s, last.row};
          pair = {pair.value - gap * s * s, pair.row, length, pair.halves | last.halves};
          kept.pop_back();
        }
      }
      kept.push_back(pair);
    }
    return kept;
  }

  void pack(Half& half, const std::vector<Pair>& kept, int bit, double* panels) const {
    half.panels = panels;
    half.members.reserve(kept.size());
    for (std::int64_t j = 0; j < std::ssize(kept); ++j) {
      if ((kept[j].halves & bit) != 0) half.members.push_back({j});
    }
    in_ranges(half.end - half.begin, panel, [&](std::int64_t first, std::int64_t last) {
      double* to = panels + first * std::ssize(half.members);
      for (const auto [place] : half.members) {
        const double* const from = row(kept[place].row) + half.begin + first;
        for (std::int64_t col = 0; col < panel; ++col) *to++ = first + col < last ? from[col] : 0;
      }
    });
  }

  /// The vectors of up to a tile's rows of roots replace those of `pairs`.
  void mix(const Secular& equation, const Half (&halves)[2], std::int64_t poles, const Root* roots,
           const Pair* pairs, std::int64_t count) const {
    Numbers whole(poles), shares(2 * count * poles);
    for (std::int64_t r = 0; r < count; ++r) {
      const double scale = equation.vector_of(roots[r], whole.data());
      for (int h = 0; h < 2; ++h) {
        double* to = shares.data() + (2 * r + h) * poles;
        for (const auto [place] : halves[h].members) *to++ = whole[place] * scale;
      }
    }
    for (int h = 0; h < 2; ++h) {
      const Half& half = halves[h];
      const std::int64_t depth = std::ssize(half.members);
      for (std::int64_t col = half.begin; col < half.end; col += panel) {
        double tile[tile_rows * panel];
        cpu::multiply_tile<double, panel_batches>(
            count, [&](std::int64_t r) { return shares.data() + (2 * r + h) * poles; }, 1,
            half.panels + (col - half.begin) * depth, panel, depth, {tile, panel});
        for (std::int64_t r = 0; r < count; ++r)
          std::copy_n(tile + r * panel, std::min(panel, half.end - col), row(pairs[r].row) + col);
      }
    }
  }

  std::int64_t size_, count_, pitch_;
  const double* beside_;
  /// A vector is zero outside the columns of its part. Parts use the rows of `packed_` that match theirs.
  double *vectors_, *packed_;
  std::vector<Pair> pairs_;
};

}  // namespace

template <cpu::Isa>
void solve_tridiagonal(const Tridiagonal& matrix, std::int64_t count, double* work, double* values,
                       double* vectors) {
  Solver(matrix, count, work).solve(values, vectors);
}

template void solve_tridiagonal<cpu::this_isa>(const Tridiagonal&, std::int64_t, double*, double*, double*);

}  // namespace anymat
