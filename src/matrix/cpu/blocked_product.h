#pragma once

// One thread's part of a product: packed panels and register tiles. For product_simd.cpp.

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "matrix/cpu/product.h"
#include "matrix/cpu/register_tile.h"
#include "runtime/cpu/copy_short.h"
#include "runtime/sizes.h"

namespace anymat::cpu {
namespace {

// A block of b, this deep and wide, stays in the second-level cache while the rows of a pass it.
constexpr std::int64_t block_depth = 384, block_row_bytes = 768;
// Where a lies the other way, this many of its rows are copied at a time.
constexpr std::int64_t band_rows = 48;

/// out = alpha * a * b + beta * out, for one task's rectangle and range of depth.
template <class T>
struct Part {
  const T *a, *b;
  T* out;
  std::int64_t rows, cols, depth, a_row, a_col, b_row, b_col, out_row;
  T alpha, beta;
  /// Elements left of this diagonal, row = col + it, are not needed.
  std::optional<std::int64_t> diagonal;
  /// A complex product is the real one in which each element of a and out is two side by side, and each x +
  /// iy of b becomes the square (x y; -y x). Sizes are then the real ones, and strides hold for even indices.
  const ComplexTerms* complex;

  void store(std::int64_t row, std::int64_t col, T sum) const {
    T& element = out[row * out_row + col];
    element = beta == 0 ? alpha * sum : alpha * sum + beta * element;
  }
};

template <class T>
void prefetch_all(const T* first, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += 64 / sizeof(T)) prefetch(first + i);
  prefetch(first + count - 1);
}

/// x + iy times real + i imaginary, in place.
template <class T>
void multiply_complex(T& x, T& y, T real, T imaginary) {
  const T old_x = x;
  x = real * x - imaginary * y;
  y = real * y + imaginary * old_x;
}

/// From this depth on, a tile has the time to prefetch its rows of out one by one.
constexpr std::int64_t streaming_depth = 48;

/// A whole tile that, between its steps, prefetches its part of out and `depth` elements at `ahead`. Asked
/// for all at once, they would stall it.
template <class T, int batches, int a_step>
ANYMAT_FLATTEN ANYMAT_NOINLINE void multiply_streaming_tile(const T* const* a, const T* b, std::int64_t depth,
                                                            const T* ahead, const TileOutput<T>& output) {
  constexpr int height = tile_height<batches>, width = batches * xsimd::batch<T>::size;
  TileSums<T, height, batches> tile(a);
  std::int64_t d = 0;
  const auto take_four_steps = [&] {
    prefetch(ahead + d);
    unrolled<4>([&](auto step) { tile.add((d + step) * a_step, b + step * width); });
    b += 4 * width;
  };
  for (const T* out = output.out; d < 4 * height; d += 4, out += output.pitch) {
    prefetch_all(out, width);
    take_four_steps();
  }
  for (; d + 4 <= depth; d += 4) take_four_steps();
  for (; d < depth; ++d, b += width) tile.add(d * a_step, b);
  tile.store(output);
}

template <class T, int batches>
class Blocked {
 public:
  static void run(Part<T> whole) {
    const ComplexTerms* complex = whole.complex;
    if (complex != nullptr && complex->beta_imaginary != 0) scale_complex(whole);
    const std::int64_t runs = divide_up(whole.depth, block_depth), unit = complex != nullptr ? 2 : 1;
    const auto start_of = [&](std::int64_t run) { return whole.depth / unit * run / runs * unit; };
    for (std::int64_t run = 0; run < runs; ++run) {
      Part<T> part = whole;
      part.a += start_of(run) * part.a_col;
      part.b += start_of(run) * part.b_row;
      part.depth = start_of(run + 1) - start_of(run);
      if (run > 0) part.beta = 1;
      Blocked(part).multiply();
    }
  }

 private:
  using Batch = xsimd::batch<T>;
  static constexpr std::int64_t width = batches * Batch::size, height = tile_height<batches>;
  static_assert(block_row_bytes % (width * sizeof(T)) == 0 && band_rows % height == 0);
  static_assert(block_depth * (block_row_bytes + band_rows * 8) <= scratch_bytes);

  explicit Blocked(Part<T>& part) : p_(part) {}

  /// Applies a beta that the tiles cannot.
  static void scale_complex(Part<T>& p) {
    const T real = std::exchange(p.beta, T(1)), imaginary = static_cast<T>(p.complex->beta_imaginary);
    for (std::int64_t row = 0; row < p.rows; ++row) {
      for (T *z = p.out + row * p.out_row, *end = z + p.cols; z < end; z += 2)
        multiply_complex(z[0], z[1], real, imaginary);
    }
  }

