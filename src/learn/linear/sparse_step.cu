// Sums each feature's gradient and takes the optimizer's step with it, so that the gradient never reaches
// memory. The prelude is that of by_length.cuh, and sets the METHOD.

#include "learn/linear/by_length.cuh"

using namespace anymat;
using namespace anymat::learn;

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

  float* const arrays[] = {slot.value, slot.first, slot.second};
  Chunk held[3][PACK / CHUNK]{};
  const auto for_each_held = [&](const auto& use) {
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      if (arrays[k] != nullptr)
        for_each_chunk(arrays[k] + feature * slot.cols, slot.cols,
                       [&](int c, Chunk& stored) { use(held[k][c], stored); });
    }
  };
  for_each_held([](Chunk& own, const Chunk& stored) { own = stored; });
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
  for_each_held([](const Chunk& own, Chunk& stored) { stored = own; });
  StoredPack pack;
#pragma unroll
  for (int i = 0; i < PACK / 2; ++i) pack.pairs[i] = pair_of(scaled[2 * i], scaled[2 * i + 1]);
  static_cast<StoredPack*>(a.scaled)[Int64{feature} * a.features.table.width + first_output() / PACK] = pack;
}

extern "C" __global__ void __launch_bounds__(THREADS, 1024 / THREADS) sparse_step(SparseStepArguments a) {
  wait_for_turn();
  const Int64 block = a.first + blockIdx.x;
  if (block == 0) {
    const Pack sums = sum_in_block(a.ones, 0, a.samples);
    for_each_element([&](int, int i) {
      if (threadIdx.x < LANES && first_output() + i < a.slot.cols)
        a.totals[first_output() + i] = sums[i] * a.share;
    });
    return;
  }
  multiply_by_length(
      a.features, block - 1, [&](int feature) { prefetch(a, feature); },
      [&](int feature, const Pack& sums) { update(a, feature, sums); });
}
