#pragma once

#include "anymat/export.h"
#include "anymat/matrix.h"

namespace anymat {

/// out = alpha * a * b + beta * out, or a new matrix. With beta 0 the old elements of `out` are ignored.
/// `out` may overlap a or b. Integers take whole alpha and beta.
ANYMAT_API Matrix matmul(const Matrix& a, const Matrix& b, const Matrix& out = {}, double alpha = 1,
                         double beta = 0);

/// Each element's neighbourhood weighted by `kernel`, which is centred, not flipped, and has odd sides.
/// Beyond its edges x is 0. The result has the shape of x.
ANYMAT_API Matrix correlate(const Matrix& x, const Matrix& kernel, const Matrix& out = {});

struct Eigenpairs {
  /// One row, rising.
  Matrix values;
  /// One per column.
  Matrix vectors;
};

/// Of a symmetric matrix, whose lower triangle is read. Like inv(), it is meant for small matrices:
/// it is computed on the CPU in float64, and returned in the type and on the device of its argument.
ANYMAT_API Eigenpairs eigh(const Matrix& symmetric);
ANYMAT_API Matrix inv(const Matrix& square);

}  // namespace anymat
