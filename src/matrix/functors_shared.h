#pragma once

// One functor per row of anymat/op_table.h, for every device, type and instruction set.

#include "matrix/math_shared.h"

namespace anymat::functor {

using namespace element;

// Structs, so that their names hide none of the functions that they call. ANYMAT_SPLIT has one
// expression for floats and one for integers and booleans.
#define ANYMAT_SPLIT(name, parameters, of_reals, of_integers) \
  struct name##_op {                                          \
    template <class T>                                        \
    static T of parameters {                                  \
      if constexpr (Real<T>) {                                \
        return of_reals;                                      \
      } else {                                                \
        return static_cast<T>(of_integers);                   \
      }                                                       \
    }                                                         \
  }
#define ANYMAT_FUNCTOR(name, parameters, result) \
  struct name##_op {                             \
    template <class T>                           \
    static T of parameters {                     \
      return static_cast<T>(result);             \
    }                                            \
  }

template <class T>
T any_tanh(T x) {
  if constexpr (sizeof(Scalar<T>) == 4) {
    return tanh_float32(x);
  } else {
    const T grown = expm1(T(2) * select(fabs(x) > T(20), T(20), fabs(x)));
    return copysign(grown / (grown + T(2)), x);
  }
}

template <class T>
T logistic(T x) {
  const T small = exponential(-fabs(x));
  return select(x < T(0), small, T(1)) / (T(1) + small);
}

// `a == a` asks for a number: xsimd 8's != is false for NaN on some CPUs.
// NOLINTBEGIN(misc-redundant-expression)
// clang-format off
ANYMAT_FUNCTOR(positive, (T a), a);
ANYMAT_SPLIT(negative, (T a), -a, T(0) - a);
ANYMAT_SPLIT(abs, (T a), fabs(a), a < T(0) ? T(0) - a : a);
ANYMAT_FUNCTOR(sign, (T a), select(a > T(0), T(1), select(a < T(0), T(-1), select(a == a, T(0), a))));
ANYMAT_FUNCTOR(square, (T a), a * a);
ANYMAT_SPLIT(floor, (T a), floor(a), a);
ANYMAT_SPLIT(ceil, (T a), ceil(a), a);
ANYMAT_FUNCTOR(rint, (T a), rint(a));
ANYMAT_FUNCTOR(reciprocal, (T a), T(1) / a);
ANYMAT_FUNCTOR(sqrt, (T a), sqrt(a));
ANYMAT_FUNCTOR(exp, (T a), exponential(a));
ANYMAT_FUNCTOR(expm1, (T a), exponential_less_1(a));
ANYMAT_FUNCTOR(log, (T a), log(a));
ANYMAT_FUNCTOR(log1p, (T a), log1p(a));
ANYMAT_FUNCTOR(sin, (T a), sin(a));
ANYMAT_FUNCTOR(cos, (T a), cos(a));
ANYMAT_FUNCTOR(tanh, (T a), any_tanh(a));
ANYMAT_FUNCTOR(sigmoid, (T a), logistic(a));
ANYMAT_FUNCTOR(softplus, (T a), select(a > T(0), a, T(0)) + log1p(exponential(-fabs(a))));
ANYMAT_FUNCTOR(gamma, (T a), gamma_function(a));
ANYMAT_FUNCTOR(lgamma, (T a), each([](auto x) { return lgamma(x); }, a));
ANYMAT_FUNCTOR(isnan, (T a), select(a == a, T(0), T(1)));
ANYMAT_SPLIT(isinf, (T a), indicator<T>(fabs(a) == infinity<T>()), 0);
ANYMAT_SPLIT(isfinite, (T a), indicator<T>(fabs(a) < infinity<T>()), 1);
ANYMAT_FUNCTOR(logical_not, (T a), indicator<T>(a == T(0)));

ANYMAT_FUNCTOR(add, (T a, T b), a + b);
ANYMAT_FUNCTOR(subtract, (T a, T b), a - b);
ANYMAT_FUNCTOR(multiply, (T a, T b), a * b);
ANYMAT_FUNCTOR(divide, (T a, T b), a / b);
ANYMAT_FUNCTOR(floor_divide, (T a, T b), each([](auto x, auto y) { return divide_down(x, y).quotient; }, a, b));
ANYMAT_FUNCTOR(remainder, (T a, T b), each([](auto x, auto y) { return divide_down(x, y).remainder; }, a, b));
ANYMAT_SPLIT(power, (T a, T b), real_power(a, b), integer_power(a, b));
ANYMAT_FUNCTOR(maximum, (T a, T b), select(a == a, select(a > b, a, b), a));
ANYMAT_FUNCTOR(minimum, (T a, T b), select(a == a, select(a < b, a, b), a));
ANYMAT_FUNCTOR(fmax, (T a, T b), select(a == a, select(b > a, b, a), b));
ANYMAT_FUNCTOR(fmin, (T a, T b), select(a == a, select(b < a, b, a), b));
ANYMAT_FUNCTOR(soft_threshold, (T a, T b),
               select(abs_op::of(a) <= b, T(0), select(a < T(0), add_op::of(a, b), subtract_op::of(a, b))));
ANYMAT_FUNCTOR(equal, (T a, T b), indicator<T>(a == b));
ANYMAT_FUNCTOR(not_equal, (T a, T b), select(a == b, T(0), T(1)));
ANYMAT_FUNCTOR(less, (T a, T b), indicator<T>(a < b));
ANYMAT_FUNCTOR(less_equal, (T a, T b), indicator<T>(a <= b));
ANYMAT_FUNCTOR(greater, (T a, T b), indicator<T>(a > b));
ANYMAT_FUNCTOR(greater_equal, (T a, T b), indicator<T>(a >= b));
ANYMAT_FUNCTOR(logical_and, (T a, T b), select((a == T(0)) | (b == T(0)), T(0), T(1)));
ANYMAT_FUNCTOR(logical_or, (T a, T b), select((a == T(0)) & (b == T(0)), T(0), T(1)));
ANYMAT_FUNCTOR(logical_xor, (T a, T b), not_equal_op::of(logical_not_op::of(a), logical_not_op::of(b)));

ANYMAT_SPLIT(multiply_add, (T a, T b, T c), fma(a, b, c), a * b + c);
ANYMAT_FUNCTOR(clip, (T a, T b, T c), minimum_op::of(maximum_op::of(a, b), c));
ANYMAT_FUNCTOR(where, (T a, T b, T c), select(a == T(0), c, b));
// clang-format on
// NOLINTEND(misc-redundant-expression)

#undef ANYMAT_FUNCTOR
#undef ANYMAT_SPLIT

/// Calls a functor with as many of the operands as it takes.
template <class Functor, class T>
T call(T a, T b, T c) {
  if constexpr (requires { Functor::of(a); }) {
    return Functor::of(a);
  } else if constexpr (requires { Functor::of(a, b); }) {
    return Functor::of(a, b);
  } else {
    return Functor::of(a, b, c);
  }
}

/// Whether an operation is ever computed in T.
template <class T>
constexpr bool takes(OpResult result) {
  return Real<T> || result != OpResult::real;
}

}  // namespace anymat::functor
