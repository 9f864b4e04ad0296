// A group of maps, and perhaps a reduction, as one kernel. The prelude sets VIEWS; LOADS and STEPS, the
// statements that load, and compute and store, through `at`; and IN_FLIGHT, how many quads a thread loads
// at once. With a reduction the steps return what it reads, and it also sets REDUCER and OVER.

#include "matrix/cuda/block_merge.cuh"
#include "matrix/cuda/fused_shared.h"
#include "matrix/cuda/launch_order.cuh"
#include "matrix/functors_shared.h"

using namespace anymat;
using Arguments = FusedArguments<VIEWS>;

template <class T>
struct alignas(sizeof(T) < 4 ? 4 : 16) Quad {
  T at[4];
};

template <class To, class From>
Quad<To> as(const Quad<From>& x) {
  return {{static_cast<To>(x.at[0]), static_cast<To>(x.at[1]), static_cast<To>(x.at[2]),
           static_cast<To>(x.at[3])}};
}

template <class Functor, class T, class... Operands>
Quad<T> apply(const Operands&... operands) {
  Quad<T> result;
#pragma unroll
  for (int i = 0; i < 4; ++i) result.at[i] = Functor::of(static_cast<T>(operands.at[i])...);
  return result;
}

/// Four elements of a row. If `whole`, they are neighbours, all inside, and aligned.
template <bool whole>
struct Cursor {
  const Arguments& arguments;
  Int64 row, first;

  Int64 col(int i) const { return first + i * (whole ? 1 : arguments.spacing); }
  bool has(int i) const { return whole || col(i) < arguments.cols; }

  template <class T>
  T* row_of(int view) const {
    return static_cast<T*>(arguments.views[view].address) + row * arguments.views[view].row_stride;
  }

  template <Layout layout>
  Int64 offset(int view, int i) const {
    return layout == Layout::dense ? col(i) : col(i) * arguments.views[view].col_stride;
  }

  template <class T, Layout layout>
  Quad<T> load(int view) const {
    if constexpr (layout == Layout::scalar || layout == Layout::repeated) {
      const T value = layout == Layout::scalar ? arguments.views[view].scalar<T>() : *row_of<T>(view);
      return {{value, value, value, value}};
    } else if constexpr (whole && layout == Layout::dense) {
      return *reinterpret_cast<const Quad<T>*>(row_of<T>(view) + first);
    } else {
      Quad<T> values;
#pragma unroll
      for (int i = 0; i < 4; ++i) values.at[i] = has(i) ? row_of<T>(view)[offset<layout>(view, i)] : T(1);
      return values;
    }
  }

  template <class T, Layout layout>
  void store(int view, const Quad<T>& values) const {
    if constexpr (whole && layout == Layout::dense && sizeof(T) == 4) {
      // By name, or the compiler splits it after some functions, such as log.
      __stwb(reinterpret_cast<uint4*>(row_of<T>(view) + first), from_bits<uint4>(values));
    } else if constexpr (whole && layout == Layout::dense) {
      *reinterpret_cast<Quad<T>*>(row_of<T>(view) + first) = values;
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (has(i)) row_of<T>(view)[offset<layout>(view, i)] = values.at[i];
      }
    }
  }
};

/// Starts the loads, and returns the rest of the work.
template <bool whole>
auto start_steps(const Cursor<whole> at) {
  LOADS
  return [=] { STEPS };
}

/// This thread's first row and column.
struct Start {
  explicit Start(const Arguments& arguments)
      : block(arguments.first_block + blockIdx.x),
        block_y(arguments.down == 1 ? 0 : block / arguments.across),
        block_x(block - block_y * arguments.across),
        row(Int64{block_y} * blockDim.y + threadIdx.y),
        col(Int64{block_x} * blockDim.x * 4 + threadIdx.x * (arguments.spacing == 1 ? 4 : 1)) {}

  unsigned block, block_y, block_x;
  Int64 row, col;
};

/// Calls finish(cursor, rest of its work) for `count` quads, once all their loads have been started.
template <int count, class CursorAt, class Finish, class... Started>
void run_together(const CursorAt& cursor_at, const Finish& finish, const Started&... started) {
  if constexpr (sizeof...(started) < count) {
    run_together<count>(cursor_at, finish, started..., start_steps(cursor_at(sizeof...(started))));
  } else {
    int i = 0;
    (finish(cursor_at(i++), started), ...);
  }
}

