#include <algorithm>
#include <cmath>

#include "anymat/interruptible.h"
#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "matrix/checks.h"
#include "matrix/queue.h"
#include "runtime/fail.h"

namespace anymat {
namespace {

/// As BLAS needs it: one stride is 1, and the other spans at least a whole line. Else no address.
View blas_view(const Matrix& x) {
  const auto by_lines = [&](std::int64_t lines, std::int64_t length, std::int64_t line_stride,
                            std::int64_t step) {
    const bool fits = (length == 1 || step == 1) && (lines == 1 || line_stride >= length);
    return View{fits ? x.address() : nullptr, lines == 1 ? length : line_stride, 1, 0, x.dtype()};
  };
  const View by_rows = by_lines(x.rows(), x.cols(), x.row_stride(), x.col_stride());
  return by_rows.address != nullptr
             ? by_rows
             : by_lines(x.cols(), x.rows(), x.col_stride(), x.row_stride()).transposed();
}

void multiply_into(const Matrix& out, const Matrix& a, const Matrix& b, DType type, double alpha,
                   double beta) {
  Call call{.action = {.kind = Kind::product, .type = type},
            .rows = a.rows(),
            .cols = b.cols(),
            .depth = a.cols(),
            .alpha = alpha,
            .beta = beta,
            .views = {blas_view(out), blas_view(a), blas_view(b)}};
  const auto usable = [&](const Matrix& x, const View& view) {
    return view.address != nullptr && x.dtype() == type;
  };
  if (!usable(out, call.out())) {
    const Matrix direct =
        beta == 0 ? Matrix::empty(out.rows(), out.cols(), type, out.device()) : out.astype(type);
    multiply_into(direct, a, b, type, alpha, beta);
    return out.assign(direct);
  }
  if (!usable(a, call.a()) || may_overlap(a, out))
    return multiply_into(out, a.astype(type), b, type, alpha, beta);
  if (!usable(b, call.b()) || may_overlap(b, out))
    return multiply_into(out, a, b.astype(type), type, alpha, beta);
  Touched touched{&out, &a, &b};
  if (call.out().col_stride != 1) {
    call.transpose();
    std::swap(call.views[1], call.views[2]);
    std::swap(touched[1], touched[2]);
  }
  Queue::of(out.device()).push(call, touched);
}

}  // namespace

Matrix matmul(const Matrix& a, const Matrix& b, const Matrix& out, double alpha, double beta) {
  if (a.cols() != b.rows()) {
    fail<InvalidArgument>("matmul: the inner sizes of {} and {} differ", a.describe(), b.describe());
  }
  require_same_device("matmul", a, b);
  const DType dtype = promote(a.dtype(), b.dtype());
  Matrix result = result_for("matmul", out, a.rows(), b.cols(), dtype, a.device());
  if (is_float(dtype) && !is_float(result.dtype())) {
    fail<WrongType>("matmul: a {} result cannot go into {}; convert it with astype", name_of(dtype),
                    out.describe());
  }
  if (is_omitted(out)) beta = 0;
  if (!is_float(dtype) && (alpha != std::trunc(alpha) || beta != std::trunc(beta))) {
    fail<WrongType>("matmul: integers take whole alpha and beta, not {} and {}", alpha, beta);
  }
  if (result.size() == 0) return result;
  if (a.cols() == 0) {
    beta == 0 ? result.assign(0) : result.assign(result * beta);
  } else {
    // What is added to is not narrowed on the way.
    const DType type = beta == 0 ? dtype : promote(dtype, result.dtype());
    multiply_into(result, a, b, type == DType::boolean ? DType::int32 : type, alpha, beta);
  }
  return result;
}

// One multiply-add a tap, on shifted views of a padded copy: the queue fuses them.
Matrix correlate(const Matrix& x, const Matrix& kernel, const Matrix& out) {
  if (kernel.rows() % 2 == 0 || kernel.cols() % 2 == 0) {
    fail<InvalidArgument>("correlate: the kernel's sides must be odd, but it is {}", kernel.describe());
  }
  require_same_device("correlate", x, kernel);
  const DType dtype = promote(x.dtype(), kernel.dtype());
  Matrix result = is_omitted(out) ? empty_like(x, x.rows(), x.cols(), dtype)
                                  : result_for("correlate", out, x.rows(), x.cols(), dtype, x.device());
  const Matrix padded = empty_like(result, x.rows() + kernel.rows() - 1, x.cols() + kernel.cols() - 1, dtype);
  const auto shifted = [&](std::int64_t row, std::int64_t col) {
    return padded.slice_rows(row, row + x.rows()).slice_cols(col, col + x.cols());
  };
  const Matrix taps = clear_of(result, kernel);
  const Progress* progress = Interruptible::current();
  padded.assign(0);
  shifted(kernel.rows() / 2, kernel.cols() / 2).assign(x);
  for (std::int64_t row = 0; row < kernel.rows(); ++row) {
    for (std::int64_t col = 0; col < kernel.cols(); ++col) {
      if (progress != nullptr) progress->throw_if_cancelled();
      const Matrix tap = taps.slice_rows(row, row + 1).slice_cols(col, col + 1);
      row + col == 0 ? multiply(shifted(row, col), tap, result)
                     : multiply_add(shifted(row, col), tap, result, result);
    }
  }
  return result;
}

}  // namespace anymat
