// Runs a list of small calls in one launch, with a barrier after each. With several thread blocks, each
// takes its share of the rows of every call; the host has checked that they then share nothing.
// The prelude sets ELEMENT, which all the calls compute in, and RARE_CALLS, whether is_rare() ones may occur.

#include "matrix/cuda/block_merge.cuh"
#include "matrix/cuda/elements.cuh"
#include "matrix/cuda/launch_order.cuh"
#include "matrix/cuda/list_shared.h"
#include "matrix/functors_shared.h"

using namespace anymat;

struct Rows {
  int begin, count;
};

inline Call unpacked(const ListedCall& listed) {
  Call call{{listed.kind, DType{}, Op{}, Reduction{}, listed.over, static_cast<Distribution>(listed.code),
             listed.divides},
            listed.rows,
            listed.cols,
            listed.depth,
            listed.alpha,
            listed.beta};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const ListedCall::Place place = listed.places[i];
    call.views[i] = {reinterpret_cast<void*>(place.where), place.row_stride, place.col_stride, place.where,
                     static_cast<DType>(listed.dtypes[i])};
  }
  return call;
}

template <class Body>
void for_each_element(Rows rows, int cols, const Body& body) {
  // Exact for counts as small as these, and several times quicker than dividing integers.
  const float per_col = __fdividef(1, cols);
  for (int i = threadIdx.x; i < rows.count * cols; i += blockDim.x) {
    const int row = static_cast<int>((i + 0.5F) * per_col);
    body(rows.begin + row, i - row * cols);
  }
}

template <class T>
constexpr DType dtype_of = sizeof(T) == 1 ? DType::boolean
                           : is_real<T>   ? (sizeof(T) == 4 ? DType::float32 : DType::float64)
                                          : (sizeof(T) == 4 ? DType::int32 : DType::int64);

template <class T>
T load(const View& view, int row, int col) {
  const int at = row * static_cast<int>(view.row_stride) + col * static_cast<int>(view.col_stride);
  if (view.dtype == dtype_of<T>) return static_cast<const T*>(view.address)[at];
  return view.dtype == static_cast<DType>(ListedCall::scalar) ? view.scalar<T>() : view.load<T>(at);
}

template <class Functor, Op op, OpResult result, class T>
T call_if_taken(T a, T b, T c) {
  if constexpr (functor::takes<T>(result) && (RARE_CALLS || !is_rare(op))) {
    return functor::call<Functor>(a, b, c);
  } else {
    return a;
  }
}

template <class T>
T evaluate(Op op, T a, T b, T c) {
  switch (op) {
#define ANYMAT_ROW(name, result, text) \
  case Op::name:                       \
    return call_if_taken<functor::name##_op, Op::name, OpResult::result>(a, b, c);
    ANYMAT_OPS(ANYMAT_ROW)
#undef ANYMAT_ROW
  }
  return a;
}

template <class T>
void map(const ListedCall& listed, Rows rows) {
  const Call call = unpacked(listed);
  for_each_element(rows, listed.cols, [&](int row, int col) {
    const T a = load<T>(call.a(), row, col), b = load<T>(call.b(), row, col), c = load<T>(call.c(), row, col);
    call.out().store(call.out().offset(row, col), evaluate(static_cast<Op>(listed.code), a, b, c));
  });
}

/// Reverses the order of numbers, exactly.
template <class T>
T mirrored(T x) {
  if constexpr (is_real<T>) {
    return -x;
  } else {
    return sizeof(T) == 1 ? !x : ~+x;
  }
}

