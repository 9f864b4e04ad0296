#include "nets/recurrent/persistent.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "anymat/ops.h"
#include "matrix/queue.h"
#include "nets/recurrent/hopper/plan.h"
#include "nets/recurrent/products.h"
#include "runtime/memory.h"

namespace anymat::recurrent {
namespace {

/// With all bits set.
Matrix empty_exchange(const Pass& pass, const Track& track) {
  const std::int64_t cols = shape_of(pass.options.cell).phases * narrow_block(pass.options.hidden_size) / 2;
  Matrix exchange = pass.backward ? track.slots
                                  : Matrix::empty(pass.schedule.tokens + pass.schedule.sequences, cols,
                                                  DType::int32, pass.device());
  exchange.assign(-1);
  return exchange;
}

/// Any kernel can stand in for the sweep, which is not known yet.
std::int64_t room_for_clusters(cuda::Gpu& gpu, int size) {
  static auto& mutex = *new std::mutex;
  static auto& known = *new std::map<std::pair<cuda::Gpu*, int>, std::int64_t>;
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find({&gpu, size}); found != known.end()) return found->second;
  const auto blocks = static_cast<unsigned>(size);
  return known[{&gpu, size}] = gpu.resident_blocks(
             gpu.kernel(narrow_source()),
             {.blocks = {blocks, 1, 1}, .shared_bytes = gpu.info().shared_bytes, .cluster = blocks});
}

std::optional<HopperPlan> hopper_plan(const Pass& pass, bool backward) {
  cuda::Gpu& gpu = cuda::Gpu::get(pass.device().index());
  return plan_for_hopper(
      gpu.info(), [&](int size) { return room_for_clusters(gpu, size); }, pass.options,
      pass.schedule.sequences, backward);
}

bool is_aligned(const Sweep& sweep) {
  const auto is_so = [](const Rows& rows) {
    return (reinterpret_cast<std::uintptr_t>(rows.data) / 4 |
            static_cast<unsigned>(rows.pitch | rows.block)) %
               4 ==
           0;
  };
  return std::ranges::all_of(
      std::initializer_list<Rows>{sweep.input_bias, sweep.recurrent_bias, sweep.peepholes, sweep.hidden,
                                  sweep.cell, sweep.totals, sweep.inputs, sweep.output, sweep.cells},
      [&](const Rows& rows) { return rows.data == nullptr || is_so(rows); });
}

void run_on_hopper(const Pass& pass, const HopperPlan& plan) {
  cuda::Gpu& gpu = cuda::Gpu::get(pass.device().index());
  const Matrix exchange = Matrix::empty(std::int64_t{plan.directions} * plan.groups * plan.slices,
                                        plan.tiling.exchange_bytes() / 4, DType::int32, pass.device());
  for (std::size_t first = 0; first < pass.tracks.size(); first += plan.directions) {
    if (plan.tiling.is_relayed()) exchange.assign(0);
    HopperArguments arguments{.sweeps = {},
                              .weights = {},
                              .exchange = exchange.address(),
                              .slices = plan.slices,
                              .reciprocal = (1U << 31) / plan.groups + 1};
    for (int i = 0; i < plan.directions; ++i) {
      arguments.sweeps[i] = pass.sweep_of(pass.tracks[first + i]);
      arguments.weights[i] = pass.rows_of(pass.tracks[first + i].weights.recurrent);
    }
    const cuda::Kernel sweep = gpu.kernel(plan.source(std::ranges::all_of(arguments.sweeps, is_aligned)));
    const auto in_order = Queue::of(pass.device()).drain();
    gpu.launch(sweep, plan.shape(), arguments);
  }
}

}  // namespace

bool can_persist(const Pass& pass, bool keep) {
  if (pass.options.full_precision || pass.options.per_step || pass.schedule.tokens == 0 ||
      !has_tensor_cores(pass.device(), pass.dtype())) {
    return false;
  }
  cuda::Gpu& gpu = cuda::Gpu::get(pass.device().index());
  const auto fits = [&](bool backward) {
    if (hopper_plan(pass, backward)) return true;
    const auto plan = plan_persistent(gpu.info(), pass.options, pass.schedule.sequences, backward);
    if (!plan) return false;
    const cuda::LaunchShape shape = plan->shape();
    return gpu.resident_blocks(gpu.kernel(plan->source("sweep")), shape) >=
           shape.blocks[0] * shape.blocks[1] * shape.blocks[2];
  };
  return fits(false) && (!keep || fits(true));
}

bool exchanges_through_slots(const Pass& pass) { return !hopper_plan(pass, true); }

void run_persistent(const Pass& pass) {
  if (const auto plan = hopper_plan(pass, pass.backward)) return run_on_hopper(pass, *plan);
  const Device device = pass.device();
  cuda::Gpu& gpu = cuda::Gpu::get(device.index());
  const PersistentPlan plan =
      plan_persistent(gpu.info(), pass.options, pass.schedule.sequences, pass.backward).value();
  const cuda::Kernel pack = gpu.kernel(plan.source("pack_fragments")),
                     sweep = gpu.kernel(plan.source("sweep"));
  const cuda::LaunchShape shape = plan.shape();
  const auto fragments = static_cast<unsigned>(plan.tiling.fragments());
  const std::int64_t track_bytes = std::int64_t{Tiling::fragment_bytes} * fragments * shape.blocks[0];
  const Buffer packed(device, plan.directions * track_bytes);
  const int stages = pass.host_order().stage_count();

  for (std::size_t first = 0; first < pass.tracks.size(); first += plan.directions) {
    PersistentArguments arguments{};
    arguments.tokens = static_cast<int>(pass.schedule.tokens);
    Matrix exchanges[2];
    for (int i = 0; i < plan.directions; ++i) {
      const Track& track = pass.tracks[first + i];
      exchanges[i] = empty_exchange(pass, track);
      arguments.tracks[i] = {pass.sweep_of(track), pass.rows_of(track.weights.recurrent),
                             packed.data() + i * track_bytes, pass.rows_of(exchanges[i])};
    }
    const auto in_order = Queue::of(device).drain();
    gpu.launch(pack, {.blocks = {shape.blocks[0], fragments, shape.blocks[2]}, .threads = shape.threads},
               arguments);
    for (; arguments.first_stage < stages; arguments.first_stage = arguments.end_stage) {
      arguments.end_stage = std::min(stages, arguments.first_stage + plan.stages_per_launch);
      gpu.launch(sweep, shape, arguments);
    }
  }
}

}  // namespace anymat::recurrent
