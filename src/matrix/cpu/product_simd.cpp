// Each element is summed in runs of depth that depend on the shape alone, so threads change no bit.

#include <algorithm>
#include <cmath>
#include <optional>

#include "anymat/interruptible.h"
#include "matrix/cpu/blocked_product.h"
#include "matrix/cpu/row_batches.h"
#include "matrix/cpu/thin_product.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/memory.h"
#include "runtime/sizes.h"

namespace anymat::cpu {
namespace {

constexpr std::int64_t products_per_task = 1 << 20;
constexpr std::int64_t tallest_task = 1536;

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

/// The same for short columns, whose time goes into adding lanes. That is done for a vector of results at
/// once.
template <class Batch, class T>
ANYMAT_FLATTEN ANYMAT_NOINLINE void take_short_dot_products(const Part<T> p) {
  constexpr int count = 8;
  const auto take = [&](std::int64_t col, auto taken) {
    const T* b[count];
    unrolled<count>([&](auto i) { b[i] = p.b + (col + std::min<std::int64_t>(i, taken - 1)) * p.b_col; });
    Batch sums[count];
    T dots[count];
    multiply_rows(p.a, b, p.depth, sums);
    add_lanes(sums, dots);
    for (std::int64_t i = 0; i < taken; ++i) p.store(0, col + i, dots[i]);
  };
  std::int64_t col = 0;
  for (; col + count <= p.cols; col += count) take(col, std::integral_constant<int, count>{});
  if (col < p.cols) take(col, p.cols - col);
}

/// The same for columns of up to four elements with no gaps between them, which compilers sort into lanes.
template <int depth, class T>
ANYMAT_NOINLINE void take_tiny_dot_products(const Part<T> p) {
  T a[depth];
  std::copy_n(p.a, depth, a);
  ANYMAT_INDEPENDENT_ITERATIONS
  for (std::int64_t col = 0; col < p.cols; ++col) {
    T sum = a[0] * p.b[col * depth];
    for (int d = 1; d < depth; ++d) sum += a[d] * p.b[col * depth + d];
    p.store(0, col, sum);
  }
}

/// A row times a matrix whose rows are short enough to be summed in registers.
template <class Sum, class T>
ANYMAT_FLATTEN ANYMAT_NOINLINE void add_short_rows(const Part<T> p) {
  Sum total(p.cols);
  total.add_each(0, p.depth, [&](Sum& sum, std::int64_t d) { sum.add(p.a[d * p.a_col], p.b + d * p.b_row); });
  total.store(p.out, p.alpha, p.beta);
}

enum class Form { tiles, one_row, short_row, few_rows, few_cols };

template <class T>
Form form_of(const Call& call) {
  if constexpr (is_real<T>) {
    const bool is_short = call.cols > 1 && call.cols <= 2 * std::int64_t{xsimd::batch<T>::size};
    if (call.rows == 1 && is_short && call.b().col_stride == 1) return Form::short_row;
  }
  if (call.rows == 1) return Form::one_row;
  if constexpr (is_real<T>) {
    if (Thin<T>::suits(call.rows, call.cols, call.depth, call.a().col_stride == 1, false))
      return Form::few_cols;
    if (Thin<T>::suits(call.cols, call.rows, call.depth, call.b().row_stride == 1, true))
      return Form::few_rows;
  }
  return Form::tiles;
}

template <class T>
void multiply_part(const Part<T>& part, Form form) {
  if constexpr (is_real<T>) {
    if (form == Form::tiles)
      return with_tile_width<T>(part.cols, [&]<int batches> { Blocked<T, batches>::run(part); });
    if (form == Form::short_row)
      return with_row_sum<T>(part.cols, [&]<class Sum> { add_short_rows<Sum>(part); });
    if (form != Form::one_row) return Thin<T>(part, form == Form::few_rows).run();
    if (part.b_row == 1 && (part.a_col == 1 || part.depth == 1)) {
      constexpr int lanes = std::min(sizeof(xsimd::batch<T>), std::size_t{32}) / sizeof(T);
      if (part.depth >= 2 && part.depth <= 4 && part.b_col == part.depth) {
        return unrolled<3>([&](auto i) {
          if (part.depth == i + 2) take_tiny_dot_products<i + 2>(part);
        });
      }
      if (part.depth >= 128) return take_dot_products(part);
      return with_fitting_batch<T, lanes>(part.depth,
                                          [&]<class Batch> { take_short_dot_products<Batch>(part); });
    }
  }
  add_scaled_rows(part);
}

/// The size of a task's rectangle of out.
struct TaskShape {
  std::int64_t rows, cols;
};

/// The shape with which `threads` end soonest, given that each task reads all of its rows of a, and packs all
/// of its columns of b.
template <class T>
TaskShape shape_tasks(std::int64_t rows, std::int64_t cols, std::int64_t parts, std::int64_t threads) {
  constexpr std::int64_t lanes = xsimd::batch<T>::size, packing_rows = 48, reading_cols = 2 * lanes;
  const std::int64_t widest = block_row_bytes / std::int64_t{sizeof(T)};
  TaskShape best{std::min(rows, tallest_task), widest};
  double least_time = HUGE_VAL;
  for (std::int64_t width = widest; width > 0 && threads > 1; width -= 6 * lanes) {
    const std::int64_t across = divide_up(cols, width), least_down = divide_up(rows, tallest_task);
    for (std::int64_t down = least_down; down < least_down + threads; ++down) {
      const std::int64_t height = round_up(divide_up(rows, down), 24);
      // A fraction of a round more, as threads are never equally fast.
      const double rounds = 0.25 + divide_up(parts * across * divide_up(rows, height), threads);
      const double time = rounds * (height + packing_rows) * (std::min(width, cols) + reading_cols);
      if (time < least_time) least_time = time, best = {height, width};
      if (height == 24) break;
    }
  }
  return best;
}

template <class T>
void multiply(Call call, const ComplexTerms* complex) {
  const std::int64_t unit = complex != nullptr ? 2 : 1;
  if (complex != nullptr) {
    call.cols *= 2, call.depth *= 2, call.views[0].row_stride *= 2, call.views[1].row_stride *= 2;
  } else if (call.cols == 1 && call.out().row_stride == 1) {
    call.transpose();
    std::swap(call.views[1], call.views[2]);
  }
  const View a = call.a(), b = call.b();
  const std::int64_t rows = call.rows, cols = call.cols, depth = call.depth, size = rows * cols;
  const Form form = complex != nullptr ? Form::tiles : form_of<T>(call);
  const bool of_row = form == Form::one_row || form == Form::short_row;
  const bool symmetric = complex == nullptr && call.beta == 0 && rows == cols && a.address == b.address &&
                         a.row_stride == b.col_stride && a.col_stride == b.row_stride;

  // A small, deep product is also split along its depth.
  const std::int64_t parts =
      std::clamp<std::int64_t>(depth / (!of_row             ? 1024
                                        : b.row_stride == 1 ? 16384
                                                            : 256),
                               1, std::clamp<std::int64_t>((1 << 20) / size, 1, of_row ? 4096 : 32));
  const auto start_of = [&](std::int64_t part) { return depth / unit * part / parts * unit; };
  const std::int64_t worthwhile = std::clamp<std::int64_t>(
      std::max(size, 8 * std::max(rows, cols)) * depth * std::int64_t{sizeof(T)} / 4 / products_per_task, 1,
      2 * thread_count());
  const auto share_of = [&](std::int64_t length, std::int64_t multiple, std::int64_t most) {
    const std::int64_t tasks = std::max(divide_up(worthwhile, parts), divide_up(length, most));
    return round_up(divide_up(length, tasks), multiple);
  };
  const TaskShape shape =
      of_row                   ? TaskShape{1, share_of(cols, 32, 4096)}
      : form == Form::few_rows ? TaskShape{rows, share_of(cols, 32, longest_thin_task)}
      : form == Form::few_cols
          ? TaskShape{share_of(rows, 32, longest_thin_task), cols}
          : shape_tasks<T>(rows, cols, parts, std::min<std::int64_t>(worthwhile, thread_count()));
  const std::int64_t task_rows = shape.rows, task_cols = shape.cols;
  const std::int64_t down = divide_up(rows, task_rows), across = divide_up(cols, task_cols);
  // Beta belongs to the first part alone.
  ComplexTerms without_beta = complex != nullptr ? *complex : ComplexTerms{};
  without_beta.beta_imaginary = 0;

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
    const std::int64_t first = start_of(part), width = std::min(task_cols, cols - col);
    const std::int64_t height = std::min(task_rows, (symmetric ? col + width : rows) - row);
    if (height <= 0) return;
    multiply_part<T>(
        {.a = static_cast<const T*>(a.address) + a.offset(row, first),
         .b = static_cast<const T*>(b.address) + b.offset(first, col),
         .out = part == 0 ? out + row * pitch + col : partials + (part - 1) * size + row * cols + col,
         .rows = height,
         .cols = width,
         .depth = start_of(part + 1) - first,
         .a_row = a.row_stride,
         .a_col = a.col_stride,
         .b_row = b.row_stride,
         .b_col = b.col_stride,
         .out_row = part == 0 ? pitch : cols,
         .alpha = static_cast<T>(call.alpha),
         .beta = static_cast<T>(part == 0 ? call.beta : 0),
         .diagonal = symmetric ? std::optional(col - row) : std::nullopt,
         .complex = complex == nullptr || part == 0 ? complex : &without_beta},
        form);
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
    if constexpr (sizeof(T) > 1) multiply<T>(call, nullptr);
  });
}

template <Isa>
void run_complex_product(const Call& call, const ComplexTerms& terms) {
  call.action.type == DType::float32 ? multiply<float>(call, &terms) : multiply<double>(call, &terms);
}

template void run_product<this_isa>(const Call&);
template void run_complex_product<this_isa>(const Call&, const ComplexTerms&);

}  // namespace anymat::cpu
