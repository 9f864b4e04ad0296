#pragma once

#include <cstdint>
#include <string>

#include "anymat/matrix.h"

namespace anymat::python {

/// What Python knows as anymat.Matrix: a matrix with NumPy's number of dimensions. With 1 it is one row, and
/// with 0 it is 1 x 1, so the engine's broadcasting is NumPy's.
struct Array {
  Matrix matrix;
  int ndim = 2;

  /// The length of a dimension, 0 <= axis < ndim.
  std::int64_t length(int axis) const { return axis + 1 < ndim ? matrix.rows() : matrix.cols(); }
  std::int64_t stride(int axis) const { return axis + 1 < ndim ? matrix.row_stride() : matrix.col_stride(); }

  /// As Python prints the tuple.
  std::string shape_text() const {
    if (ndim == 0) return "()";
    return "(" + std::to_string(length(0)) + (ndim == 1 ? "," : ", " + std::to_string(length(1))) + ")";
  }
};

/// Throws unless a matrix can have that many dimensions.
inline int checked_ndim(std::int64_t ndim) {
  if (ndim > 2) {
    throw InvalidArgument("a matrix has at most 2 dimensions, not " + std::to_string(ndim) +
                          "; reshape the data, or work on one slice at a time");
  }
  return static_cast<int>(ndim);
}

}  // namespace anymat::python