/// Each R takes long to compile, so that of argmax serves all four extremes.
template <class R, class T>
void reduce(const ListedCall& listed, Rows rows, void* room) {
  const Call call = unpacked(listed);
  const auto reduction = static_cast<Reduction>(listed.code);
  constexpr bool of_extremes = requires { R::seeks_max; };
  const bool mirrors = of_extremes && (reduction == Reduction::min || reduction == Reduction::argmin);
  const bool each_row = listed.over == Over::each_row, each_col = listed.over == Over::each_col;
  const Rows results = each_row ? rows : Rows{0, each_col ? listed.cols : 1};
  const int count = each_row ? listed.cols : each_col ? listed.rows : listed.rows * listed.cols;
  // From the shape alone, and no more than the smallest block has.
  int shift = 0;
  while (shift < 8 && (16 << shift) < count) ++shift;
  const int lanes = 1 << shift, lane = threadIdx.x & (lanes - 1);

  for (int first = 0; first < results.count; first += blockDim.x >> shift) {
    const int index = first + (threadIdx.x >> shift), result = results.begin + index;
    Partial<R> own[1];
#pragma unroll 4
    for (int i = lane; i < count && index < results.count; i += lanes) {
      const int row = each_row ? result : each_col ? i : i / listed.cols;
      const T x = load<T>(call.a(), row, each_row ? i : each_col ? result : i - row * listed.cols);
      R::add(own[0].value, own[0].extra, mirrors ? mirrored(x) : x, i);
    }
    merge_lanes(own, lanes, 1, room);
    if (lane != 0 || index >= results.count) continue;
    if constexpr (of_extremes) {
      if (reduction == Reduction::max || reduction == Reduction::min) {
        finish_reduction<Reducer<Reduction::max, T>>(call, result,
                                                     mirrors ? mirrored(own[0].value) : own[0].value, 0);
        continue;
      }
    }
    finish_reduction<R>(call, result, own[0].value, own[0].extra);
  }
}

template <class T>
void run(const ListedCall& listed, Rows rows, void* room) {
  if (listed.kind == Kind::map) return map<T>(listed, rows);
  if (listed.kind == Kind::reduce) {
    const auto reduction = static_cast<Reduction>(listed.code);
    if (reduction == Reduction::sum) return reduce<Reducer<Reduction::sum, T>, T>(listed, rows, room);
    if constexpr (is_real<T> && sizeof(T) == 8) {
      if (reduction == Reduction::deviations)
        return reduce<Reducer<Reduction::deviations, T>, T>(listed, rows, room);
    }
    return reduce<Reducer<Reduction::argmax, T>, T>(listed, rows, room);
  }
  const Call call = unpacked(listed);
  if constexpr (sizeof(T) > 1) {
    if (listed.kind == Kind::product)
      return for_each_element(rows, listed.cols,
                              [&](int row, int col) { multiply_element<T>(call, row, col); });
  }
  if constexpr (is_real<T> && RARE_CALLS) {
    for (int position = threadIdx.x; position * draws_per_position<T> < listed.cols; position += blockDim.x)
      draw_position<T>(call, position);
  }
}

/// The list as words: indexing those needs no copy of the argument.
struct ListWords {
  unsigned long long word[sizeof(CallList) / 8];
};

extern "C" __global__ void __launch_bounds__(1024) run_list(ListWords arguments) {
  __shared__ CallList list;
  __shared__ double room[2 * 1024];
  const int count = static_cast<int>(arguments.word[CallList::capacity * sizeof(ListedCall) / 8]);
  for (int i = threadIdx.x; i < count * sizeof(ListedCall) / 8; i += blockDim.x) {
    reinterpret_cast<unsigned long long*>(&list)[i] = arguments.word[i];
  }
  wait_for_turn();
  __syncthreads();
  // Several blocks mean that all calls have one number of rows.
  const int begin = list.calls[0].rows * blockIdx.x / gridDim.x,
            end = list.calls[0].rows * (blockIdx.x + 1) / gridDim.x;
  for (int i = 0; i < count; ++i) {
    const ListedCall& listed = list.calls[i];
    run<ELEMENT>(listed, {begin, gridDim.x > 1 ? end - begin : listed.rows}, room);
    __syncthreads();
  }
}