  void multiply() const {
    p_.complex != nullptr ? pack_complex_b() : pack_b();
    for (std::int64_t first = 0; first < p_.rows; first += band_rows) {
      const std::int64_t rows = std::min(band_rows, p_.rows - first);
      if (p_.a_col == 1) {
        multiply_band(first, rows, p_.a + first * p_.a_row, p_.a_row, 1);
      } else {
        p_.complex != nullptr ? pack_complex_band(first, rows) : pack_band(first, rows);
        for (std::int64_t row = 0; row < rows; row += height) {
          multiply_band(first + row, std::min(height, rows - row), band_ + row * p_.depth, 1, height);
        }
      }
    }
  }

  /// Rows of a that lie the other way, each tile's together.
  void pack_band(std::int64_t first, std::int64_t rows) const {
    const std::int64_t depth = p_.depth, whole = rows / height * height;
    for (std::int64_t d = 0; d < depth; ++d) {
      const T* from = p_.a + first + d * p_.a_col;
      T* to = band_ + d * height;
      for (std::int64_t row = 0; row < whole; row += height)
        std::memcpy(to + row * depth, from + row, height * sizeof(T));
      for (std::int64_t row = whole; row < rows; ++row) to[whole * depth + row - whole] = from[row];
      if (first + 2 * band_rows <= p_.rows) prefetch_all(from + band_rows, band_rows);
    }
  }

  void pack_complex_band(std::int64_t first, std::int64_t rows) const {
    const std::int64_t depth = p_.depth, whole = rows / height * height;
    for (std::int64_t d = 0; d < depth; d += 2) {
      const T* from = p_.a + 2 * first + d * p_.a_col;
      const auto split = [&](std::int64_t row, std::int64_t count) {
        T* to = band_ + row * depth + d * height;
        for (std::int64_t r = 0; r < count; ++r)
          to[r] = from[2 * (row + r)], to[height + r] = from[2 * (row + r) + 1];
      };
      for (std::int64_t row = 0; row < whole; row += height) split(row, height);
      split(whole, rows - whole);
      if (first + 2 * band_rows <= p_.rows) prefetch_all(from + 2 * band_rows, 2 * band_rows);
    }
  }

  /// The conjugations are folded in, and an alpha that the tiles cannot apply.
  void pack_complex_b() const {
    const ComplexTerms& terms = *p_.complex;
    const T imaginary = static_cast<T>(terms.alpha_imaginary);
    const T real = imaginary != 0 ? std::exchange(p_.alpha, T(1)) : T(1);
    const T a_sign = terms.conjugate_a ? -1 : 1, b_sign = terms.conjugate_b ? -1 : 1;
    for (std::int64_t col = 0; col < p_.cols; col += width) {
      const std::int64_t cols = std::min(width, p_.cols - col);
      T* panel = panels_ + col * p_.depth;
      if (cols < width) std::fill_n(panel, width * p_.depth, T(0));
      for (std::int64_t d = 0; d < p_.depth; d += 2) {
        T* to = panel + d * width;
        for (std::int64_t c = 0; c < cols; c += 2) {
          const T* z = p_.b + d * p_.b_row + (col + c) * p_.b_col;
          T x = z[0], y = b_sign * z[1];
          if (imaginary != 0) multiply_complex(x, y, real, imaginary);
          to[c] = x, to[c + 1] = y, to[width + c] = -a_sign * y, to[width + c + 1] = a_sign * x;
        }
      }
    }
  }

  /// Into panels of `width` columns, padded with zeros.
  void pack_b() const {
    for (std::int64_t col = 0; col < p_.cols; col += width) {
      const std::int64_t cols = std::min(width, p_.cols - col), step = p_.b_col;
      T* to = panels_ + col * p_.depth;
      const T* from = p_.b + col * step;
      if (cols < width) std::fill_n(to, width * p_.depth, T(0));
      if (step == 1 && cols == width) {
        for (std::int64_t d = 0; d < p_.depth; ++d)
          std::memcpy(to + d * width, from + d * p_.b_row, width * sizeof(T));
      } else if (step == 1) {
        for (std::int64_t d = 0; d < p_.depth; ++d)
          copy_short(to + d * width, from + d * p_.b_row, cols * sizeof(T));
      } else {
        transpose(from, step, to, width, cols, p_.depth);
      }
    }
  }

