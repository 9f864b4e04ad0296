#pragma once

// Products with only a few columns, or only a few rows. Register tiles would be mostly padding, and the large
// operand is used too little to repay packing, so it is read once, where it lies. For product_simd.cpp.

#include "matrix/cpu/blocked_product.h"

namespace anymat::cpu {
namespace {

constexpr std::int64_t most_thin_cols = 48, longest_thin_task = 1024;

/// Walks over the lines of the rows that will be needed next, as the work on this one allows.
template <class T>
class Lookahead {
 public:
  Lookahead(const T* first, std::int64_t length, std::int64_t pitch)
      : row_(reinterpret_cast<std::uintptr_t>(first)),
        bytes_(length * sizeof(T)),
        pitch_(pitch * sizeof(T)) {}

  void advance(std::uintptr_t bytes) {
    prefetch(reinterpret_cast<const void*>(row_ + at_));
    at_ += bytes;
    if (at_ >= bytes_) at_ = 0, row_ += pitch_;
  }

 private:
  /// Numbers, as they run past the matrix's end.
  std::uintptr_t row_, bytes_, pitch_, at_ = 0;
};

/// Calls `body.operator()<count>(first)` for nearly equal groups of up to `most` columns.
template <int most, class Body>
void for_each_group(std::int64_t cols, const Body& body) {
  for (std::int64_t first = 0, groups = divide_up(cols, most); groups > 0; --groups) {
    const std::int64_t count = divide_up(cols - first, groups);
    unrolled<most>([&](auto i) {
      if (count == i + 1) body.template operator()<i + 1>(first);
    });
    first += count;
  }
}

/// A part whose b has few columns, and whose out may lie either way.
template <class T>
class Thin {
 public:
  /// With `turned`, a has few rows, and the transposed product is computed.
  Thin(const Part<T>& part, bool turned) : p_(part) {
    if (!turned) return;
    std::swap(p_.a, p_.b), std::swap(p_.rows, p_.cols);
    std::swap(p_.a_row, p_.b_col), std::swap(p_.a_col, p_.b_row), std::swap(p_.out_row, out_col_);
  }

  /// Whether it beats the tiles. It must be asked of the whole product, as the sums' order differs.
  static bool suits(std::int64_t rows, std::int64_t cols, std::int64_t depth, bool lies_along_rows,
                    bool turned) {
    if (cols > most_thin_cols / (turned && !lies_along_rows ? 2 : 1) || rows < std::max(4 * cols, strip))
      return false;
    // Its results are stored one by one, which a shallow product repays only by the packing that it saves.
    if (depth < 8 * lanes) return !lies_along_rows && !turned && 2 * cols < depth;
    const std::int64_t padded = turned ? cols + 12 : std::max(round_up(cols, lanes), 2 * lanes);
    return !lies_along_rows || cols * (depth + 8 * lanes) * 8 < padded * depth * 7;
  }

  void run() {
    if (p_.a_col != 1) return add_columns();
    const std::int64_t whole = p_.depth, runs = divide_up(whole, deepest_dots);
    for (std::int64_t run = 0; run < runs; ++run) {
      p_.depth = whole * (run + 1) / runs - whole * run / runs;
      take_dots();
      p_.a += p_.depth, p_.b += p_.depth * p_.b_row, p_.beta = 1;
    }
  }

 private:
  using Batch = xsimd::batch<T>;
  static constexpr std::int64_t lanes = Batch::size, strip = 2 * lanes, deepest_dots = 1024, run_depth = 32;
  static constexpr int dot_rows = 4;
  static_assert(most_thin_cols * longest_thin_task * sizeof(T) <= scratch_bytes);

  void store(std::int64_t row, std::int64_t col, T sum) const { p_.store(row, col * out_col_, sum); }

  /// a lies along its rows. The last vector of a row ends where the row does, and is masked.
  void take_dots() const {
    const std::int64_t pitch = round_up(p_.depth, lanes), last = pitch - lanes, overlap = pitch - p_.depth;
    for (std::int64_t col = 0; col < p_.cols; ++col) {
      T* const to = scratch_ + col * pitch;
      const T* const from = p_.b + col * p_.b_col;
      std::fill_n(to + last, lanes, T(0));
      for (std::int64_t d = 0; d < last; ++d) to[d] = from[d * p_.b_row];
      for (std::int64_t d = last; d < p_.depth; ++d) to[d + overlap] = from[d * p_.b_row];
    }
    alignas(64) T is_new[lanes];
    for (std::int64_t i = 0; i < lanes; ++i) is_new[i] = i >= overlap;
    const std::int64_t stride = divide_up(dot_rows * sizeof(Batch), divide_up(p_.cols, 3));
    for (std::int64_t row = 0; row < p_.rows; row += dot_rows) {
      Lookahead<T> ahead(p_.a + std::min(row + 2 * dot_rows, p_.rows - 1) * p_.a_row, p_.depth, p_.a_row);
      for_each_group<3>(p_.cols, [&]<int count>(std::int64_t col) {
        dot_tile<count>(row, col, pitch, Batch::load_aligned(is_new), ahead, stride);
      });
    }
  }

