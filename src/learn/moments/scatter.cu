// y'y for y = (x - origin) * scales, on tensor cores with float32's accuracy: each number is the sum of two
// float16, and three products leave out only that of the two small ones.
//
// The prelude sets ARCH, HOPPER, and ALIGNED if the rows are whole float4. A step takes 16 rows, of which
// each warp converts 32 columns for all to use: tiles 0 to 7 are the square's rows, and the others its
// columns.

#include "learn/moments/arguments_shared.h"
#include "learn/moments/square.cuh"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;
using namespace anymat::learn;

/// The column that a row of a tile stands for, so that a lane loads four that lie together.
int column_at(int tile, int row) { return tile / 2 * 32 + row % 8 * 4 + tile % 2 * 2 + row / 8; }

/// This lane's four columns of every fourth row.
class Loader {
 public:
  Loader(const ScatterArguments& a, Int64 first_row, int col)
      : at_(a.x + (first_row + lane() % 4) * a.pitch + col), cols_(a.cols - col) {
#pragma unroll
    for (int c = 0; c < 4; ++c)
      origin_[c] = c < cols_ ? a.origin[col + c] : 0, scales_[c] = c < cols_ ? a.scales[col + c] : 0;
  }

  /// The next turn, of the `rows` that are left. With __ldg, the compiler would put the loads off.
  void load(Int64 pitch, int rows) {
#pragma unroll
    for (int r = 0; r < 4 * Square::steps; ++r, at_ += 4 * pitch) {
      const bool exists = 4 * r + lane() % 4 < rows;
      float* const values = values_[r];
#pragma unroll
      for (int c = 0; c < 4; ++c) values[c] = !ALIGNED && exists && c < cols_ ? at_[c] : origin_[c];
      if (ALIGNED && exists && cols_ > 0) {
        const float4 four = __ldcg(reinterpret_cast<const float4*>(at_));
        values[0] = four.x, values[1] = four.y, values[2] = four.z, values[3] = four.w;
      }
    }
  }

  Terms convert(int step, int tile) const {
    FloatTile exact;
#pragma unroll
    for (int e = 0; e < 8; ++e) {
      const int c = 2 * tile + e / 2 % 2;
      exact.value[e] = (values_[4 * step + e % 2 + e / 4 * 2][c] - origin_[c]) * scales_[c];
    }
    const HalfTile high = to_half(exact);
    const FloatTile held = to_float(high);
#pragma unroll
    for (int e = 0; e < 8; ++e) exact.value[e] -= held.value[e];
    return {high, to_half(exact)};
  }

 private:
  const float* at_;
  int cols_;
  float origin_[4], scales_[4], values_[4 * Square::steps][4];
};

extern "C" __global__ void __launch_bounds__(moments_threads, scatter_blocks(HOPPER))
    scatter(ScatterArguments a) {
  wait_for_turn();
  const int item = static_cast<int>(a.first) + blockIdx.x, part = item / a.squares, warp = threadIdx.x / 32;
  int down = 0, across = item % a.squares;
  while (across > down) across -= ++down;
  Loader loader(a, Int64{part} * a.part_rows,
                (warp < 4 ? down : across) * scatter_side + warp % 4 * 32 + lane() / 4 * 4);
  int rows = static_cast<int>(min(a.rows - Int64{part} * a.part_rows, Int64{a.part_rows}));
  loader.load(a.pitch, rows);
  Square square;
#pragma unroll 1
  for (int turn = 0; rows > 0; turn ^= 1) {
#pragma unroll
    for (int i = 0; i < 2 * Square::steps; ++i)
      square.put(turn, i / 2, 2 * warp + i % 2, loader.convert(i / 2, i % 2));
    loader.load(a.pitch, rows -= 16 * Square::steps);
    square.multiply(turn);
  }
  square.finish();
  float* const out = a.sums + Int64{part} * a.cols * a.cols;
#pragma unroll
  for (int t = 0; t < 8; ++t) {
#pragma unroll
    for (int e = 0; e < 8; ++e) {
      const Int64 row = down * scatter_side + column_at(Square::left_tile(t), tile_row(e));
      const Int64 col = across * scatter_side + column_at(Square::right_tile(t), tile_col(e));
      if (row < a.cols && col <= row)
        out[row * a.cols + col] = out[col * a.cols + row] = square.sums[t].value[e];
    }
  }
}