template <class Finish>
void for_each_quad(const Arguments& arguments, const Start& start, const Finish& finish) {
  const Int64 down = Int64{arguments.down} * blockDim.y, across = Int64{arguments.across} * blockDim.x * 4;
  Int64 row = start.row;
  if (IN_FLIGHT > 1 && arguments.aligned && start.col + 4 <= arguments.cols &&
      start.col + across >= arguments.cols) {
    for (; row + (IN_FLIGHT - 1) * down < arguments.rows; row += IN_FLIGHT * down) {
      run_together<IN_FLIGHT>([&](int i) { return Cursor<true>{arguments, row + i * down, start.col}; },
                              finish);
    }
  }
  for (; row < arguments.rows; row += down) {
    Int64 col = start.col;
    if (arguments.aligned) {
      for (; IN_FLIGHT > 1 && col + (IN_FLIGHT - 1) * across + 4 <= arguments.cols;
           col += IN_FLIGHT * across) {
        run_together<IN_FLIGHT>([&](int i) { return Cursor<true>{arguments, row, col + i * across}; },
                                finish);
      }
#pragma unroll 1
      for (; col + 4 <= arguments.cols; col += across)
        run_together<1>([&](int) { return Cursor<true>{arguments, row, col}; }, finish);
    }
#pragma unroll 1
    for (; col < arguments.cols; col += across)
      run_together<1>([&](int) { return Cursor<false>{arguments, row, col}; }, finish);
  }
}

#ifndef REDUCER
extern "C" __global__ void __launch_bounds__(fused_block_size) run_fused(const Arguments arguments) {
  const Start start(arguments);
  wait_for_turn();
  for_each_quad(arguments, start, [](auto, const auto& rest) { rest(); });
}
#else
using R = REDUCER;
constexpr Over over = static_cast<Over>(OVER);
// Results that a thread works on.
constexpr int own_count = over == Over::each_col ? 4 : 1;

template <bool whole, class T>
void add_quad(Partial<R> (&own)[own_count], const Cursor<whole>& at, Quad<T> x) {
  if constexpr (own_count == 1 && sizeof(T) < sizeof(R::Value) && is_real<T>) {
    // Most cards are slow in float64, so a float32 sum gives it one term in four.
#pragma unroll
    for (int i = 0; i < 4; ++i) x.at[i] = at.has(i) ? x.at[i] : 0;
    R::add(own[0].value, own[0].extra, (x.at[0] + x.at[1]) + (x.at[2] + x.at[3]), 0);
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Int64 place = over == Over::each_col
                              ? at.row
                              : at.col(i) + (over == Over::each_row ? 0 : at.row * at.arguments.cols);
      if (at.has(i)) R::add(own[i % own_count].value, own[i % own_count].extra, x.at[i], place);
    }
  }
}

/// True in the last of the `parts` blocks that count on `counter`, which can then read what the others wrote.
inline bool arrives_last(unsigned* counter, unsigned parts) {
  __threadfence();
  __syncthreads();
  const bool last =
      __syncthreads_or(threadIdx.x == 0 && threadIdx.y == 0 && atomicInc(counter, parts - 1) == parts - 1);
  __threadfence();
  return last;
}

extern "C" __global__ void __launch_bounds__(fused_block_size) run_fused(const Arguments arguments) {
  __shared__ double room[2 * own_count * fused_block_size];
  const Start start(arguments);
  Partial<R> own[own_count];
  wait_for_turn();
  for_each_quad(arguments, start, [&](auto at, const auto& rest) { add_quad(own, at, rest()); });

  constexpr bool by_row = over == Over::each_row, by_col = over == Over::each_col;
  const int lanes = by_row ? blockDim.x : by_col ? blockDim.y : fused_block_size;
  const int lane = by_row ? threadIdx.x : by_col ? threadIdx.y : threadIdx.y * blockDim.x + threadIdx.x;
  const int parts = by_row ? arguments.across : by_col ? arguments.down : arguments.across * arguments.down;
  const Int64 results = by_row ? arguments.rows : by_col ? arguments.cols : 1;
  const auto result_of = [&](int i) {
    return by_row ? start.row : by_col ? start.col + i * arguments.spacing : 0;
  };
  const auto merge_block = [&] { merge_lanes(own, lanes, by_col ? blockDim.x : 1, room); };
  merge_block();

  if (parts > 1) {
    volatile Partial<R>* partials = static_cast<Partial<R>*>(arguments.partials);
    const int part = by_row ? start.block_x : by_col ? start.block_y : start.block;
#pragma unroll
    for (int i = 0; i < own_count; ++i) {
      if (lane != 0 || result_of(i) >= results) continue;
      partials[part * results + result_of(i)].value = own[i].value;
      partials[part * results + result_of(i)].extra = own[i].extra;
    }
    if (!arrives_last(arguments.counters + (by_row ? start.block_y : by_col ? start.block_x : 0), parts))
      return;
#pragma unroll
    for (Partial<R>& partial : own) partial = {};
    for (int other = lane; other < parts; other += lanes) {
#pragma unroll
      for (int i = 0; i < own_count; ++i) {
        const Int64 at = other * results + result_of(i);
        if (result_of(i) < results) own[i].merge({partials[at].value, partials[at].extra});
      }
    }
    merge_block();
  }
#pragma unroll
  for (int i = 0; i < own_count; ++i) {
    if (lane == 0 && result_of(i) < results)
      finish_reduction<R>(arguments.reduction, result_of(i), own[i].value, own[i].extra);
  }
}
#endif
