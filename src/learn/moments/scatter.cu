// y'y for y = (x - origin) * scales, on tensor cores with float32's accuracy: each number is the sum of two
// float16, and three products leave out only that of the two small ones.
//
// The prelude sets ARCH, and ALIGNED if the rows are whole float4. A step takes 16 rows, of which each warp
// converts 32 columns for all to use.

#include "learn/moments/arguments_shared.h"
#include "matrix/cuda/launch_order.cuh"
#include "matrix/cuda/warp_tile.cuh"

using namespace anymat;
using namespace anymat::learn;

/// The column that a row of a tile stands for, so that a lane loads four that lie together.
int column_at(int tile, int row) { return tile / 2 * 32 + row % 8 * 4 + tile % 2 * 2 + row / 8; }

/// Its own inverse. A product takes pairs 0 and 2 of its right side together, so those are kept side by side.
HalfTile regrouped(const HalfTile& tile, bool is_right) {
  return {{tile.pair[0], is_right ? tile.pair[2] : tile.pair[1], is_right ? tile.pair[1] : tile.pair[2],
           tile.pair[3]}};
}

/// This lane's four columns of every fourth row.
class Loader {
 public:
  Loader(const ScatterArguments& a, Int64 first_row, int col)
      : at_(a.x + (first_row + lane() % 4) * a.pitch + col), cols_(a.cols - col) {
#pragma unroll
    for (int c = 0; c < 4; ++c)
      origin_[c] = c < cols_ ? a.origin[col + c] : 0, scales_[c] = c < cols_ ? a.scales[col + c] : 0;
  }

  /// The next step, of the `rows` that are left. With __ldg, the compiler would put the loads off.
  void load(Int64 pitch, int rows) {
#pragma unroll
    for (int r = 0; r < 4; ++r, at_ += 4 * pitch) {
      const bool exists = 4 * r + lane() % 4 < rows;
#pragma unroll
      for (int c = 0; c < 4; ++c) values_[r][c] = !ALIGNED && exists && c < cols_ ? at_[c] : origin_[c];
      if (ALIGNED && exists && cols_ > 0) {
        const float4 four = __ldcg(reinterpret_cast<const float4*>(at_));
        values_[r][0] = four.x, values_[r][1] = four.y, values_[r][2] = four.z, values_[r][3] = four.w;
      }
    }
  }

  void convert(int tile, bool is_right, HalfTile& high, HalfTile& low) const {
    FloatTile exact;
#pragma unroll
    for (int e = 0; e < 8; ++e) {
      const int c = 2 * tile + e / 2 % 2;
      exact.value[e] = (values_[e % 2 + e / 4 * 2][c] - origin_[c]) * scales_[c];
    }
    const HalfTile rounded = to_half(exact);
    const FloatTile held = to_float(rounded);
#pragma unroll
    for (int e = 0; e < 8; ++e) exact.value[e] -= held.value[e];
    high = regrouped(rounded, is_right), low = regrouped(to_half(exact), is_right);
  }

 private:
  const float* at_;
  int cols_;
  float origin_[4], scales_[4], values_[4][4];
};

extern "C" __global__ void __launch_bounds__(moments_threads, 2) scatter(ScatterArguments a) {
  wait_for_turn();
  // For two steps: the tiles of the square's rows and then of its columns, high and low.
  __shared__ HalfTile tiles[2][16][2][32];
  const int item = static_cast<int>(a.first) + blockIdx.x, part = item / a.squares, warp = threadIdx.x / 32;
  int down = 0, across = item % a.squares;
  while (across > down) across -= ++down;
  Loader loader(a, Int64{part} * a.part_rows,
                (warp < 4 ? down : across) * scatter_side + warp % 4 * 32 + lane() / 4 * 4);
  int rows = static_cast<int>(min(a.rows - Int64{part} * a.part_rows, Int64{a.part_rows}));
  loader.load(a.pitch, rows);
  FloatTile sums[4][2]{};
#pragma unroll 1
  for (int turn = 0; rows > 0; turn ^= 1) {
#pragma unroll
    for (int t = 0; t < 2; ++t)
      loader.convert(t, warp >= 4, tiles[turn][2 * warp + t][0][lane()],
                     tiles[turn][2 * warp + t][1][lane()]);
    loader.load(a.pitch, rows -= 16);
    __syncthreads();
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const int right = 8 + warp % 4 * 2 + j;
      const HalfTile right_high = regrouped(HalfTile(tiles[turn][right][0][lane()]), true),
                     right_low = regrouped(HalfTile(tiles[turn][right][1][lane()]), true);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int left = warp / 4 * 4 + i;
        const HalfTile left_high = tiles[turn][left][0][lane()], left_low = tiles[turn][left][1][lane()];
        // Tensor cores round toward zero, so a long sum on them would drift.
        FloatTile step{};
        add_product(step, left_low, right_high);
        add_product(step, left_high, right_low);
        add_product(step, left_high, right_high);
#pragma unroll
        for (int e = 0; e < 8; ++e) sums[i][j].value[e] += step.value[e];
      }
    }
  }
  float* const out = a.sums + Int64{part} * a.cols * a.cols;
#pragma unroll
  for (int t = 0; t < 8; ++t) {
#pragma unroll
    for (int e = 0; e < 8; ++e) {
      const Int64 row = down * scatter_side + column_at(warp / 4 * 4 + t / 2, tile_row(e));
      const Int64 col = across * scatter_side + column_at(warp % 4 * 2 + t % 2, tile_col(e));
      if (row < a.cols && col <= row)
        out[row * a.cols + col] = out[col * a.cols + row] = sums[t / 2][t % 2].value[e];
    }
  }
}
