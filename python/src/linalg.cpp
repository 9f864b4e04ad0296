#include "anymat/linalg.h"

#include "bindings.h"
#include "conversion.h"
#include "elementwise.h"
#include "long_work.h"

namespace anymat::python {
namespace {

using In = const ArrayLike&;

/// What is no Matrix goes to the device of one that is.
std::pair<Array, Array> to_arguments(nb::handle a, nb::handle b, const Out& out) {
  Array first = to_argument(a, array_in(b) != nullptr ? device_in(b) : out.device());
  Array second = to_argument(b, first.matrix.device());
  return {std::move(first), std::move(second)};
}

MatrixObject product(const char* function, const Array& a, const Array& b, const Out& out) {
  if (a.ndim == 0 || b.ndim == 0 || a.matrix.cols() != b.length(0)) {
    throw InvalidArgument(std::string(function) + ": shapes " + a.shape_text() + " and " + b.shape_text() +
                          " do not fit: the last length of the first must be the first length of the second");
  }
  const int ndim = a.ndim + b.ndim - 2;
  const bool as_column = b.ndim == 1;
  const Matrix into = out.matrix(ndim, as_column);
  const std::int64_t cost = a.matrix.rows() * b.matrix.size();
  const auto multiply = [&] {
    return as_column ? matmul(a.matrix, b.matrix.t(), into) : matmul(a.matrix, b.matrix, into);
  };
  return out.result(guarded(a.matrix.device(), cost, multiply), ndim, as_column);
}

MatrixObject matmul_of(nb::handle a, nb::handle b, nb::handle out) {
  const Out target("matmul", out);
  const auto [left, right] = to_arguments(a, b, target);
  return product("matmul", left, right, target);
}

MatrixObject dot(In a, In b, const MatrixObject& out) {
  const Out target("dot", out);
  const auto [left, right] = to_arguments(a, b, target);
  if (left.ndim == 0 || right.ndim == 0)
    return apply_to_objects(Op::multiply, {to_python(left), to_python(right)}, out);
  return product("dot", left, right, target);
}

MatrixObject correlate_of(In a, In kernel, const MatrixObject& out) {
  const Out target("correlate", out);
  const std::pair<Array, Array> arguments = to_arguments(a, kernel, target);
  const Array &x = arguments.first, &weights = arguments.second;
  if (weights.ndim > x.ndim) {
    throw InvalidArgument("correlate: a kernel of shape " + weights.shape_text() +
                          " has more dimensions than x, " + x.shape_text());
  }
  const Matrix into = target.matrix(x.ndim);
  const std::int64_t cost = x.matrix.size() * weights.matrix.size();
  return target.result(
      guarded(x.matrix.device(), cost, [&] { return correlate(x.matrix, weights.matrix, into); }), x.ndim);
}

template <class Decompose>
auto decomposed(const char* function, nb::handle a, Decompose decompose) {
  const Array x = to_argument(a);
  if (x.ndim != 2)
    throw InvalidArgument(std::string(function) + ": needs a square matrix, not shape " + x.shape_text());
  const Device device = x.matrix.device();
  return guarded(device, device.is_cpu() ? x.matrix.size() * x.matrix.rows() : waits_for_gpu,
                 [&] { return decompose(x.matrix); });
}

}  // namespace

void bind_linalg(nb::module_& module, MatrixClass& matrix) {
  module.def(
      "matmul", [](In a, In b, const MatrixObject& out) { return matmul_of(a, b, out); }, "a"_a, "b"_a,
      "out"_a = nb::none(),
      "The matrix product. A 1-D operand is a row on the left, and a column on the right.");
  const char* const dot_doc = "Like matmul, but it also multiplies by a scalar.";
  module.def("dot", dot, "a"_a, "b"_a, "out"_a = nb::none(), dot_doc);
  matrix.def("dot", dot, "b"_a, "out"_a = nb::none(), dot_doc);
  const auto operate = [](nb::handle a, nb::handle b, nb::handle out) {
    return is_operand(a) && is_operand(b) ? matmul_of(a, b, out) : not_implemented();
  };
  matrix.def(
      "__matmul__", [=](nb::handle self, In other) { return operate(self, other, nb::none()); },
      nb::is_operator());
  matrix.def(
      "__rmatmul__", [=](nb::handle self, In other) { return operate(other, self, nb::none()); },
      nb::is_operator());
  matrix.def(
      "__imatmul__", [=](nb::handle self, In other) { return operate(self, other, self); },
      nb::is_operator());

  module.def(
      "correlate", correlate_of, "x"_a, "kernel"_a, nb::kw_only(), "out"_a = nb::none(),
      "Each element's neighbourhood weighted by `kernel`, which is centred and has odd sides.\n\n"
      "The result has the shape of x, which is 0 beyond its edges: SciPy's correlate with mode=\"same\".");
  module.def(
      "inv", [](In a) { return Array{decomposed("inv", a, inv)}; }, "a"_a,
      "The inverse of a small matrix, computed on the CPU in float64.");
  module.def(
      "eigh",
      [](In a) {
        const Eigenpairs pairs = decomposed("eigh", a, eigh);
        return nb::typed<nb::tuple, Array, Array>(
            nb::make_tuple(Array{pairs.values, 1}, Array{pairs.vectors}));
      },
      "a"_a,
      "The rising eigenvalues of a small symmetric matrix, and its eigenvectors as columns.\n\n"
      "They are computed from the lower triangle, on the CPU in float64.");
}

}  // namespace anymat::python
