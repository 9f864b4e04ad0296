// Calls that work element by element. In each, the first argument is the matrix that fixes the shape.

#include <initializer_list>

#include "anymat/ops.h"
#include "cudamat/parts.h"
#include "long_work.h"
#include "scalar.h"

namespace anymat::python::cudamat {
namespace {

/// The argument that cudamat calls `val`, if it is no matrix.
double scalar_val(const Call& call, int place) {
  const std::optional<Scalar> scalar = to_scalar(call[place]);
  if (!scalar) call.refuse(place, PyExc_ValueError, "a CUDAMatrix or a real number");
  return scalar->value.real();
}

nb::object write(Object& target, Op op, std::initializer_list<Operand> operands) {
  const Matrix out = target.stored();
  guarded(out.device(), out.size(), [&] { apply_into(out, op, operands); });
  return target.python();
}

/// The target at `place`, or else the first argument.
Object& target_of(const Call& call, int place) {
  Object& first = call.matrix(0);
  if (!call.has(place)) return first;
  Object& target = call.matrix(place);
  call.check_shape(place, target.shape, first.shape);
  return target;
}

template <Op op>
nb::object unary(const Call& call) {
  return write(target_of(call, 1), op, {call.matrix(0).stored()});
}

nb::object sign(const Call& call) {
  if (call.has(1)) return unary<Op::sign>(call);
  const Matrix x = call.matrix(0).stored();
  const nb::object result = new_owner(shape_of(x), x.device());
  return write(*as_object(result), Op::sign, {x});
}

template <Op op>
nb::object binary(const Call& call) {
  const Matrix x = call.matrix(0).stored();
  if (as_object(call[1]) == nullptr) return write(target_of(call, 2), op, {x, scalar_val(call, 1)});
  return write(target_of(call, 2), op, {x, call.like_first(1)});
}

nb::object assign(const Call& call) {
  Object& self = call.matrix(0);
  const Object* source = as_object(call[1]);
  if (source == nullptr) return write(self, Op::positive, {scalar_val(call, 1)});
  call.check_shape(1, source->shape, self.shape);
  return write(self, Op::positive, {source->stored()});
}

template <int sign>
nb::object add_multiple(const Call& call) {
  Object& self = call.matrix(0);
  return write(self, Op::multiply_add, {call.like_first(1), sign * call.real_or(2, 1), self.stored()});
}

/// The second argument, as a vector that goes with each column, or with each row.
Matrix column_vector(const Call& call) {
  call.check_shape(1, call.matrix(1).shape, {call.matrix(0).shape.rows, 1});
  return call.matrix(1).unflagged();
}

Matrix row_vector(const Call& call) {
  call.check_shape(1, call.matrix(1).shape, {1, call.matrix(0).shape.cols});
  return call.matrix(1).unflagged();
}

template <Op op, Matrix (*vector)(const Call&)>
nb::object broadcast(const Call& call) {
  const Matrix x = call.matrix(0).unflagged();
  return write(target_of(call, 2), op, {x, vector(call)});
}

nb::object add_col_mult(const Call& call) {
  const Matrix x = call.matrix(0).unflagged();
  return write(target_of(call, 3), Op::multiply_add, {column_vector(call), call.real(2), x});
}

nb::object choose(const Call& call) {
  return write(target_of(call, 3), Op::where,
               {call.matrix(0).stored(), call.like_first(1), call.like_first(2)});
}

nb::object mult_by_sigmoid_deriv(const Call& call) {
  const Matrix target = call.matrix(0).stored(), acts = call.like_first(1);
  guarded(target.device(), target.size(), [&] { target *= acts * (1.0 - acts); });
  return nb::none();
}

template <Op op>
void bind_unary_function(const Binder& bind, const char* name, const char* doc) {
  bind.function<unary<op>>(name, "mat, target=None", doc);
}

template <Op op>
void bind_binary_method(const Binder& bind, const char* name, const char* doc) {
  bind.method<binary<op>>(name, "val, target=None", doc);
}

template <Op op, Matrix (*vector)(const Call&)>
void bind_broadcast(const Binder& bind, const char* name, const char* doc) {
  bind.method<broadcast<op, vector>>(name, "vec, target=None", doc);
}

}  // namespace

void bind_elementwise(const Binder& bind) {
  bind_unary_function<Op::sigmoid>(bind, "sigmoid", "1 / (1 + exp(-mat)).");
  bind_unary_function<Op::tanh>(bind, "tanh", "The hyperbolic tangent.");
  bind_unary_function<Op::abs>(bind, "abs", "The absolute value.");
  bind_unary_function<Op::exp>(bind, "exp", "e to the power mat.");
  bind_unary_function<Op::log>(bind, "log", "The natural logarithm.");
  bind_unary_function<Op::softplus>(bind, "log_1_plus_exp", "log(1 + exp(mat)), without overflow.");
  bind_unary_function<Op::sqrt>(bind, "sqrt", "The square root.");
  bind_unary_function<Op::gamma>(bind, "gamma", "The gamma function.");
  bind_unary_function<Op::lgamma>(bind, "lgamma", "The logarithm of the gamma function's absolute value.");
  bind.function<binary<Op::power>>("pow", "mat, p, target=None", "mat to the power p, a scalar or a matrix.");
  bind.function<binary<Op::soft_threshold>>("soft_threshold", "mat, alpha, target=None",
                                            "Shrinks each element toward 0 by alpha.");
  bind.function<choose>("where", "condition_mat, if_mat, else_mat, target=None",
                        "if_mat where condition_mat is not 0, else else_mat.");
  bind.function<mult_by_sigmoid_deriv>("mult_by_sigmoid_deriv", "target, acts",
                                       "Scales target by acts * (1 - acts).");

  bind.method<unary<Op::sigmoid>>("apply_sigmoid", "target=None", "1 / (1 + exp(-self)).");
  bind.method<unary<Op::tanh>>("apply_tanh", "target=None", "The hyperbolic tangent.");
  bind.method<unary<Op::reciprocal>>("reciprocal", "target=None", "1 / self.");
  bind.method<sign>("sign", "target=None", "-1, 0 or 1, in target or a new matrix.");
  bind.method<binary<Op::soft_threshold>>("apply_soft_threshold", "alpha, target=None",
                                          "Shrinks each element toward 0 by alpha.");

  bind_binary_method<Op::add>(bind, "add", "self + val, a scalar or a matrix.");
  bind_binary_method<Op::subtract>(bind, "subtract", "self - val, a scalar or a matrix.");
  bind_binary_method<Op::multiply>(bind, "mult", "self * val, a scalar or a matrix.");
  bind_binary_method<Op::divide>(bind, "divide", "self / val, a scalar or a matrix.");
  bind_binary_method<Op::fmin>(bind, "minimum", "The smaller of self and val, ignoring a NaN.");
  bind_binary_method<Op::fmax>(bind, "maximum", "The larger of self and val, ignoring a NaN.");
  bind_binary_method<Op::less>(bind, "less_than", "1 where self < val, else 0.");
  bind_binary_method<Op::greater>(bind, "greater_than", "1 where self > val, else 0.");
  bind_binary_method<Op::equal>(bind, "equals", "1 where self == val, else 0.");
  bind.method<assign>("assign", "val", "Overwrites the elements with a scalar or a matrix.");
  bind.method<add_multiple<1>>("add_mult", "mat2, alpha=1.0", "Adds alpha * mat2.");
  bind.method<add_multiple<-1>>("subtract_mult", "mat2, alpha=1.0", "Subtracts alpha * mat2.");

  bind_broadcast<Op::add, column_vector>(bind, "add_col_vec", "Adds vec to each column.");
  bind_broadcast<Op::multiply, column_vector>(bind, "mult_by_col", "Multiplies each column by vec.");
  bind_broadcast<Op::divide, column_vector>(bind, "div_by_col", "Divides each column by vec.");
  bind_broadcast<Op::add, row_vector>(bind, "add_row_vec", "Adds vec to each row.");
  bind_broadcast<Op::multiply, row_vector>(bind, "mult_by_row", "Multiplies each row by vec.");
  bind_broadcast<Op::divide, row_vector>(bind, "div_by_row", "Divides each row by vec.");
  bind.method<add_col_mult>("add_col_mult", "vec, mult, target=None", "Adds mult * vec to each column.");
}

}  // namespace anymat::python::cudamat
