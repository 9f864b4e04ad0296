// The centres are cut into groups. Each row keeps a lower bound on its distance to each group, which falls by
// how far the group's centres move (Ding and others, 2015). Only groups that could hold a nearer centre are
// multiplied.

#include <algorithm>
#include <cmath>
#include <limits>

#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "learn/kmeans/nearest.h"
#include "matrix/checks.h"
#include "matrix/cpu/register_tile.h"
#include "matrix/cpu/row_batches.h"
#include "matrix/sparse/backend.h"
#include "matrix/sparse/host_rows.h"

namespace anymat::learn {
namespace {

using sparse::address_of;

constexpr int panel_batches = 2, tile_rows = cpu::tile_height<panel_batches>;
constexpr std::int64_t most_chunk_rows = 504, widest_group = 256;

template <class T>
T squared_distance(const T* a, const T* b, std::int64_t size) {
  using Batch = xsimd::batch<T>;
  constexpr std::int64_t lanes = Batch::size;
  Batch sums[2] = {Batch(T(0)), Batch(T(0))};
  std::int64_t at = 0;
  for (; at + 2 * lanes <= size; at += 2 * lanes) {
    cpu::unrolled<2>([&](auto v) {
      const Batch gap = Batch::load_unaligned(a + at + v * lanes) - Batch::load_unaligned(b + at + v * lanes);
      sums[v] = fma(gap, gap, sums[v]);
    });
  }
  T total = at > 0 ? xsimd::hadd(sums[0] + sums[1]) : 0;
  for (; at < size; ++at) total += (a[at] - b[at]) * (a[at] - b[at]);
  return total;
}

template <class T>
class Search {
 public:
  Search(const Matrix& x, const Centres& centres, SearchMemory* memory, const Matrix& labels)
      : x_(address_of<T>(x)),
        pitch_(x.row_stride()),
        depth_(x.cols()),
        values_(address_of<T>(centres.values)),
        origin_(address_of<T>(centres.origin)),
        labels_(address_of<int>(labels)) {
    const std::int64_t count = centres.values.rows(), panels = divide_up(count, width);
    // The bounds take a quarter of the data's memory at most, unless the centres are very many.
    group_ = std::min(divide_up(panels, std::max<std::int64_t>(depth_ / 4, 1)) * width, widest_group);
    padded_ = panels * width;
    groups_ = divide_up(padded_, group_);
    pack(centres);
    if (memory != nullptr && groups_ <= std::max<std::int64_t>(depth_, 4)) remember(*memory, centres, labels);
    flush(Device::cpu());
  }

  void run(std::int64_t first, std::int64_t end) const {
    Candidate best[most_chunk_rows];
    int active[most_chunk_rows], needy[most_chunk_rows], actives = 0;
    for (std::int64_t row = first; row < end; ++row) {
      if (needs_search(row, best[row - first])) active[actives++] = static_cast<int>(row - first);
    }
    for (std::int64_t group = 0; group < groups_; ++group) {
      int count = 0;
      for (int i = 0; i < actives; ++i) {
        needy[count] = active[i];
        count += !has_bounds_ || lower_[(first + active[i]) * groups_ + group] < upper_[first + active[i]];
      }
      for (int done = 0; done < count; done += tile_rows)
        search_tile(group, first, needy + done, std::min(tile_rows, count - done), best);
    }
    for (int i = 0; i < actives; ++i) settle(first + active[i], best[active[i]]);
  }

 private:
  using Batch = xsimd::batch<T>;
  static constexpr std::int64_t lanes = Batch::size, width = panel_batches * lanes;
  static constexpr T infinity = std::numeric_limits<T>::infinity();

  struct Candidate {
    T score;
    int label;
  };

  void pack(const Centres& centres) {
    const std::int64_t count = centres.values.rows();
    panels_ = Matrix::full(padded_ / width, depth_ * width, 0, dtype_of<T>);
    biases_ = Matrix::full(1, padded_, infinity, dtype_of<T>);
    biases_.slice_cols(0, count).assign(centres.bias());
    const Matrix moved = centres.shifted();
    const T* const shifted = moved.host_data<T>();
    for (std::int64_t first = 0; first < count; first += width) {
      cpu::transpose(shifted + first * depth_, depth_, address_of<T>(panels_) + first * depth_, width,
                     std::min(width, count - first), depth_);
    }
  }

  void remember(SearchMemory& memory, const Centres& centres, const Matrix& labels) {
    has_bounds_ = !is_omitted(memory.centres);
    if (has_bounds_) {
      labels.assign(memory.labels);
      moves_ = Matrix::full(groups_, group_, 0, dtype_of<T>);
      sqrt(sum(square(centres.values - memory.centres), Axis::cols),
           moves_.reshape(moves_.size(), 1).slice_rows(0, centres.values.rows()));
      group_moves_ = max(moves_, Axis::cols);
    } else {
      const auto per_row = [&](std::int64_t cols) { return Matrix::empty(labels.rows(), cols, dtype_of<T>); };
      memory.upper = per_row(1), memory.norms = per_row(1), memory.lower = per_row(groups_);
    }
    memory.labels = labels;
    memory.centres = centres.values.copy();
    upper_ = address_of<T>(memory.upper), lower_ = address_of<T>(memory.lower),
    norms_ = address_of<T>(memory.norms);
  }

  T distance_at(std::int64_t row, T score) const {
    return std::sqrt(std::max<T>(norms_[row] + 2 * score, 0));
  }

