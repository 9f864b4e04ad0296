#include <algorithm>

#include "matrix/checks.h"
#include "nets/kernels.h"
#include "nets/layers/crf.h"
#include "nets/layers/crf_shared.h"
#include "runtime/cuda/watchdog.h"
#include "runtime/text.h"

namespace anymat::nets {
namespace {

/// How long a sequence may be to be worked on in shared memory. A long one must not keep others off the card.
std::int64_t most_staged(const cuda::GpuInfo& gpu, const Sequences& sequences, std::int64_t token_bytes) {
  constexpr std::int64_t kernels_own = 1024, crowded = 48 << 10;
  const std::int64_t room =
      (sequences.size() <= gpu.multiprocessors ? gpu.shared_bytes : crowded) - kernels_own;
  std::int64_t most = 0;
  for (std::int64_t i = 0; i < sequences.size(); ++i) {
    const std::int64_t length = sequences.offsets()[i + 1] - sequences.offsets()[i];
    if (length * token_bytes <= room) most = std::max(most, length);
  }
  return most;
}

template <class T>
void run_as(Chains& chains) {
  const Matrix emissions = contiguous(chains.emissions), start = contiguous(chains.start),
               end = contiguous(chains.end), transitions = contiguous(chains.transitions);
  const Device device = emissions.device();
  const cuda::GpuInfo& gpu = cuda::Gpu::get(device.index()).info();
  const std::int64_t count = chains.sequences.size(), tags = emissions.cols();
  const ChainPlan plan{static_cast<int>(tags)};
  const Matrix turned = plan.is_resident() ? Matrix() : transitions.t().copy();
  const Matrix offsets = chains.sequences.offsets_on(device);
  const Matrix arrivals = Matrix::empty(emissions.rows(), tags, dtype_of<T>, device);
  chains.slopes = Matrix::empty(emissions.rows(), tags, dtype_of<T>, device);
  if (chains.wants_gradients) chains.counts = Matrix::empty(count, (tags + 2) * tags, dtype_of<T>, device);
  if (count == 0) return;

  const std::int64_t token_bytes = 2 * tags * size_of(dtype_of<T>);
  ChainArguments<T> arguments{
      .emissions = elements_of<T>(emissions),
      .start = elements_of<T>(start),
      .end = elements_of<T>(end),
      .transitions = elements_of<T>(transitions),
      .turned = elements_of<T>(turned),
      .offsets = elements_of<Int64>(offsets),
      .tags = elements_of<int>(chains.tags),
      .losses = elements_of<T>(chains.losses),
      .scores = elements_of<T>(chains.slopes),
      .arrivals = elements_of<T>(arrivals),
      .counts = elements_of<T>(chains.counts),
      .first_sequence = 0,
      .most_staged = static_cast<int>(most_staged(gpu, chains.sequences, token_bytes))};
  const double operation =
      sizeof(T) == 4 ? cuda::slow_card::float32_operation : cuda::slow_card::float64_operation;
  const double pairs_each = static_cast<double>(emissions.size() * tags) / static_cast<double>(count);
  const std::int64_t most = cuda::items_per_launch(gpu, count, 100 * operation * pairs_each);
  for (; arguments.first_sequence < count; arguments.first_sequence += most) {
    launch(device, chain_source(is_omitted(chains.losses), dtype_of<T>, tags),
           {.blocks = {static_cast<unsigned>(std::min(most, count - arguments.first_sequence)), 1, 1},
            .threads = {static_cast<unsigned>(plan.threads()), 1, 1},
            .shared_bytes = arguments.most_staged * token_bytes},
           arguments);
  }
}

}  // namespace

cuda::KernelSource chain_source(bool decodes, DType dtype, std::int64_t tags) {
  cuda::KernelSource source = kernel_source("layers/crf", decodes ? "chain_tags" : "chain_losses", dtype);
  source.prelude += format_text("#define TAGS {}\n", tags);
  return source;
}

void run_on_gpu(Chains& chains) {
  with_element(chains.emissions.dtype(), [&]<class T>(T) { run_as<T>(chains); });
}

}  // namespace anymat::nets
