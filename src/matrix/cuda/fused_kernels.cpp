#include "matrix/cuda/fused_kernels.h"

#include "matrix/cuda/fused_plan.h"
#include "runtime/settings.h"

namespace anymat::cuda {
namespace {

/// A fraction of what compiling takes, as the disk cache keeps the kernel for all later runs.
constexpr double seconds_worth_compiling = 0.05;
/// After so many groups, a call is common enough to be compiled alone: or a program that never repeats itself
/// would never stop compiling.
constexpr int most_times_lacked = 8;

/// Each further call takes a launch, and a trip through memory for its operand.
double seconds_saved_by_fusing(const GpuInfo& gpu, const Fused& work) {
  constexpr double launch_seconds = 3e-6, bytes_per_multiprocessor = 20e9;
  const auto bytes = static_cast<double>(2 * work.rows * work.cols * size_of(work.steps.front().type));
  return static_cast<double>(count_calls(work) - 1) *
         (launch_seconds + bytes / (bytes_per_multiprocessor * gpu.multiprocessors));
}

}  // namespace

std::optional<Kernel> FusedKernels::find(const Fused& work) {
  Entry& entry = entry_of(work);
  if (entry.kernel.function == nullptr) {
    if (count_calls(work) > 1 && !deserves_kernel(work, entry)) return {};
    entry.kernel = gpu_.kernel(source_of(work));
  }
  return entry.kernel;
}

FusedKernels::Entry& FusedKernels::entry_of(const Fused& work) {
  describe_structure(work, key_);
  return entries_[key_];
}

bool FusedKernels::deserves_kernel(const Fused& work, Entry& entry) {
  const bool is_new = entry.seconds_lost == 0;
  entry.seconds_lost += seconds_saved_by_fusing(gpu_.info(), work);
  if (entry.seconds_lost >= seconds_worth_compiling) return true;
  return is_new &&
         (setting("ANYMAT_FUSION") == "always" || gpu_.is_compiled(source_of(work)) || lacks_a_part(work));
}

bool FusedKernels::lacks_a_part(const Fused& work) {
  bool lacks = false;
  for_each_call(work, [&](const Call& call) {
    Step step{};
    const Fused part = Fused::of(call, step);
    Entry& entry = entry_of(part);
    if (entry.kernel.function != nullptr || gpu_.is_compiled(source_of(part))) return;
    if (++entry.times_lacked <= most_times_lacked) lacks = true;
  });
  return lacks;
}

}  // namespace anymat::cuda
