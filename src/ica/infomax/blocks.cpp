#include "ica/infomax/blocks.h"

#include "anymat/indexing.h"
#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "ica/infomax/blocks_cuda.h"
#include "matrix/shuffle.h"

namespace anymat::ica {

void run_blocks_plain(const BlockRun& run, const InfomaxState& state) {
  const Matrix weights = state.weights(), bias = state.bias();
  const Matrix order = Matrix::empty(1, run.block * run.block_count, DType::int64, weights.device());
  fill_shuffled(order, run.samples.rows(), run.seed, run.stream, run.first_block * run.block);
  for (std::int64_t first = 0; first < order.size(); first += run.block) {
    const Matrix x = take_or_nan(run.samples, order.slice_cols(first, first + run.block), Axis::rows);
    const Matrix u = matmul(x, weights.t()), power = square(u);
    state.moments().slice_rows(0, 1) += sum(power, Axis::rows);
    state.moments().slice_rows(1, 2) += sum(square(power), Axis::rows);
    u += bias;
    const Matrix y = tanh(u * run.rule.slope), error = matmul((y * state.signs()).t(), u, {}, -1);
    matmul(weights, weights.t(), error, -run.rule.variance * static_cast<double>(run.block), 1);
    error.diagonal() += static_cast<double>(run.block);
    multiply_add(matmul(error, weights), run.rate, weights, weights);
    multiply_add(sum(y, Axis::rows), -run.rate * run.rule.bias_gain, bias, bias);
  }
}

void run_blocks(const BlockRun& run, const InfomaxState& state) {
  const Device device = state.all.device();
  if (state.all.dtype() == DType::float32 && device.is_cpu()) {
    return cpu::dispatch([&]<cpu::Isa isa> {
      run_blocks_simd<isa>(run, run.samples.host_data<float>(), state.all.host_data<float>(), state.size());
    });
  }
  if (state.all.dtype() == DType::float32 && !run.full_precision) {
    const auto plan = plan_blocks(cuda::Gpu::get(device.index()).info(), state.size(), run.block);
    if (plan && try_run_blocks_cuda(*plan, run, state)) return;
  }
  run_blocks_plain(run, state);
}

}  // namespace anymat::ica
