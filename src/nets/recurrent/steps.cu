// What follows a stage's product, with a thread for each unit. The prelude sets CELL, ELEMENT and WORK.

#include "matrix/cuda/launch_order.cuh"
#include "nets/recurrent/work_shared.h"

namespace anymat::recurrent {

using T = ELEMENT;

struct At {
  int row, sequence, unit, index;
  Rows operand;

  T load(const Rows& rows, int line, int block) const { return *rows.at<T>(line, block, unit); }
  void store(const Rows& rows, int line, int block, T value) const { *rows.at<T>(line, block, unit) = value; }
  void add(const Rows& rows, int line, int block, T value) const { *rows.at<T>(line, block, unit) += value; }
  void publish(int block, T value) const { store(operand, index, block, value); }
  static T settled(T gradient) { return gradient; }
};

extern "C" __global__ void finish_stage(const StepArguments arguments) {
  wait_for_turn();
  const Sweep& sweep = arguments.sweep;
  const StagePart& part = arguments.part;
  const Int64 thread = Int64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (thread >= Int64{part.count} * sweep.units) return;
  const int rank = static_cast<int>(thread / sweep.units);
  const At at{sweep.order.row(rank, part.stage.step), sweep.order.sequence[rank],
              static_cast<int>(thread - Int64{rank} * sweep.units), rank, part.operand};
  with_phase<CELL>(part.stage.phase, [&]<int phase>() {
    using Work = WORK<CELL, phase, T>;
    T sums[4];
    for (int i = 0; i < Work::sum_count; ++i) sums[i] = rank < part.fed ? at.load(part.sums, rank, i) : T(0);
    do_work<CELL, Work>(sweep, at, sums);
  });
}

}  // namespace anymat::recurrent
