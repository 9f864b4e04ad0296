#pragma once

#include <cstdint>

#include "anymat/sparse.h"

namespace anymat::sparse {

/// Row-major finite floats whose rows sparse ones name. A GPU spends its time on fetching those, so a learner
/// that can bear an error of 0.4% in each element has them rounded to bfloat16. Sums stay float32.
class Table {
 public:
  /// Whether the device can round, and so many nonzeros make it worth while.
  static bool gains_by_rounding(Device device, DType dtype, double nonzeros, std::int64_t cols);

  Table() = default;
  /// It shares x, unless it rounds.
  Table(const Matrix& x, bool rounds = false);  // NOLINT(google-explicit-constructor)

  std::int64_t rows() const { return stored_.rows(); }
  std::int64_t cols() const { return cols_; }
  bool is_rounded() const { return stored_.dtype() == DType::int32; }
  /// If it is rounded, pairs as in bfloat16_shared.h.
  const Matrix& stored() const { return stored_; }

  /// Its transpose times itself.
  Matrix gram() const;

 private:
  Matrix stored_;
  std::int64_t cols_ = 0;
};

/// As the public matmul(). `out` is contiguous, and clear of the table.
Matrix multiply(const SparseMatrix& a, const Table& b, const Matrix& out = {}, double alpha = 1,
                double beta = 0);

}  // namespace anymat::sparse
