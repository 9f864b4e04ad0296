// Each element is summed in runs of depth that depend on the shape alone, so threads change no bit.

#include <algorithm>
#include <cstring>
#include <optional>

#include "anymat/interruptible.h"
#include "matrix/cpu/kernels.h"
#include "matrix/cpu/register_tile.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/memory.h"
#include "runtime/sizes.h"

namespace anymat::cpu {
namespace {

// A block of b, this deep and wide, stays in the second-level cache while the rows of a pass it.
constexpr std::int64_t block_depth = 384, block_row_bytes = 768;
// Where a lies the other way, this many of its rows are copied at a time.
constexpr std::int64_t band_rows = 48;
constexpr std::int64_t products_per_task = 1 << 20;

/// out = alpha * a * b + beta * out, for one task's rectangle and range of depth.
template <class T>
struct Part {
  const T *a, *b;
  T* out;
  std::int64_t rows, cols, depth, a_row, a_col, b_row, b_col, out_row;
  T alpha, beta;
  /// Elements left of this diagonal, row = col + it, are not needed.
  std::optional<std::int64_t> diagonal;

  void store(std::int64_t row, std::int64_t col, T sum) const {
    T& element = out[row * out_row + col];
    element = beta == 0 ? alpha * sum : alpha * sum + beta * element;
  }
};

/// memcpy of 4 to 256 bytes, without a call.
template <std::size_t piece = 128>
void copy_short(void* to, const void* from, std::size_t bytes) {
  if (bytes >= piece) {
    std::memcpy(to, from, piece);
    std::memcpy(static_cast<char*>(to) + bytes - piece, static_cast<const char*>(from) + bytes - piece,
                piece);
  } else if constexpr (piece > 4) {
    copy_short<piece / 2>(to, from, bytes);
  }
}

template <class T>
void prefetch_all(const T* first, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += 64 / sizeof(T)) prefetch(first + i);
  prefetch(first + count - 1);
}

template <class T, int batches>
class Blocked {
 public:
  static void run(const Part<T>& whole) {
    const std::int64_t runs = divide_up(whole.depth, block_depth);
    for (std::int64_t run = 0; run < runs; ++run) {
      const std::int64_t first = whole.depth * run / runs;
      Part<T> part = whole;
      part.a += first * part.a_col;
      part.b += first * part.b_row;
      part.depth = whole.depth * (run + 1) / runs - first;
      if (run > 0) part.beta = 1;
      Blocked(part).multiply();
    }
  }

 private:
  using Batch = xsimd::batch<T>;
  static constexpr std::int64_t width = batches * Batch::size, height = tile_height<batches>;
  static_assert(block_row_bytes % (width * sizeof(T)) == 0 && band_rows % height == 0);
  static_assert(block_depth * (block_row_bytes + band_rows * 8) <= scratch_bytes);

  explicit Blocked(const Part<T>& part) : p_(part) {}

