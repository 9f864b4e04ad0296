#pragma once

#include <memory>
#include <vector>

#include "matrix/backend.h"
#include "matrix/cuda/list_shared.h"
#include "runtime/cuda/gpu.h"

namespace anymat::cuda {

KernelSource list_source(DType type, bool with_rare_calls);

/// Collects small calls for one launch of list.cu.
class ListBuilder {
 public:
  /// Row r of a call touches only bytes whose distance from `address`, modulo `period` unless that is 0,
  /// is from r * stride to before the next row's. With no address, that is not so.
  struct Ownership {
    const void* address = nullptr;
    std::int64_t stride = 0, period = 0;

    bool operator==(const Ownership&) const = default;
  };

  static bool is_small(const Call& call);
  /// Whether a call may be listed at all. For a reduction or product the shape alone decides.
  static bool suits(const Call& call);

  /// False, with nothing changed, if the list should be launched first. An empty one takes any call that
  /// suits.
  bool add(Call call, Touched touched);

  bool empty() const { return list_.count == 0; }
  DType type() const { return type_; }
  bool has_rare_calls() const { return has_rare_calls_; }
  const CallList& list() const { return list_; }
  LaunchShape shape() const;
  void clear();

 private:
  /// How the list touches a buffer, which this keeps alive.
  struct Use {
    std::shared_ptr<Buffer> buffer;
    /// What all its uses have in common.
    Ownership ownership;
    bool written;
  };

  bool note_uses(const Call& call, const Touched& touched);

  CallList list_{};
  DType type_{};
  bool has_rare_calls_ = false;
  /// Each call has the first one's rows, and no row depends on another: so blocks can share the rows out.
  bool by_rows_ = true;
  std::int64_t most_cols_ = 0, most_elements_ = 0;
  std::vector<Use> uses_;
};

}  // namespace anymat::cuda
