#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "matrix/group.h"
#include "runtime/cuda/gpu.h"

namespace anymat::cuda {

/// The kernels of groups on one GPU. A compilation costs as much as thousands of calls, so a group gets a
/// kernel only where that adds none, or once its calls have lost enough time on their own.
class FusedKernels {
 public:
  explicit FusedKernels(Gpu& gpu) : gpu_(gpu) {}

  /// Nothing if its calls should run one by one. A single call always has a kernel.
  std::optional<Kernel> find(const Fused& work);

 private:
  struct Entry {
    Kernel kernel;
    /// Of a group, by running one by one.
    double seconds_lost = 0;
    /// Of a single call: the groups that were compiled for lack of its kernel.
    int times_lacked = 0;
  };

  Entry& entry_of(const Fused& work);
  bool deserves_kernel(const Fused& work, Entry& entry);
  bool lacks_a_part(const Fused& work);

  Gpu& gpu_;
  /// By structure.
  std::unordered_map<std::string, Entry> entries_;
  std::string key_;
};

/// Calls `use` with each of the group's calls, in order.
template <class Use>
void for_each_call(const Fused& work, const Use& use) {
  for (const Step& step : work.steps) {
    Call call{.action = {.kind = Kind::map, .type = step.type, .op = step.op},
              .rows = work.rows,
              .cols = work.cols,
              .views = {work.views[step.out]}};
    for (int i = 0; i < info_of(step.op).operands; ++i) call.views[i + 1] = work.views[step.in[i]];
    use(call);
  }
  if (work.reduction != nullptr) use(*work.reduction);
}

inline std::int64_t count_calls(const Fused& work) {
  return std::ssize(work.steps) + (work.reduction != nullptr ? 1 : 0);
}

}  // namespace anymat::cuda
