#include "anymat/interruptible.h"
#include "matrix/cuda/fused_plan.h"
#include "matrix/queue.h"
#include "nets/recurrent/pass.h"
#include "nets/recurrent/products.h"
#include "runtime/sizes.h"
#include "runtime/text.h"

namespace anymat::recurrent {
namespace {

void finish_on_cpu(const Pass& pass, const Sweep& sweep, const StagePart& part) {
  if (const Progress* progress = Interruptible::current()) progress->throw_if_cancelled();
  flush(Device::cpu());
  cpu::dispatch([&]<cpu::Isa isa> {
    finisher<isa>(pass.options.cell, pass.dtype(), pass.backward, part.stage.phase)(sweep, part);
  });
}

void finish_on_gpu(Device device, cuda::Kernel kernel, const Sweep& sweep, const StagePart& part) {
  constexpr unsigned threads = 128;
  const auto blocks = static_cast<unsigned>(divide_up(std::int64_t{part.count} * sweep.units, threads));
  const auto in_order = Queue::of(device).drain();
  cuda::Gpu::get(device.index())
      .launch(kernel, {.blocks = {blocks, 1, 1}, .threads = {threads, 1, 1}, .starts_early = true},
              StepArguments{sweep, part});
}

}  // namespace

cuda::KernelSource step_source(Cell cell, DType dtype, bool backward) {
  return {"nets/recurrent/steps.cu", "finish_stage",
          define_cell(cell) + define_work(backward) +
              format_text("#define ELEMENT {}\n", cuda::type_name(dtype))};
}

void run_steps(const Pass& pass) {
  const Device device = pass.device();
  const CellShape shape = shape_of(pass.options.cell);
  const Order order = pass.host_order();
  const std::int64_t units = pass.options.hidden_size;
  const Matrix of_units = Matrix::empty(order.alive[0], units, pass.dtype(), device);
  const Matrix of_gates = Matrix::empty(order.alive[0], shape.gates * units, pass.dtype(), device);
  const Matrix &operand = pass.backward ? of_gates : of_units, &sums = pass.backward ? of_units : of_gates;
  const cuda::Kernel kernel = device.is_cpu()
                                  ? cuda::Kernel{}
                                  : cuda::Gpu::get(device.index())
                                        .kernel(step_source(pass.options.cell, pass.dtype(), pass.backward));

  for (const Track& track : pass.tracks) {
    const Sweep sweep = pass.sweep_of(track);
    for (int index = 0; index < order.stage_count(); ++index) {
      const Stage stage = order.stage(index);
      const int fed = order.fed(index), phase = order.weights_for(stage);
      if (fed > 0) {
        const Matrix weights = track.weights.recurrent.slice_rows(shape.first_gate(phase) * units,
                                                                  shape.end_gate(phase) * units);
        const Matrix right = pass.backward ? weights : weights.t();
        multiply(operand.slice_rows(0, fed).slice_cols(0, right.rows()), right,
                 sums.slice_rows(0, fed).slice_cols(0, right.cols()), 0, pass.options.full_precision);
      }
      const StagePart part{.stage = stage,
                           .first_rank = 0,
                           .rank_step = 1,
                           .count = order.alive[stage.step],
                           .fed = fed,
                           .first_unit = 0,
                           .end_unit = sweep.units,
                           .sums = pass.rows_of(sums),
                           .operand = pass.rows_of(operand)};
      device.is_cpu() ? finish_on_cpu(pass, sweep, part) : finish_on_gpu(device, kernel, sweep, part);
    }
  }
}

}  // namespace anymat::recurrent
