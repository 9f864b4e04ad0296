// The samples' scores. The prelude is that of by_length.cuh.

#include "learn/linear/by_length.cuh"

using namespace anymat;
using namespace anymat::learn;

extern "C" __global__ void __launch_bounds__(THREADS, 1024 / THREADS) sparse_scores(SparseScoresArguments a) {
  wait_for_turn();
  multiply_by_length(
      a.samples, a.first + blockIdx.x, [](int) {},
      [&](int sample, const Pack& sums) {
        for_each_chunk(a.scores + sample * a.outputs, a.outputs, [&](int c, Chunk& stored) {
          Chunk chunk;
#pragma unroll
          for (int i = 0; i < CHUNK; ++i) chunk.at[i] = sums[c * CHUNK + i];
          stored = chunk;
        });
      });
}
