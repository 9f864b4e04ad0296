#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "anymat/matrix.h"
#include "matrix/backend.h"

namespace anymat {

/// Takes one device's calls, in order. Large maps wait in a group, to be fused with those that follow.
class Queue {
 public:
  static Queue& of(Device device);

  /// The call is checked and not empty; what it reads is the same as, or clear of, what it writes.
  void push(const Call& call, const Touched& touched);

  /// Issues all pending work, which on the CPU also finishes it. While the result lives no other
  /// thread can queue more, so a hand-made kernel or a copy may follow in order.
  std::unique_lock<std::mutex> drain();

  bool is_busy();

 private:
  explicit Queue(Device device);
  bool group_holds(const Matrix& matrix) const;
  void issue();
  /// Runs work whose calls have already returned. If that fails, matrices hold wrong values: so all later
  /// calls fail.
  template <class Work>
  void run_accepted(const Work& work);

  std::mutex mutex_;
  std::unique_ptr<Backend> backend_;
  std::string lost_;
  Group group_;
  /// The group's buffers, each once: so one that has no other owner will never be read again.
  std::vector<std::shared_ptr<Buffer>> held_;
};

inline View view_of(const Matrix& matrix) {
  return {matrix.address(), matrix.rows() == 1 ? 0 : matrix.row_stride(),
          matrix.cols() == 1 ? 0 : matrix.col_stride(), 0, matrix.dtype()};
}

}  // namespace anymat
