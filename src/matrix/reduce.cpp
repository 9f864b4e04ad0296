#include <algorithm>

#include "anymat/ops.h"
#include "matrix/checks.h"
#include "matrix/queue.h"
#include "runtime/fail.h"

namespace anymat {
namespace {

void reduce_rows(Reduction reduction, const Matrix& x, const Matrix& column, double scale) {
  if (column.size() == 0) return;
  const Matrix source = may_overlap(x, column) ? x.copy() : x;
  Queue::of(x.device())
      .push(ReduceWork{reduction, x.rows(), x.cols(), scale, view_of(column), view_of(source)},
            {&column, &source});
}

Matrix reduce(std::string_view call, Reduction reduction, const Matrix& x, Axis axis, const Matrix& out,
              bool average = false) {
  const std::int64_t count = axis == Axis::all ? x.size() : axis == Axis::rows ? x.rows() : x.cols();
  if (count == 0 && reduction != Reduction::sum) {
    fail<InvalidArgument>("{}: there are no elements to choose from in {}", call, x.describe());
  }
  const double scale = average ? 1 / static_cast<double>(count) : 1;
  Matrix result = result_for(call, out, axis == Axis::cols ? x.rows() : 1, axis == Axis::rows ? x.cols() : 1,
                             x.dtype(), x.device());
  if (axis == Axis::cols) {
    reduce_rows(reduction, x, result, scale);
  } else if (axis == Axis::rows) {
    reduce_rows(reduction, x.t(), result.t(), scale);
  } else {
    const Matrix wide = x.rows() > x.cols() ? x.t() : x;
    const Matrix partial = Matrix::empty(wide.rows(), 1, DType::float64, x.device());
    reduce_rows(reduction, wide, partial, 1);
    reduce_rows(reduction, partial.t(), result, scale);
  }
  return result;
}

}  // namespace

Matrix sum(const Matrix& x, Axis axis, const Matrix& out) {
  return reduce("sum", Reduction::sum, x, axis, out);
}
Matrix max(const Matrix& x, Axis axis, const Matrix& out) {
  return reduce("max", Reduction::max, x, axis, out);
}
Matrix min(const Matrix& x, Axis axis, const Matrix& out) {
  return reduce("min", Reduction::min, x, axis, out);
}

Matrix mean(const Matrix& x, Axis axis, const Matrix& out) {
  return reduce("mean", Reduction::sum, x, axis, out, true);
}

}  // namespace anymat
