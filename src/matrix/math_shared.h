#pragma once

// What the functors are built from. T is a scalar, or on the CPU an xsimd batch of floats, whose
// functions are found through their arguments; so nothing here branches on a value, except inside each().

#include "matrix/call_shared.h"

#ifndef __CUDACC_RTC__
#include "matrix/cpu/batch_math.h"
#endif

namespace anymat::element {

template <class T>
struct ScalarOf {
  using type = T;
};
template <class T>
  requires requires { typename T::value_type; }
struct ScalarOf<T> {
  using type = typename T::value_type;
};
template <class T>
using Scalar = typename ScalarOf<T>::type;

template <class T>
concept Real = is_real<Scalar<T>>;

template <class T>
T infinity() {
  return T(static_cast<Scalar<T>>(from_bits<float>(0x7F800000)));
}

template <class T>
T select(bool condition, T yes, T no) {
  return condition ? yes : no;
}

/// 1 or 0.
template <class T, class Condition>
T indicator(Condition condition) {
  return select(condition, T(1), T(0));
}

/// For maths that has no vector form: `function` of each element.
template <class Function, class T, class... Rest>
  requires(sizeof(T) <= 8)
T each(const Function& function, T a, Rest... rest) {
  return function(a, rest...);
}

#ifdef __CUDACC_RTC__
template <class T>
T exponential(T x) {
  return exp(x);
}

template <class T>
T exponential_less_1(T x) {
  return expm1(x);
}

template <class T>
T gamma_function(T x) {
  return tgamma(x);
}

template <class T>
T real_power(T base, T exponent) {
  return pow(base, exponent);
}
#endif

/// c0 + c1 x + c2 x^2 + ...
template <class T, class... Rest>
T polynomial(T x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return T(c0);
  } else {
    return fma(polynomial(x, rest...), x, T(c0));
  }
}

/// A minimax rational fit on [-9, 9], beyond which tanh rounds to 1: one division and no exp.
template <class T>
T tanh_float32(T x) {
  const T square = x * x;
  const T ratio = x *
                  polynomial(square, 1.0F, 0.133839805F, 0.00349899634F, 2.06612671e-05F, 1.34198283e-08F) /
                  polynomial(square, 1.0F, 0.46717302F, 0.0258902074F, 0.000329103881F, 7.80473196e-07F);
  const T one(1.0F);
  return select((ratio > one) | (x > T(9.0F)), one, select((ratio < -one) | (x < T(-9.0F)), -one, ratio));
}

template <class T>
struct Division {
  T quotient, remainder;
};

/// Of scalars, rounding the quotient down, with NumPy's results for a zero divisor.
template <class T>
Division<T> divide_down(T a, T b) {
  if constexpr (is_real<T>) {
    const T rest = fmod(a, b);
    if (b == 0) return {a / b, rest};
    const bool past = rest != 0 && (rest < 0) != (b < 0);
    const T quotient = rint((a - rest) / b) - (past ? 1 : 0);
    return {quotient == 0 ? copysign(T(0), a / b) : quotient, past        ? rest + b
                                                              : rest == 0 ? copysign(T(0), b)
                                                                          : rest};
  } else {
    if (b == T(0)) return {T(0), T(0)};
    if (b == T(-1)) return {static_cast<T>(T(0) - a), T(0)};  // The lowest integer over -1 would trap.
    const T rest = a % b;
    const bool past = rest != T(0) && (rest < T(0)) != (b < T(0));
    return {static_cast<T>(a / b - past), static_cast<T>(past ? rest + b : rest)};
  }
}

/// A negative exponent gives the true power, rounded toward 0.
template <class T>
T integer_power(T base, T exponent) {
  if (exponent < T(0) && base != T(1) && base != T(-1)) return T(0);
  auto factor = static_cast<unsigned long long>(base), result = 1ULL;
  for (auto bits = static_cast<unsigned long long>(exponent); bits != 0; bits >>= 1, factor *= factor) {
    if ((bits & 1) != 0) result *= factor;
  }
  return static_cast<T>(result);
}

}  // namespace anymat::element
