// Matrix products and correlation.

#include "anymat/linalg.h"
#include "cudamat/parts.h"
#include "long_work.h"

namespace anymat::python::cudamat {
namespace {

/// target = beta * target + alpha * left * right, where right is the argument after left.
nb::object product(const Call& call, int left_place, int target_place, double alpha, double beta) {
  const Matrix left = call.matrix(left_place).oriented(), right = call.matrix(left_place + 1).oriented();
  if (left.rows() != right.cols()) {
    throw Failure{Code::shape, "cannot multiply " + shape_of(left).text() + " by " + shape_of(right).text()};
  }
  const Shape shape{left.cols(), right.rows()};
  nb::object target = call.target_or_new(target_place, shape, left.device());
  const Matrix out = as_object(target)->oriented();
  call.check_shape(target_place, shape_of(out), shape);
  guarded(out.device(), out.size() * left.rows(), [&] { matmul(right, left, out, alpha, beta); });
  return target;
}

nb::object dot(const Call& call) {
  const double beta = call.real_or(3, 0);
  return product(call, 0, 2, call.real_or(4, 1), call.has(2) ? beta : 0);
}

template <int sign>
nb::object add_dot(const Call& call) {
  return product(call, 1, 0, sign * call.real_or(3, 1), call.real_or(4, 1));
}

nb::object correlation(const Call& call) {
  const Matrix x = call.matrix(0).oriented(), kernel = call.matrix(1).oriented();
  if (kernel.size() % 2 == 0 || kernel.rows() > x.rows() || kernel.cols() > x.cols()) {
    throw Failure{Code::shape, "kernel is " + shape_of(kernel).text() +
                                   ", but its sides must be odd and within mat's " + shape_of(x).text()};
  }
  nb::object target = call.target_or_new(2, shape_of(x), x.device());
  const Matrix out = as_object(target)->oriented();
  call.check_shape(2, shape_of(out), shape_of(x));
  guarded(x.device(), x.size() * kernel.size(), [&] { correlate(x, kernel, out); });
  return target;
}

}  // namespace

void bind_products(const Binder& bind) {
  constexpr const char* accumulating = "m1, m2, mult=1.0, beta=1.0";
  bind.function<dot>("dot", "m1, m2, target=None, beta=0.0, alpha=1.0",
                     "beta * target + alpha * m1 m2. With beta 0 the old elements of target are ignored.");
  bind.function<correlation>("correlate", "mat, kernel, target=None",
                             "Weights each element's neighbours by the centred kernel, with zero padding.");
  bind.method<dot>("dot", "mat2, target=None", "The matrix product, in target or a new matrix.");
  bind.method<add_dot<1>>("add_dot", accumulating, "self = beta * self + mult * m1 m2.");
  bind.method<add_dot<-1>>("subtract_dot", accumulating, "self = beta * self - mult * m1 m2.");
}

}  // namespace anymat::python::cudamat