  /// Brings the row's bounds up to date. If they leave doubt, `best` becomes its present centre.
  bool needs_search(std::int64_t row, Candidate& best) const {
    if (!has_bounds_) {
      if (norms_ != nullptr) norms_[row] = squared_distance(x_ + row * pitch_, origin_, depth_);
      labels_[row] = -1;
      best = {infinity, -1};
      return true;
    }
    const int label = labels_[row];
    const T* const moves = address_of<T>(group_moves_);
    T* const lower = lower_ + row * groups_;
    T least = infinity;
    for (std::int64_t group = 0; group < groups_; ++group)
      least = std::min(least, lower[group] -= moves[group]);
    upper_[row] += address_of<T>(moves_)[label];
    if (upper_[row] <= least) return false;
    const T squares = squared_distance(x_ + row * pitch_, values_ + label * depth_, depth_);
    best = {(squares - norms_[row]) / 2, label};
    upper_[row] = std::sqrt(squares);
    return upper_[row] > least;
  }

  void search_tile(std::int64_t group, std::int64_t first, const int* rows, int count,
                   Candidate* best) const {
    alignas(64) T scores[tile_rows * widest_group];
    const std::int64_t begin = group * group_, size = std::min(group_, padded_ - begin);
    for (std::int64_t col = 0; col < size; col += width) {
      cpu::multiply_tile<T, panel_batches>(
          count, [&](std::int64_t r) { return x_ + (first + rows[r]) * pitch_; }, 1,
          address_of<T>(panels_) + (begin + col) * depth_, width, depth_, {scores + col, group_});
    }
    for (int r = 0; r < count; ++r) compare(first + rows[r], group, size, scores + r * group_, best[rows[r]]);
  }

  static T least_lane(Batch batch) {
    alignas(64) T values[lanes];
    batch.store_aligned(values);
    for (std::int64_t half = lanes / 2; half > 0; half /= 2) {
      for (std::int64_t i = 0; i < half; ++i) values[i] = std::min(values[i], values[i + half]);
    }
    return values[0];
  }

  /// `scores` holds the row's products with the group's centres.
  ANYMAT_FLATTEN void compare(std::int64_t row, std::int64_t group, std::int64_t size, T* scores,
                              Candidate& best) const {
    const std::int64_t begin = group * group_, own = labels_[row] - begin;
    const T* const biases = address_of<T>(biases_) + begin;
    const Batch places = Batch::load_unaligned(cpu::lane_numbers<T>), none(infinity);
    Batch first = none, second = none, where(T(0));
    for (std::int64_t at = 0; at < size; at += lanes) {
      const Batch place = places + Batch(T(at));
      const Batch score = select(place == Batch(T(own)), none,
                                 Batch::load_aligned(biases + at) - Batch::load_aligned(scores + at));
      where = select(score < first, place, where);
      second = min(second, max(first, score));
      first = min(first, score);
    }
    T rest = least_lane(first);
    if (rest < best.score) {
      const T place = least_lane(select(first == Batch(rest), where, none));
      if (lower_ != nullptr && best.label != labels_[row])
        lower_[row * groups_ + best.label / group_] = distance_at(row, best.score);
      best = {rest, static_cast<int>(begin + place)};
      if (lower_ != nullptr) rest = least_lane(select(where == Batch(place), second, first));
    }
    if (lower_ != nullptr) lower_[row * groups_ + group] = distance_at(row, rest);
  }

  void settle(std::int64_t row, Candidate best) const {
    const int old = labels_[row];
    // Only an overflow leaves no candidate.
    labels_[row] = std::max(best.label, 0);
    if (lower_ == nullptr || best.label == old) return;
    if (old >= 0) {
      T& bound = lower_[row * groups_ + old / group_];
      bound = std::min(bound, upper_[row]);
    }
    upper_[row] = distance_at(row, best.score);
  }

  const T* x_;
  std::int64_t pitch_, depth_, group_ = 0, groups_ = 0, padded_ = 0;
  const T *values_, *origin_;
  int* labels_;
  Matrix panels_, biases_, moves_, group_moves_;
  T *upper_ = nullptr, *lower_ = nullptr, *norms_ = nullptr;
  bool has_bounds_ = false;
};

}  // namespace

template <cpu::Isa, class T>
void nearest_simd(const Matrix& x, const Centres& centres, SearchMemory* memory, const Matrix& labels) {
  const Search<T> search(x, centres, memory, labels);
  // A chunk's rows stay in the second-level cache while the groups pass.
  const std::int64_t fitting = std::min((256 << 10) / (x.cols() * std::int64_t{sizeof(T)}), x.rows() / 8);
  const std::int64_t chunk = std::clamp<std::int64_t>(fitting / 12 * 12, 96, most_chunk_rows);
  sparse::for_ranges(x.rows(), [&](std::int64_t first, std::int64_t end) { search.run(first, end); }, chunk);
}

template <cpu::Isa, class T>
void distances_simd(const Matrix& x, const Matrix& centres, const Matrix& labels, const Matrix& out) {
  const auto measure = [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t row = first; row < end; ++row) {
      address_of<T>(out)[row] =
          squared_distance(address_of<T>(x) + row * x.row_stride(),
                           address_of<T>(centres) + address_of<int>(labels)[row] * x.cols(), x.cols());
    }
  };
  sparse::for_ranges(x.rows(), measure, divide_up(1 << 16, x.cols()));
}

#define ANYMAT_INSTANTIATE(T)                                                                                \
  template void nearest_simd<cpu::this_isa, T>(const Matrix&, const Centres&, SearchMemory*, const Matrix&); \
  template void distances_simd<cpu::this_isa, T>(const Matrix&, const Matrix&, const Matrix&, const Matrix&);
ANYMAT_INSTANTIATE(float)
ANYMAT_INSTANTIATE(double)

}  // namespace anymat::learn
