#pragma once

// A batch times a rounded table in one launch, which a short step needs: the longest rows start first, and
// each of those has a whole block. A block's y is its tile of the outputs. The prelude is that of rows.cuh,
// and sets the block's THREADS and the CHUNK of outputs that one load can take.

#include "learn/linear/sparse_step_shared.h"
#include "matrix/sparse/rows.cuh"

namespace anymat::learn {

using namespace sparse;

struct alignas(4 * CHUNK) Chunk {
  float at[CHUNK];
};

inline int first_output() { return (blockIdx.y * LANES + threadIdx.x % LANES) * PACK; }

/// Calls use(c, chunk) for this lane's chunks of a row of `cols` outputs.
template <class Use>
void for_each_chunk(float* row, Int64 cols, const Use& use) {
#pragma unroll
  for (int c = 0; c < PACK / CHUNK; ++c) {
    if (first_output() + c * CHUNK < cols) use(c, reinterpret_cast<Chunk*>(row + first_output())[c]);
  }
}

template <class Team>
Pack sum_of(const RowsByLength& rows, Offset begin, Offset end) {
  const Tile tile(rows.table, blockIdx.y);
  Share sums{};
  Team::for_each_batch(
      {0, begin, end}, rows.columns, rows.values,
      [&](Offset, int column, float value, int left) { Team::add_rows(sums, tile, column, value, left); });
  Team::merge_ways(sums);
  return sums.packs[0];
}

/// The first LANES threads get the sum.
inline Pack sum_in_block(const RowsByLength& rows, Offset begin, Offset end) {
  constexpr int warps = THREADS / 32;
  __shared__ Pack of_warps[warps][LANES];
  const Offset each = (end - begin + warps - 1) / warps, own = min(begin + threadIdx.x / 32 * each, end);
  Pack sums = sum_of<Team<32>>(rows, own, min(own + each, end));
  if (threadIdx.x % 32 < LANES) of_warps[threadIdx.x / 32][threadIdx.x % 32] = sums;
  __syncthreads();
  for (int warp = 1; warp < warps && threadIdx.x < LANES; ++warp)
    for_each_element([&](int, int i) { sums.at[i] += of_warps[warp][threadIdx.x][i]; });
  return sums;
}

/// For each of a block's rows, LANES threads call prepare(row) and then finish(row, their sums).
template <class Prepare, class Finish>
void multiply_by_length(const RowsByLength& rows, Int64 block, const Prepare& prepare, const Finish& finish) {
  const bool is_long = block < rows.long_count;
  const Int64 place =
      is_long ? block : rows.long_count + ((block - rows.long_count) * THREADS + threadIdx.x) / TEAM;
  if (place >= rows.count) return;
  const int row = rows.order[place];
  const Offset begin = rows.offsets[row], end = rows.offsets[row + 1];
  const bool finishes = (is_long ? threadIdx.x : threadIdx.x % TEAM) < LANES;
  if (finishes) prepare(row);
  const Pack sums = is_long ? sum_in_block(rows, begin, end) : sum_of<HeadTeam>(rows, begin, end);
  if (finishes) finish(row, sums);
}

}  // namespace anymat::learn
