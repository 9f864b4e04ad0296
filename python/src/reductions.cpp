#include "anymat/reductions.h"

#include <cmath>

#include "anymat/ops.h"
#include "bindings.h"
#include "conversion.h"
#include "long_work.h"
#include "numpy_names.h"

namespace anymat::python {
namespace {

using In = const ArrayLike&;

Axis to_engine_axis(const char* function, nb::handle axis, int ndim) {
  if (axis.is_none()) return Axis::all;
  if (!PyTuple_Check(axis.ptr())) {
    const int named = to_axis(function, axis, ndim);
    return ndim == 1 ? Axis::all : named == 0 ? Axis::rows : Axis::cols;
  }
  const auto axes = nb::borrow<nb::tuple>(axis);
  if (axes.size() == 1) return to_engine_axis(function, axes[0], ndim);
  if (axes.size() == 2 && to_axis(function, axes[0], ndim) != to_axis(function, axes[1], ndim))
    return Axis::all;
  throw InvalidArgument(std::string(function) +
                        ": axis must name each dimension at most once, and one at least, not " +
                        text_of(axis));
}

/// `reduce(x, axis, out)` is the engine's call.
template <class Reduce>
MatrixObject reduced(const char* function, nb::handle a, nb::handle axis, nb::handle out, bool keepdims,
                     Reduce reduce) {
  const Out target(function, out);
  const Array x = to_argument(a, target.device());
  const Axis over = to_engine_axis(function, axis, x.ndim);
  const int ndim = keepdims ? x.ndim : over == Axis::all ? 0 : 1;
  const bool as_column = over == Axis::cols && !keepdims;
  const Matrix into = target.matrix(ndim, as_column);
  return target.result(
      guarded(x.matrix.device(), x.matrix.size(), [&] { return reduce(x.matrix, over, into); }), ndim,
      as_column);
}

/// The same, computed in and given as `dtype`, unless that is None.
template <class Reduce>
MatrixObject reduced_as(nb::handle dtype, const char* function, nb::handle a, nb::handle axis, nb::handle out,
                        bool keepdims, Reduce reduce) {
  const std::optional<DType> wanted = to_dtype(dtype);
  const bool is_new = out.is_none();
  return reduced(function, a, axis, out, keepdims, [&](const Matrix& x, Axis over, const Matrix& into) {
    if (!wanted) return reduce(x, over, into);
    const Matrix result = reduce(x.dtype() == wanted ? x : x.astype(*wanted), over, into);
    return is_new && result.dtype() != wanted ? result.astype(*wanted) : result;
  });
}

/// Defines a function whose first parameter is `a`, and the method of the same name.
template <class Function, class... Rest>
void def_both(nb::module_& module, MatrixClass& matrix, const char* name, const Function& function,
              const Rest&... rest) {
  module.def(name, function, "a"_a, rest...);
  matrix.def(name, function, rest...);
}

using Reduction = Matrix (*)(const Matrix&, Axis, const Matrix&);

auto plain(const char* name, Reduction reduce) {
  return [=](In a, const AxisLike& axis, const MatrixObject& out, bool keepdims) {
    return reduced(name, a, axis, out, keepdims, reduce);
  };
}

/// NumPy's norms of a matrix as an operator, other than those that need singular values.
Matrix operator_norm(const Matrix& x, double order, const Matrix& out) {
  if (std::abs(order) != 1 && !std::isinf(order)) {
    throw InvalidArgument(
        "norm: of a whole 2-D matrix, ord must be None, 'fro', 1, -1, inf or -inf; "
        "for a norm of its elements, use ravel() or name an axis");
  }
  const Matrix sums = norm(x, std::isinf(order) ? Axis::cols : Axis::rows, {}, 1);
  return order > 0 ? max(sums, Axis::all, out) : min(sums, Axis::all, out);
}

MatrixObject norm_of(In a, const Anything& ord, const AxisLike& axis, bool keepdims,
                     const MatrixObject& out) {
  const MatrixObject x = to_python(to_argument(a, device_in(out)));
  const bool is_euclidean = ord.is_none() || (nb::isinstance<nb::str>(ord) && ord.equal(nb::str("fro")));
  const double order = is_euclidean ? 2 : static_cast<double>(nb::float_(ord));
  const bool is_operator = !is_euclidean && array_in(x)->ndim == 2;
  // Given as (1, 0), the axes are those of the transpose.
  const bool transposes =
      is_operator && PyTuple_Check(axis.ptr()) && nb::len(axis) == 2 && to_axis("norm", axis[0], 2) == 1;
  return reduced("norm", x, axis, out, keepdims, [&](const Matrix& values, Axis over, const Matrix& into) {
    if (is_operator && over == Axis::all) return operator_norm(transposes ? values.t() : values, order, into);
    return norm(values, over, into, order);
  });
}

MatrixObject softmax_of(In a, const AxisLike& axis, const MatrixObject& out) {
  const Out target("softmax", out);
  const Array x = to_argument(a, target.device());
  const Axis over = to_engine_axis("softmax", axis, x.ndim);
  const Matrix into = target.matrix(x.ndim);
  return target.result(
      guarded(x.matrix.device(), x.matrix.size(), [&] { return softmax(x.matrix, over, into); }), x.ndim);
}

}  // namespace

void bind_reductions(nb::module_& module, MatrixClass& matrix) {
  const auto axis = "axis"_a = nb::none();
  const auto dtype = "dtype"_a = nb::none();
  const auto out = "out"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;

  struct Row {
    const char* name;
    Reduction reduce;
    const char* doc;
  };
  for (const Row& row : {Row{"max", max, "The largest element; NaN if there is one."},
                         {"min", min, "The smallest element; NaN if there is one."},
                         {"argmax", argmax, "The first place of the largest element, or of a NaN."},
                         {"argmin", argmin, "The first place of the smallest element, or of a NaN."},
                         {"any", any, "Whether any element is not 0."},
                         {"all", all, "Whether no element is 0."}}) {
    def_both(module, matrix, row.name, plain(row.name, row.reduce), axis, out, keepdims, row.doc);
  }
  module.def("logsumexp", plain("logsumexp", logsumexp), "a"_a, axis, nb::kw_only(), out, keepdims,
             "log(sum(exp(a))), without overflow.");

  const Reduction plain_sum = [](const Matrix& x, Axis over, const Matrix& into) {
    return sum(x, over, into);
  };
  for (const Row& row : {Row{"sum", plain_sum, "The sum of the elements. Long sums accumulate in float64."},
                         {"mean", mean, "The mean of the elements."}}) {
    const auto function = [row](In a, const AxisLike& over, const DTypeLike& type, const MatrixObject& into,
                                bool keep) {
      return reduced_as(type, row.name, a, over, into, keep, row.reduce);
    };
    def_both(module, matrix, row.name, function, axis, dtype, out, keepdims, row.doc);
  }

  for (const bool root : {false, true}) {
    const char* const name = root ? "std" : "var";
    const auto function = [=](In a, const AxisLike& over, const DTypeLike& type, const MatrixObject& into,
                              double ddof, bool keep) {
      return reduced_as(type, name, a, over, into, keep,
                        [=](const Matrix& x, Axis along, const Matrix& target) {
                          return root ? sqrt(var(x, along, {}, ddof), target) : var(x, along, target, ddof);
                        });
    };
    def_both(module, matrix, name, function, axis, dtype, out, "ddof"_a = 0, keepdims,
             root ? "The square root of var."
                  : "The squared deviations from the mean, over their count less `ddof`.");
  }

  module.def("norm", norm_of, "x"_a, "ord"_a = nb::none(), axis, keepdims, nb::kw_only(), out,
             "As numpy.linalg.norm, but without the norms of a 2-D matrix that need its singular values.");
  module.def("softmax", softmax_of, "x"_a, axis, nb::kw_only(), out,
             "exp(x), scaled to sum to 1 over `axis`.");
}

}  // namespace anymat::python
