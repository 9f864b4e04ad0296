// One step for many parameters. A thread block takes whole rows, so it alone uses their marks. The prelude
// sets ELEMENT.

#include "matrix/cuda/block_merge.cuh"
#include "matrix/cuda/launch_order.cuh"
#include "train/optimizer_shared.h"

using namespace anymat;
using namespace anymat::train;
using Element = ELEMENT;

/// Neighbours in a row, which are loaded and stored together.
template <int width>
struct alignas(width * sizeof(Element)) Piece {
  Element at[width];

  static Piece from(const Element* array, Int64 place) {
    return array != nullptr ? *reinterpret_cast<const Piece*>(array + place) : Piece{};
  }
  void store(Element* array, Int64 place) const {
    if (array != nullptr) *reinterpret_cast<Piece*>(array + place) = *this;
  }
};

/// The rows of a thread block.
struct Share {
  explicit Share(const StepArguments<Element>& arguments) {
    int place = 0;
    while (static_cast<int>(blockIdx.x) >= arguments.ends[place]) ++place;
    slot = arguments.slots[place];
    is_aligned = arguments.is_aligned[place];
    const int most = arguments.rows_per_block[place];
    first = Int64{most} * (blockIdx.x - (place > 0 ? arguments.ends[place - 1] : 0));
    count = slot.count - first < most ? static_cast<int>(slot.count - first) : most;
  }

  Int64 row(unsigned i) const { return slot.rows != nullptr ? slot.rows[first + i] : first + i; }

  Slot<Element> slot;
  bool is_aligned;
  Int64 first;
  int count;
};

template <int width>
static void update(const Rule<Element>& rule, const Share& share) {
  using Own = Piece<width>;
  const Slot<Element>& slot = share.slot;
  const auto cols = static_cast<unsigned>(slot.cols);
  for (unsigned i = threadIdx.x * width; i < share.count * cols; i += step_threads * width) {
    const Int64 row = share.row(i / cols), at = row * cols + i % cols;
    Own value = Own::from(slot.value, at), first = Own::from(slot.first, at),
        second = Own::from(slot.second, at), average = Own::from(slot.average, at);
    const Own gradient = Own::from(rule.descends ? slot.gradient : nullptr, share.first * cols + i);
    const auto missed = [&](int clock) {
      return slot.marks != nullptr ? static_cast<Element>(rule.clocks[clock] - slot.marks[2 * row + clock])
                                   : 0;
    };
    const Element decay_time = missed(0), average_time = missed(1);
    const bool is_owed = decay_time != 0 || average_time != 0;
    if (!is_owed && !rule.descends) continue;
#pragma unroll
    for (int k = 0; k < width; ++k) {
      Weight<Element> w{value.at[k], first.at[k], second.at[k], average.at[k]};
      if (is_owed) catch_up(rule, slot, w, decay_time, average_time);
      if (rule.descends) descend(rule, slot, w, gradient.at[k]);
      value.at[k] = w.value, first.at[k] = w.first, second.at[k] = w.second, average.at[k] = w.average;
    }
    value.store(slot.value, at);
    average.store(slot.average, at);
    if (rule.descends) first.store(slot.first, at), second.store(slot.second, at);
  }
}

extern "C" __global__ void __launch_bounds__(step_threads) step(StepArguments<Element> arguments) {
  const Rule<Element> rule = arguments.rule;
  const Share share(arguments);
  wait_for_turn();
  share.is_aligned ? update<16 / sizeof(Element)>(rule, share) : update<1>(rule, share);
  if (share.slot.marks == nullptr) return;
  __syncthreads();
  for (int i = threadIdx.x; i < share.count; i += step_threads) {
    share.slot.marks[2 * share.row(i)] = rule.next_clocks[0];
    share.slot.marks[2 * share.row(i) + 1] = rule.next_clocks[1];
  }
}

extern "C" __global__ void __launch_bounds__(step_threads) squares(StepArguments<Element> arguments) {
  __shared__ double room[2 * step_threads];
  const Share share(arguments);
  wait_for_turn();
  const Element* const gradient = share.slot.gradient + share.first * share.slot.cols;
  Partial<Reducer<Reduction::sum, double>> total[1];
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < share.count * share.slot.cols; i += step_threads)
    total[0].value += gradient[i] * gradient[i];
  merge_lanes(total, step_threads, 1, room);
  if (threadIdx.x == 0) arguments.squares[blockIdx.x] = total[0].value;
}
