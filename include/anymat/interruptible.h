#pragma once

#include "anymat/export.h"
#include "anymat/progress.h"

namespace anymat {

/// While it lives, cancelling `progress` makes this thread's long products on the CPU, its correlations
/// and its waits for a GPU throw Cancelled. The result of that product or correlation is then undefined; all
/// other calls still take effect.
class ANYMAT_API Interruptible {
 public:
  explicit Interruptible(const Progress& progress);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  /// The innermost one's progress on this thread, or null.
  static const Progress* current();

 private:
  const Progress* outer_;
};

}  // namespace anymat
