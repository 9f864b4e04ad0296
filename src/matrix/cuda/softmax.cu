// The softmax of each row. A thread keeps its first columns in registers; a longer row's others are read
// three times, but soon enough to come from a cache. The prelude sets ELEMENT, and COLUMN_MAJOR: then threads
// that are neighbours take neighbouring rows.

#include "matrix/cuda/block_merge.cuh"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;
using Element = ELEMENT;

constexpr int kept = 16, most_threads = COLUMN_MAJOR ? 1024 : 256;

/// This thread's place among those of its row, and that row's among the block's.
inline int lane() { return COLUMN_MAJOR ? threadIdx.y : threadIdx.x; }
inline int lanes() { return COLUMN_MAJOR ? blockDim.y : blockDim.x; }
inline int own_row() { return COLUMN_MAJOR ? threadIdx.x : threadIdx.y; }

struct Row {
  Row(const View& view, Int64 row)
      : first(static_cast<Element*>(view.address) + row * view.row_stride), step(view.col_stride) {}
  Element& operator[](int col) const { return first[COLUMN_MAJOR ? col * step : col]; }

  Element* first;
  Int64 step;
};

/// Calls use(col, x[col]) for this thread's other columns, with several loads in flight.
template <class Use>
void for_each_col(Row x, int cols, const Use& use) {
  constexpr int count = 4;
  for (int first = lane() + kept * lanes(); first < cols; first += count * lanes()) {
    Element values[count];
#pragma unroll
    for (int i = 0; i < count; ++i) values[i] = first + i * lanes() < cols ? x[first + i * lanes()] : 0;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (first + i * lanes() < cols) use(first + i * lanes(), values[i]);
    }
  }
}

/// The reduction of the values of a row's threads, for all of them.
template <class R>
typename R::Value across_row(typename R::Value value) {
  __shared__ double room[2 * most_threads];
  __shared__ typename R::Value results[256];
  Partial<R> own[1] = {{value, 0}};
  merge_lanes(own, lanes(), COLUMN_MAJOR ? blockDim.x : 1, room);
  if (lane() == 0) results[own_row()] = own[0].value;
  __syncthreads();
  return results[own_row()];
}

extern "C" __global__ void __launch_bounds__(most_threads) softmax(Call call) {
  using Max = Reducer<Reduction::max, Element>;
  const Int64 row = Int64{blockIdx.x} * (COLUMN_MAJOR ? blockDim.x : blockDim.y) + own_row();
  const int cols = row < call.rows ? call.cols : 0;
  const Row x(call.a(), row), out(call.out(), row);

  wait_for_turn();
  Element own[kept], top = Max::start(), total = 0;
#pragma unroll
  for (int i = 0, col = lane(); i < kept; ++i, col += lanes()) own[i] = col < cols ? x[col] : top;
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
  for (int i = 0, col = lane(); i < kept; ++i, col += lanes()) {
    if (col < cols) out[col] = own[i] * scale;
  }
  for_each_col(x, cols, [&](int col, Element value) { out[col] = exp(value - top) * scale; });
}
