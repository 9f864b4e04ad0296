// Calls that reduce columns or rows to a vector, or the whole matrix to a number.

#include "anymat/reductions.h"

#include <limits>

#include "anymat/ops.h"
#include "cudamat/parts.h"
#include "long_work.h"

namespace anymat::python::cudamat {
namespace {

Axis axis_of(const Call& call, int place) {
  const std::int64_t axis = call.integer(place);
  if (axis != 0 && axis != 1) {
    throw Failure{Code::unsupported,
                  "axis must be 0, for each column, or 1, for each row, not " + std::to_string(axis)};
  }
  return axis == 0 ? Axis::cols : Axis::rows;
}

/// Has `reduce(axis, out)` write the reduction of `x` to the target, or to a new matrix.
template <class Reduce>
nb::object reduce_to(const Call& call, const Matrix& x, int axis_place, int target_place, Reduce reduce) {
  const Axis axis = axis_of(call, axis_place);
  const Shape shape = axis == Axis::cols ? Shape{1, x.rows()} : Shape{x.cols(), 1};
  nb::object target = call.target_or_new(target_place, shape, x.device());
  const Matrix out = as_object(target)->oriented();
  call.check_shape(target_place, shape_of(out), shape);
  guarded(x.device(), x.size(), [&] { reduce(axis, out); });
  return target;
}

nb::object sums(const Call& call) {
  const Matrix x = call.matrix(0).oriented();
  const double mult = call.real_or(3, 1);
  return reduce_to(call, x, 1, 2, [&](Axis axis, const Matrix& out) { sum(x, axis, out, mult); });
}

nb::object add_sums(const Call& call) {
  const Matrix x = call.matrix(1).oriented();
  const double mult = call.real_or(3, 1), beta = call.real_or(4, 1);
  return reduce_to(call, x, 2, 0, [&](Axis axis, const Matrix& out) { sum(x, axis, out, mult, beta); });
}

nb::object means(const Call& call) {
  const Matrix x = call.matrix(0).oriented();
  return reduce_to(call, x, 1, 2, [&](Axis axis, const Matrix& out) { mean(x, axis, out); });
}

constexpr double infinity = std::numeric_limits<double>::infinity();

// The engine's extremes follow NumPy's, which a NaN wins. cudamat's skip it.
Matrix largest(const Matrix& x, Axis axis, const Matrix& out) { return max(fmax(x, -infinity), axis, out); }
Matrix smallest(const Matrix& x, Axis axis, const Matrix& out) { return min(fmin(x, infinity), axis, out); }

using Reduction = Matrix (*)(const Matrix&, Axis, const Matrix&);

template <Reduction extreme>
Matrix first_place_of(const Matrix& x, Axis axis, const Matrix& out) {
  return argmax(equal(x, extreme(x, axis, {})), axis, out);
}

template <Reduction reduction>
nb::object extremes(const Call& call) {
  const Matrix x = call.matrix(0).unflagged();
  if ((axis_of(call, 1) == Axis::cols ? x.cols() : x.rows()) == 0)
    throw Failure{Code::generic, "there are no elements to choose from in " + shape_of(x).text()};
  return reduce_to(call, x, 1, 2, [&](Axis axis, const Matrix& out) { reduction(x, axis, out); });
}

/// What `reduce(out)` writes to one float64, which does not overflow where a float32 would.
template <class Reduce>
double scalar_from(const Matrix& x, Reduce reduce) {
  return guarded(x.device(), cost_of_transfer(x),
                 [&] { return reduce(Matrix::empty(1, 1, DType::float64, x.device())).item(); });
}

double whole_norm(const Matrix& x, double order) {
  return scalar_from(x, [&](const Matrix& out) { return norm(x, Axis::all, out, order); });
}

nb::object manhattan_norm(const Call& call) { return nb::float_(whole_norm(call.matrix(0).stored(), 1)); }

nb::object euclid_norm(const Call& call) {
  const Matrix x = call.matrix(0).stored();
  const double length = whole_norm(x, 2);
  // Otherwise squares may have left float32's range. Widening always would reserve several times x's memory.
  if (length > 1e-10 && length < infinity) return nb::float_(length);
  return nb::float_(
      scalar_from(x, [&](const Matrix& out) { return norm(x.astype(out.dtype()), Axis::all, out); }));
}

nb::object allfinite(const Call& call) {
  const Matrix x = call.matrix(0).stored();
  return nb::bool_(scalar_from(x, [&](const Matrix& out) { return all(isfinite(x), Axis::all, out); }) != 0);
}

nb::object vdot(const Call& call) {
  const Matrix a = call.matrix(0).stored(), b = call.like_first(1);
  return nb::float_(scalar_from(a, [&](const Matrix& out) { return sum(a * b, Axis::all, out); }));
}

}  // namespace

void bind_reductions(const Binder& bind) {
  constexpr const char* sum_doc = "mult times the sum of each column (axis 0) or row (axis 1).";
  constexpr const char* mean_doc = "The mean of each column (axis 0) or row (axis 1).";
  constexpr const char* by_axis = "axis, target=None";
  bind.function<sums>("sum", "mat, axis, target=None, mult=1.0", sum_doc);
  bind.function<means>("mean", "mat, axis, target=None", mean_doc);
  bind.function<vdot>("vdot", "m1, m2", "The sum of m1 * m2 over all elements.");

  bind.method<sums>("sum", "axis, target=None, mult=1.0", sum_doc);
  bind.method<means>("mean", by_axis, mean_doc);
  bind.method<add_sums>("add_sums", "mat, axis, mult=1.0, beta=1.0",
                        "self = beta * self + mult * the sums of mat.");
  bind.method<extremes<smallest>>("min", by_axis, "The least of each column or row, skipping NaN.");
  bind.method<extremes<largest>>("max", by_axis, "The greatest of each column or row, skipping NaN.");
  bind.method<extremes<first_place_of<smallest>>>("argmin", by_axis, "The first place of each min().");
  bind.method<extremes<first_place_of<largest>>>("argmax", by_axis, "The first place of each max().");
  bind.method<euclid_norm>("euclid_norm", "", "The root of the sum of all elements' squares.");
  bind.method<manhattan_norm>("manhattan_norm", "", "The sum of all elements' absolute values.");
  bind.method<allfinite>("allfinite", "", "Whether no element is infinite or NaN.");
}

}  // namespace anymat::python::cudamat