  template <int count>
  ANYMAT_FLATTEN ANYMAT_NOINLINE void dot_tile(std::int64_t row, std::int64_t col, std::int64_t pitch,
                                               const Batch& is_new, Lookahead<T>& shared,
                                               std::int64_t stride) const {
    Lookahead<T> ahead = shared;
    const T* const b = scratch_ + col * pitch;
    const T* a[dot_rows];
    Batch sums[dot_rows][count];
    unrolled<dot_rows>([&](auto r) {
      a[r] = p_.a + std::min(row + r, p_.rows - 1) * p_.a_row;
      unrolled<count>([&](auto c) { sums[r][c] = Batch(T(0)); });
    });
    const auto add = [&](std::int64_t d, const auto& left_of) {
      Batch right[count];
      unrolled<count>([&](auto c) { right[c] = Batch::load_aligned(b + c * pitch + d); });
      unrolled<dot_rows>([&](auto r) {
        const Batch left = left_of(a[r]);
        unrolled<count>([&](auto c) { sums[r][c] = fma(left, right[c], sums[r][c]); });
      });
    };
    for (std::int64_t d = 0; d < pitch - lanes; d += lanes) {
      ahead.advance(stride);
      add(d, [&](const T* from) { return Batch::load_unaligned(from + d); });
    }
    add(pitch - lanes, [&](const T* from) {
      return select(is_new != Batch(T(0)), Batch::load_unaligned(from + p_.depth - lanes), Batch(T(0)));
    });
    shared = ahead;
    unrolled<dot_rows>([&](auto r) {
      if (row + r < p_.rows) unrolled<count>([&](auto c) { store(row + r, col + c, hadd(sums[r][c])); });
    });
  }

  /// a lies along its columns. Each strip of rows has its sums in the scratch, a column after a column.
  void add_columns() const {
    const std::int64_t strips = divide_up(p_.rows, strip), each = p_.cols * strip;
    const std::int64_t stride = divide_up(2 * sizeof(Batch), divide_up(p_.cols, 6));
    alignas(64) T edge[run_depth * strip]{};
    for (std::int64_t first = 0; first < p_.depth; first += run_depth) {
      const std::int64_t depth = std::min(run_depth, p_.depth - first);
      Lookahead<T> ahead(p_.a + (first + depth - 1) * p_.a_col, p_.rows, p_.a_col);
      for (std::int64_t row = 0; row < p_.rows; row += strip) {
        const T* a = p_.a + first * p_.a_col + row;
        const bool is_edge = row + strip > p_.rows;
        for (std::int64_t d = 0; is_edge && d < depth; ++d)
          copy_short(edge + d * strip, a + d * p_.a_col, (p_.rows - row) * sizeof(T));
        for_each_group<6>(p_.cols, [&]<int count>(std::int64_t col) {
          column_tile<count>(is_edge ? edge : a, is_edge ? strip : p_.a_col,
                             p_.b + first * p_.b_row + col * p_.b_col, depth, ahead, stride,
                             {scratch_ + row / strip * each + col * strip, strip, 1, T(first > 0)});
        });
      }
    }
    for (std::int64_t i = 0; i < strips; ++i) {
      for (std::int64_t col = 0; col < p_.cols; ++col) {
        for (std::int64_t r = 0; r < std::min(strip, p_.rows - i * strip); ++r)
          store(i * strip + r, col, scratch_[i * each + col * strip + r]);
      }
    }
  }

  template <int count>
  ANYMAT_FLATTEN ANYMAT_NOINLINE void column_tile(const T* a, std::int64_t a_step, const T* b,
                                                  std::int64_t depth, Lookahead<T>& shared,
                                                  std::int64_t stride, const TileOutput<T>& output) const {
    Lookahead<T> ahead = shared;
    const T* columns[count];
    unrolled<count>([&](auto c) { columns[c] = b + c * p_.b_col; });
    TileSums<T, count, 2> tile(columns);
    for (std::int64_t at = 0, step = p_.b_row; depth > 0; --depth, at += step, a += a_step) {
      ahead.advance(stride);
      tile.add(at, a);
    }
    tile.store(output);
    shared = ahead;
  }

  Part<T> p_;
  std::int64_t out_col_ = 1;
  T* const scratch_ = reinterpret_cast<T*>(thread_scratch());
};

}  // namespace
}  // namespace anymat::cpu