  /// Rows narrower than a tile, without gaps: each runs over into the next, which is written later.
  void multiply_narrow_band(std::int64_t first, std::int64_t band, const T* a, std::int64_t a_row,
                            std::int64_t a_step) const {
    const std::int64_t cols = p_.cols, depth = p_.depth, count = band * cols;
    alignas(64) T sums[(band_rows + 1) * width];
    T* out = p_.out + first * cols;
    const T beta = p_.beta;
    const bool direct = beta == 0 && band % height == 0 && (p_.rows - first - band) * cols >= width;
    TileOutput<T> to{direct ? out : sums, cols, p_.alpha};
    const T* rows[height];
    std::int64_t row = 0;
    for (; row + height <= band; row += height, to.out += height * cols) {
      unrolled<height>([&](auto r) { rows[r] = a + (row + r) * a_row; });
      multiply_exact_tile<T, height, batches>(rows, a_step, panels_, width, depth, to);
    }
    if (row < band)
      multiply_tile<T, batches>(
          band - row, [&](std::int64_t r) { return a + (row + r) * a_row; }, a_step, panels_, width, depth,
          to);
    if (beta != 0) {
      for (std::int64_t i = 0; i < count; ++i) out[i] = sums[i] + beta * out[i];
    } else if (!direct) {
      std::memcpy(out, sums, count * sizeof(T));
    }
  }

  /// The tile at `row` and `col`, whose rows start at `a`.
  void multiply_whole_tile(std::int64_t row, std::int64_t col, const T* a, std::int64_t a_row,
                           std::int64_t a_step) const {
    const T* rows[height];
    unrolled<height>([&](auto r) { rows[r] = a + r * a_row; });
    const TileOutput<T> to{p_.out + row * p_.out_row + col, p_.out_row, p_.alpha, p_.beta};
    const T* b = panels_ + col * p_.depth;
    if (a_step != 1) return multiply_streaming_tile<T, batches, height>(rows, b, p_.depth, b, to);
    // With each tile across, a row of a for the tiles below.
    const std::int64_t below = height + col / width;
    const T* ahead = below < 2 * height && row + below < p_.rows ? a + below * a_row : b;
    multiply_streaming_tile<T, batches, 1>(rows, b, p_.depth, ahead, to);
  }

  ANYMAT_FLATTEN void multiply_band(std::int64_t first, std::int64_t band, const T* a, std::int64_t a_row,
                                    std::int64_t a_step) const {
    const T alpha = p_.alpha, beta = p_.beta;
    if (p_.cols == p_.out_row && p_.cols < width && !p_.diagonal)
      return multiply_narrow_band(first, band, a, a_row, a_step);
    for (std::int64_t row = 0; row < band; row += height) {
      const std::int64_t rows = std::min(height, band - row);
      for (std::int64_t col = 0; col < p_.cols; col += width) {
        if (p_.diagonal && first + row >= col + width + *p_.diagonal) continue;
        const std::int64_t cols = std::min(width, p_.cols - col), bytes = cols * sizeof(T);
        T* out = p_.out + (first + row) * p_.out_row + col;
        const bool edge = rows < height || cols < width;
        if (!edge && p_.depth >= streaming_depth) {
          multiply_whole_tile(first + row, col, a + row * a_row, a_row, a_step);
          continue;
        }
        for (std::int64_t r = 0; p_.depth > 32 && r < rows; ++r) prefetch_all(out + r * p_.out_row, cols);
        // An edge tile is finished in a whole one.
        alignas(64) T whole[height * width];
        if (edge && beta != 0) {
          std::fill_n(whole, height * width, T(0));
          for (std::int64_t r = 0; r < rows; ++r) copy_short(whole + r * width, out + r * p_.out_row, bytes);
        }
        multiply_tile<T, batches>(rows, [&](std::int64_t r) { return a + (row + r) * a_row; }, a_step,
                                  panels_ + col * p_.depth, width, p_.depth,
                                  {edge ? whole : out, edge ? width : p_.out_row, alpha, beta});
        for (std::int64_t r = 0; edge && r < rows; ++r)
          copy_short(out + r * p_.out_row, whole + r * width, bytes);
      }
    }
  }

  Part<T>& p_;
  T* const panels_ = reinterpret_cast<T*>(thread_scratch());
  T* const band_ = reinterpret_cast<T*>(thread_scratch() + block_depth * block_row_bytes);
};

}  // namespace
}  // namespace anymat::cpu
