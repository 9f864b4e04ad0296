#pragma once

// Element maths, for xsimd batches on the CPU and for scalars under NVRTC: so nothing is included,
// and nothing branches on a value. xsimd's functions are found through their arguments.

namespace anymat::element {

#ifdef __CUDACC_RTC__
template <class T>
T select(bool condition, T yes, T no) {
  return condition ? yes : no;
}

template <class T>
constexpr bool is_float32 = sizeof(T) == 4;
#else
template <class T>
constexpr bool is_float32 = sizeof(typename T::value_type) == 4;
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

}  // namespace anymat::element

/// One functor per row of anymat/op_table.h.
namespace anymat::functor {

using namespace element;

// Structs, not functions, so that their names hide none of the functions that they call.
#define ANYMAT_FUNCTOR(name, parameters, result) \
  struct name##_op {                             \
    template <class T>                           \
    static T of parameters {                     \
      return result;                             \
    }                                            \
  }

template <class T>
T any_tanh(T x) {
  if constexpr (is_float32<T>) {
    return tanh_float32(x);
  } else {
    return tanh(x);
  }
}

// clang-format off
ANYMAT_FUNCTOR(positive, (T a), a);
ANYMAT_FUNCTOR(negative, (T a), -a);
ANYMAT_FUNCTOR(abs, (T a), fabs(a));
ANYMAT_FUNCTOR(square, (T a), a * a);
ANYMAT_FUNCTOR(sqrt, (T a), sqrt(a));
ANYMAT_FUNCTOR(tanh, (T a), any_tanh(a));
ANYMAT_FUNCTOR(add, (T a, T b), a + b);
ANYMAT_FUNCTOR(subtract, (T a, T b), a - b);
ANYMAT_FUNCTOR(multiply, (T a, T b), a * b);
ANYMAT_FUNCTOR(divide, (T a, T b), a / b);
ANYMAT_FUNCTOR(maximum, (T a, T b), select(a == a, select(a > b, a, b), a));
ANYMAT_FUNCTOR(minimum, (T a, T b), select(a == a, select(a < b, a, b), a));
ANYMAT_FUNCTOR(multiply_add, (T a, T b, T c), fma(a, b, c));
// clang-format on

#undef ANYMAT_FUNCTOR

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

}  // namespace anymat::functor
