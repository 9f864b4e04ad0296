// Sums each feature's gradient and takes the optimizer's step with it, so that the gradient never reaches
// memory. A block's y is its tile of the outputs. The prelude is that of rows.cuh, and sets the METHOD and
// the CHUNK of weights that one load can take.

#include "learn/linear/sparse_step_shared.h"
#include "matrix/sparse/rows.cuh"

using namespace anymat;
using namespace anymat::learn;
using namespace anymat::sparse;

struct alignas(4 * CHUNK) Chunk {
  float at[CHUNK];
};

int first_output() { return (blockIdx.y * LANES + threadIdx.x % LANES) * PACK; }

template <class Team>
Share sum_of(const SparseStepArguments& a, Offset begin, Offset end) {
  const Tile tile(a.slopes, blockIdx.y);
  Share sums{};
  Team::for_each_batch({0, begin, end}, a.samples, a.values, [&](Offset, int sample, float value, int left) {
    Team::add_rows(sums, tile, sample, value, left);
  });
  return sums;
}

/// Has the weights on their way while the gradient is summed.
void prefetch(const SparseStepArguments& a, int feature) {
  if (first_output() >= a.slot.cols) return;
  const float* const arrays[] = {a.slot.value, a.slot.first, a.slot.second};
  for (const float* const array : arrays) {
    if (array != nullptr)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(array + feature * a.slot.cols + first_output()));
  }
}

void update(const SparseStepArguments& a, int feature, const Pack& sums) {
  if (first_output() >= a.slot.cols) return;
  // What the compiler knows, it need not test for each weight.
  train::Rule<float> rule = a.rule;
  train::Slot<float> slot = a.slot;
  rule.method = train::Method{METHOD}, rule.clip = 0, rule.factor = nullptr, slot.average = nullptr;
  if (rule.method == train::Method::adagrad) slot.first = nullptr;

  constexpr int chunks = PACK / CHUNK;
  const Int64 start = feature * slot.cols + first_output();
  const auto for_each_chunk = [&](float* array, const auto& use) {
#pragma unroll
    for (int c = 0; c < chunks; ++c) {
      if (array != nullptr && first_output() + c * CHUNK < slot.cols)
        use(c, reinterpret_cast<Chunk*>(array + start)[c]);
    }
  };
  float* const arrays[] = {slot.value, slot.first, slot.second};
  Chunk held[3][chunks]{};
#pragma unroll
  for (int k = 0; k < 3; ++k)
    for_each_chunk(arrays[k], [&](int c, const Chunk& stored) { held[k][c] = stored; });
  // Earlier fits that left rows out have caught up at their end, so nothing is owed.
  if (slot.marks != nullptr && first_output() == 0)
    slot.marks[2 * Int64{feature}] = rule.next_clocks[0],
                   slot.marks[2 * Int64{feature} + 1] = rule.next_clocks[1];
  const float factor = a.factors[feature];
  float scaled[PACK];
#pragma unroll
  for (int i = 0; i < PACK; ++i) {
    const auto of = [&](int k) -> float& { return held[k][i / CHUNK].at[i % CHUNK]; };
    train::Weight<float> w{of(0), of(1), of(2), 0};
    if (first_output() + i < slot.cols) train::descend(rule, slot, w, sums[i] * a.share * factor);
    of(0) = w.value, of(1) = w.first, of(2) = w.second;
    scaled[i] = w.value * factor;
  }
#pragma unroll
  for (int k = 0; k < 3; ++k) for_each_chunk(arrays[k], [&](int c, Chunk& stored) { stored = held[k][c]; });
  StoredPack pack;
#pragma unroll
  for (int i = 0; i < PACK / 2; ++i) pack.pairs[i] = pair_of(scaled[2 * i], scaled[2 * i + 1]);
  static_cast<StoredPack*>(a.scaled)[Int64{feature} * a.slopes.width + first_output() / PACK] = pack;
}

/// The first LANES threads get the sum.
Pack sum_in_block(const SparseStepArguments& a, Offset begin, Offset end) {
  constexpr int warps = sparse_step_threads / 32;
  __shared__ Pack of_warps[warps][LANES];
  const Offset each = (end - begin + warps - 1) / warps, own = min(begin + threadIdx.x / 32 * each, end);
  Share sums = sum_of<Team<32>>(a, own, min(own + each, end));
  Team<32>::merge_ways(sums);
  if (threadIdx.x % 32 < LANES) of_warps[threadIdx.x / 32][threadIdx.x % 32] = sums.packs[0];
  __syncthreads();
  for (int warp = 1; warp < warps && threadIdx.x < LANES; ++warp)
    for_each_element([&](int, int i) { sums.packs[0].at[i] += of_warps[warp][threadIdx.x][i]; });
  return sums.packs[0];
}

extern "C" __global__ void __launch_bounds__(sparse_step_threads, 2) sparse_step(SparseStepArguments a) {
  wait_for_turn();
  const Int64 item = a.first + blockIdx.x;
  const bool is_common = item < a.common;
  const Int64 place =
      is_common ? item : a.common + ((item - a.common) * sparse_step_threads + threadIdx.x) / LANES;
  if (place >= a.slot.count) return;
  const int feature = a.order[place];
  const Offset begin = a.offsets[feature], end = a.offsets[feature + 1];
  const bool updates = !is_common || threadIdx.x < LANES;
  if (updates) prefetch(a, feature);
  const Pack sums = is_common ? sum_in_block(a, begin, end) : sum_of<Team<LANES>>(a, begin, end).packs[0];
  if (updates) update(a, feature, sums);
}
