#pragma once

#include <array>
#include <initializer_list>
#include <mutex>
#include <variant>
#include <vector>

#include "anymat/matrix.h"
#include "matrix/work_shared.h"

namespace anymat {

using Work = std::variant<MapWork, ReduceWork, ProductWork, RandomWork, GatherWork>;

/// The calls that one device has accepted and not yet started, in order.
class Queue {
 public:
  static Queue& of(Device device);

  /// `touched` are the matrices that the work reads or writes; they are kept alive until it has been issued.
  void push(const Work& work, std::initializer_list<const Matrix*> touched);

  /// Issues all pending work, which on the CPU also finishes it. While the result lives no other
  /// thread can queue more, so a hand-made kernel or a copy may follow in order.
  std::unique_lock<std::mutex> drain();

 private:
  explicit Queue(Device device);
  void issue();

  Device device_;
  std::mutex mutex_;
  std::vector<Work> pending_;
  std::vector<Matrix> kept_;
};

inline View view_of(const Matrix& matrix) {
  return {matrix.address(), matrix.rows() == 1 ? 0 : matrix.row_stride(),
          matrix.cols() == 1 ? 0 : matrix.col_stride(), 0, matrix.dtype() == DType::float64};
}

}  // namespace anymat