  void multiply() const {
    pack_b();
    for (std::int64_t first = 0; first < p_.rows; first += band_rows) {
      const std::int64_t rows = std::min(band_rows, p_.rows - first);
      if (p_.a_col == 1) {
        multiply_band(first, rows, p_.a + first * p_.a_row, p_.a_row, 1);
      } else {
        pack_band(first, rows);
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
        if (p_.depth > 32) {
          for (std::int64_t r = 0; r < rows; ++r) prefetch_all(out + r * p_.out_row, cols);
          // With each tile across, a row of a for the tiles below.
          const std::int64_t below = row + height + col / width;
          if (a_step == 1 && col / width < height && first + below < p_.rows)
            prefetch_all(a + below * a_row, p_.depth);
        }
        // An edge tile is finished in a whole one.
        const bool edge = rows < height || cols < width;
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

  const Part<T>& p_;

  T* const panels_ = reinterpret_cast<T*>(thread_scratch());
  T* const band_ = panels_ + block_depth * block_row_bytes / sizeof(T);
};

/// A row times a matrix that lies along its rows; also any product of integers.
template <class T>
void add_scaled_rows(const Part<T>& p) {
  T* sums = reinterpret_cast<T*>(thread_scratch());
  const std::int64_t cols = p.cols, step = p.b_col;
  for (std::int64_t row = 0; row < p.rows; ++row) {
    std::fill_n(sums, cols, T(0));
    const auto add = [&]<int count>(std::int64_t first) {
      T x[count];
      const T* b[count];
      unrolled<count>([&](auto i) {
        x[i] = p.a[row * p.a_row + (first + i) * p.a_col], b[i] = p.b + (first + i) * p.b_row;
      });
      ANYMAT_INDEPENDENT_ITERATIONS
      for (std::int64_t col = 0; col < cols; ++col) {
        T sum = 0;
        unrolled<count>([&](auto i) { sum += x[i] * b[i][col * step]; });
        sums[col] += sum;
      }
    };
    std::int64_t d = 0;
    for (; d + 8 <= p.depth; d += 8) add.template operator()<8>(d);
    for (; d < p.depth; ++d) add.template operator()<1>(d);
    for (std::int64_t col = 0; col < cols; ++col) p.store(row, col, sums[col]);
  }
}

/// A contiguous row times a matrix that lies along its columns.
template <class T>
ANYMAT_FLATTEN void take_dot_products(const Part<T>& p) {
  using Batch = xsimd::batch<T>;
  constexpr std::int64_t lanes = Batch::size;
  for (std::int64_t col = 0; col < p.cols; col += 4) {
    const T* b[4];
    Batch sums[4][2];
    unrolled<4>([&](auto i) {
      b[i] = p.b + std::min(col + i, p.cols - 1) * p.b_col, sums[i][0] = sums[i][1] = Batch(T(0));
    });
    std::int64_t d = 0;
    for (; d + 2 * lanes <= p.depth; d += 2 * lanes) {
      unrolled<2>([&](auto half) {
        const Batch x = Batch::load_unaligned(p.a + d + half * lanes);
        unrolled<4>([&](auto i) {
          sums[i][half] = fma(x, Batch::load_unaligned(b[i] + d + half * lanes), sums[i][half]);
        });
      });
    }
    unrolled<4>([&](auto i) {
      T sum = hadd(sums[i][0] + sums[i][1]);
      for (std::int64_t rest = d; rest < p.depth; ++rest) sum += p.a[rest] * b[i][rest];
      if (col + i < p.cols) p.store(0, col + i, sum);
    });
  }
}

template <class T>
void multiply_part(const Part<T>& part, bool of_row) {
  if constexpr (is_real<T>) {
    if (!of_row) return with_tile_width<T>(part.cols, [&]<int batches> { Blocked<T, batches>::run(part); });
    if (part.b_row == 1 && (part.a_col == 1 || part.depth == 1)) return take_dot_products(part);
  }
  add_scaled_rows(part);
}

template <class T>
void multiply(Call call) {
  if (call.cols == 1 && call.out().row_stride == 1) {
    call.transpose();
    std::swap(call.views[1], call.views[2]);
  }
  const View a = call.a(), b = call.b();
  const std::int64_t rows = call.rows, cols = call.cols, depth = call.depth, size = rows * cols;
  const bool of_row = rows == 1;
  const bool symmetric = call.beta == 0 && rows == cols && a.address == b.address &&
                         a.row_stride == b.col_stride && a.col_stride == b.row_stride;

  // A small, deep product is also split along its depth.
  const std::int64_t parts =
      std::clamp<std::int64_t>(depth / (of_row && b.row_stride == 1 ? 16384 : 1024), 1,
                               std::clamp<std::int64_t>((1 << 20) / size, 1, of_row ? 4096 : 32));
  const std::int64_t worthwhile = std::clamp<std::int64_t>(
      size * depth * (of_row ? 8 : 1) * std::int64_t{sizeof(T)} / 4 / products_per_task, 1,
      2 * thread_count());
  const std::int64_t wanted = divide_up(worthwhile, parts);
  const std::int64_t task_cols = of_row ? std::clamp<std::int64_t>(round_up(cols / wanted, 16), 16, 4096)
                                        : block_row_bytes / std::int64_t{sizeof(T)};
  const std::int64_t across = divide_up(cols, task_cols);
  const std::int64_t task_rows =
      std::min<std::int64_t>(round_up(divide_up(rows, divide_up(wanted, across)), band_rows), 20 * band_rows);
  const std::int64_t down = divide_up(rows, task_rows);

  std::optional<Buffer> memory;
  if (parts > 1) memory.emplace(Device::cpu(), (parts - 1) * size * std::int64_t{sizeof(T)});
  T *out = static_cast<T*>(call.out().address),
    *partials = memory ? reinterpret_cast<T*>(memory->data()) : nullptr;
  const std::int64_t pitch = call.out().row_stride;
  const Progress* progress = worthwhile > 1 ? Interruptible::current() : nullptr;
  const auto run_task = [&](std::int64_t task) {
    if (progress != nullptr) progress->throw_if_cancelled();
    const std::int64_t part = task / (down * across), row = task / across % down * task_rows,
                       col = task % across * task_cols;
    const std::int64_t first = depth * part / parts, width = std::min(task_cols, cols - col);
    const std::int64_t height = std::min(task_rows, (symmetric ? col + width : rows) - row);
    if (height <= 0) return;
    multiply_part<T>(
        {.a = static_cast<const T*>(a.address) + a.offset(row, first),
         .b = static_cast<const T*>(b.address) + b.offset(first, col),
         .out = part == 0 ? out + row * pitch + col : partials + (part - 1) * size + row * cols + col,
         .rows = height,
         .cols = width,
         .depth = depth * (part + 1) / parts - first,
         .a_row = a.row_stride,
         .a_col = a.col_stride,
         .b_row = b.row_stride,
         .b_col = b.col_stride,
         .out_row = part == 0 ? pitch : cols,
         .alpha = static_cast<T>(call.alpha),
         .beta = static_cast<T>(part == 0 ? call.beta : 0),
         .diagonal = symmetric ? std::optional(col - row) : std::nullopt},
        of_row);
  };
  parallel_for(parts * down * across, run_task, worthwhile);

  for (std::int64_t row = 0; parts > 1 && row < rows; ++row) {
    for (const T* partial = partials + row * cols; partial < partials + (parts - 1) * size; partial += size) {
      for (std::int64_t col = symmetric ? row : 0; col < cols; ++col) out[row * pitch + col] += partial[col];
    }
  }
  if (!symmetric) return;
  parallel_for(divide_up(rows, 128), [&](std::int64_t band) {
    for (std::int64_t first = band * 128; first < std::min(rows, band * 128 + 128); first += 8) {
      for (std::int64_t col = 0; col < first + 8; ++col) {
        for (std::int64_t row = std::max(first, col + 1); row < std::min(rows, first + 8); ++row)
          out[row * pitch + col] = out[col * pitch + row];
      }
    }
  });
}

}  // namespace

template <Isa>
void run_product(const Call& call) {
  with_type(call.action.type, [&]<class T> {
    if constexpr (sizeof(T) > 1) multiply<T>(call);
  });
}

template void run_product<this_isa>(const Call&);

}  // namespace anymat::cpu
