// The softmax of each row. A thread keeps its first columns in registers; a longer row's others are read
// three times, but soon enough to come from a cache. The prelude sets ELEMENT.

#include "matrix/cuda/block_merge.cuh"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;
using Element = ELEMENT;

constexpr int kept = 16;

/// Calls use(col, x[col]) for this thread's other columns, with several loads in flight.
template <class Use>
void for_each_col(const Element* x, int cols, const Use& use) {
  constexpr int count = 4;
  for (int first = threadIdx.x + kept * blockDim.x; first < cols; first += count * blockDim.x) {
    Element values[count];
#pragma unroll
    for (int i = 0; i < count; ++i) values[i] = first + i * blockDim.x < cols ? x[first + i * blockDim.x] : 0;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (first + i * blockDim.x < cols) use(first + i * blockDim.x, values[i]);
    }
  }
}

/// The reduction of the values of a row's threads, for all of them.
template <class R>
typename R::Value across_row(typename R::Value value) {
  __shared__ double room[2 * 256];
  __shared__ typename R::Value results[256];
  Partial<R> own[1] = {{value, 0}};
  merge_lanes(own, blockDim.x, 1, room);
  if (threadIdx.x == 0) results[threadIdx.y] = own[0].value;
  __syncthreads();
  return results[threadIdx.y];
}

extern "C" __global__ void __launch_bounds__(256) softmax(Call call) {
  using Max = Reducer<Reduction::max, Element>;
  const Int64 row = Int64{blockIdx.x} * blockDim.y + threadIdx.y;
  const int cols = row < call.rows ? call.cols : 0;
  const Element* x = static_cast<const Element*>(call.a().address) + row * call.a().row_stride;
  Element* out = static_cast<Element*>(call.out().address) + row * call.out().row_stride;

  wait_for_turn();
  Element own[kept], top = Max::start(), total = 0;
#pragma unroll
  for (int i = 0, col = threadIdx.x; i < kept; ++i, col += blockDim.x) own[i] = col < cols ? x[col] : top;
  // A NaN is passed over here, and spoils the sum.
#pragma unroll
  for (const Element value : own) top = fmax(top, value);
  for_each_col(x, cols, [&](int, Element value) { top = fmax(top, value); });
  top = across_row<Max>(top);
#pragma unroll
  for (Element& value : own) total += value = exp(value - top);
  for_each_col(x, cols, [&](int, Element value) { total += exp(value - top); });
  const auto scale = static_cast<Element>(1 / across_row<Reducer<Reduction::sum, Element>>(total));
#pragma unroll
  for (int i = 0, col = threadIdx.x; i < kept; ++i, col += blockDim.x) {
    if (col < cols) out[col] = own[i] * scale;
  }
  for_each_col(x, cols, [&](int col, Element value) { out[col] = exp(value - top) * scale; });
}
