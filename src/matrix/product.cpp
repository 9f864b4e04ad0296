#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "matrix/checks.h"
#include "matrix/queue.h"
#include "runtime/fail.h"

namespace anymat {
namespace {

bool is_row_major(const Matrix& x) { return x.col_stride() == 1 || x.cols() == 1; }

/// As BLAS needs it: one stride is 1, and the other spans at least a whole line.
View blas_view(const Matrix& x) {
  const bool by_rows = is_row_major(x);
  const Matrix lines = by_rows ? x : x.t();
  const View view{x.address(), lines.rows() == 1 ? lines.cols() : lines.row_stride(), 1, 0,
                  x.dtype() == DType::float64};
  return by_rows ? view : view.transposed();
}

Matrix usable(const Matrix& x, DType dtype, const Matrix& result) {
  const bool fits = x.dtype() == dtype && (is_row_major(x) || is_row_major(x.t())) && !may_overlap(x, result);
  return fits ? x : x.astype(dtype);
}

}  // namespace

Matrix matmul(const Matrix& a, const Matrix& b, const Matrix& out, double alpha, double beta) {
  if (a.cols() != b.rows()) {
    fail<InvalidArgument>("matmul: the inner sizes of {} and {} differ", a.describe(), b.describe());
  }
  require_same_device("matmul", a, b);
  const DType dtype = a.dtype() == b.dtype() ? a.dtype() : DType::float64;
  Matrix result = result_for("matmul", out, a.rows(), b.cols(), dtype, a.device());
  if (is_omitted(out)) beta = 0;

  if (result.size() == 0) return result;
  if (a.cols() == 0) return beta == 0 ? apply(Op::positive, {0}, result) : multiply(result, beta, result);
  if (!is_row_major(result) && is_row_major(result.t()))
    return matmul(b.t(), a.t(), result.t(), alpha, beta).t();
  if (!is_row_major(result) || result.dtype() != dtype) {
    return positive(matmul(a, b, result.astype(dtype), alpha, beta), result);
  }
  const Matrix left = usable(a, dtype, result), right = usable(b, dtype, result);
  const ProductWork work{a.rows(), b.cols(),          a.cols(),        alpha,
                         beta,     blas_view(result), blas_view(left), blas_view(right)};
  Queue::of(a.device()).push(work, {&result, &left, &right});
  return result;
}

}  // namespace anymat
