#include "nets/layers/crf_cpu.h"

#include "anymat/ops.h"
#include "matrix/checks.h"
#include "nets/kernels.h"
#include "nets/layers/crf.h"
#include "nets/layers/crf_shared.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/sizes.h"

namespace anymat::nets {

void run_on_cpu(Chains& chains) {
  const DType dtype = chains.emissions.dtype();
  const std::int64_t count = chains.sequences.size(), size = chains.emissions.cols(),
                     pitch = round_up(size, 16);
  const Matrix scores = Matrix::full(chains.emissions.rows(), pitch, forbidden, dtype);
  chains.slopes = scores.slice_cols(0, size);
  chains.slopes.assign(chains.emissions);
  const Matrix weights = Matrix::full(2 + 2 * size, pitch, forbidden, dtype);
  std::int64_t row = 0;
  for (const Matrix& part : {chains.start, chains.end, chains.transitions, chains.transitions.t()}) {
    maximum(part, forbidden, weights.slice_rows(row, row + part.rows()).slice_cols(0, size));
    row += part.rows();
  }
  if (!is_omitted(chains.losses)) chains.losses.assign(0);
  const Matrix arrivals = chains.wants_gradients ? Matrix::empty(scores.rows(), pitch, dtype) : Matrix();
  if (chains.wants_gradients) chains.counts = Matrix::full(count, (size + 2) * pitch, 0, dtype);

  with_element(dtype, [&]<class T>(T) {
    const PaddedChains<T> padded{.weights = elements_of<T>(weights),
                                 .offsets = chains.sequences.offsets().data(),
                                 .scores = elements_of<T>(scores),
                                 .tags = elements_of<int>(chains.tags),
                                 .losses = elements_of<T>(chains.losses),
                                 .arrivals = elements_of<T>(arrivals),
                                 .counts = elements_of<T>(chains.counts),
                                 .size = static_cast<int>(size),
                                 .pitch = static_cast<int>(pitch)};
    const auto run_one = [&](std::int64_t i) {
      cpu::dispatch([&]<cpu::Isa isa> { run_chain_simd<isa>(padded, i); });
    };
    const auto in_order = Queue::of(Device::cpu()).drain();
    cpu::parallel_for(count, run_one, 1 + scores.size() * size / 65536);
  });
}

}  // namespace anymat::nets
