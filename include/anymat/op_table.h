#pragma once

// The element-wise operations, by number of operands, under NumPy's and SciPy's names. Each row becomes
// a function in C++ and in Python, and needs a functor of its name in src/matrix/functors_shared.h.
//
// The second column is the type of the result: `same` as the operands, `real` (integers become
// float64), or the boolean of a `test`. The third describes it.

// clang-format off
#define ANYMAT_UNARY_OPS(ROW)                                                        \
  ROW(positive, same, "A copy of a.")                                                \
  ROW(negative, same, "-a.")                                                         \
  ROW(abs, same, "The absolute value of a.")                                         \
  ROW(sign, same, "-1, 0 or 1.")                                                     \
  ROW(square, same, "a * a.")                                                        \
  ROW(floor, same, "a, rounded down.")                                               \
  ROW(ceil, same, "a, rounded up.")                                                  \
  ROW(rint, real, "The nearest whole number; halves go to the even one.")            \
  ROW(reciprocal, real, "1 / a.")                                                    \
  ROW(sqrt, real, "The square root of a.")                                           \
  ROW(exp, real, "e to the power a.")                                                \
  ROW(expm1, real, "exp(a) - 1, accurate near 0.")                                   \
  ROW(log, real, "The natural logarithm of a.")                                      \
  ROW(log1p, real, "log(1 + a), accurate near 0.")                                   \
  ROW(sin, real, "The sine of a, in radians.")                                       \
  ROW(cos, real, "The cosine of a, in radians.")                                     \
  ROW(tanh, real, "The hyperbolic tangent of a.")                                    \
  ROW(sigmoid, real, "1 / (1 + exp(-a)).")                                           \
  ROW(softplus, real, "log(1 + exp(a)), without overflow.")                          \
  ROW(gamma, real, "The gamma function of a.")                                       \
  ROW(lgamma, real, "The logarithm of the absolute value of the gamma function.")    \
  ROW(isnan, test, "Whether a is NaN.")                                              \
  ROW(isinf, test, "Whether a is infinite.")                                         \
  ROW(isfinite, test, "Whether a is neither infinite nor NaN.")                      \
  ROW(logical_not, test, "Whether a is 0.")

#define ANYMAT_BINARY_OPS(ROW)                                                       \
  ROW(add, same, "a + b.")                                                           \
  ROW(subtract, same, "a - b.")                                                      \
  ROW(multiply, same, "a * b.")                                                      \
  ROW(divide, real, "a / b.")                                                        \
  ROW(floor_divide, same, "a / b, rounded down. An integer over 0 gives 0.")         \
  ROW(remainder, same, "What floor_divide leaves, with the sign of b.")              \
  ROW(power, same, "a to the power b.")                                              \
  ROW(maximum, same, "The larger of a and b; NaN if either is.")                     \
  ROW(minimum, same, "The smaller of a and b; NaN if either is.")                    \
  ROW(fmax, same, "The larger of a and b, ignoring a NaN.")                          \
  ROW(fmin, same, "The smaller of a and b, ignoring a NaN.")                         \
  ROW(soft_threshold, same, "a, moved toward 0 by b but not past it.")               \
  ROW(equal, test, "a == b.")                                                        \
  ROW(not_equal, test, "a != b.")                                                    \
  ROW(less, test, "a < b.")                                                          \
  ROW(less_equal, test, "a <= b.")                                                   \
  ROW(greater, test, "a > b.")                                                       \
  ROW(greater_equal, test, "a >= b.")                                                \
  ROW(logical_and, test, "Whether both a and b are not 0.")                          \
  ROW(logical_or, test, "Whether a or b is not 0.")                                  \
  ROW(logical_xor, test, "Whether just one of a and b is not 0.")

#define ANYMAT_TERNARY_OPS(ROW)                                                      \
  ROW(multiply_add, same, "a * b + c, rounded once where the hardware can.")         \
  ROW(clip, same, "a, kept between b and c.")                                        \
  ROW(where, same, "b where a is not 0, else c.")
// clang-format on

#define ANYMAT_OPS(ROW) ANYMAT_UNARY_OPS(ROW) ANYMAT_BINARY_OPS(ROW) ANYMAT_TERNARY_OPS(ROW)

namespace anymat {

enum class Op : unsigned char {
#define ANYMAT_ROW(name, ...) name,
  ANYMAT_OPS(ANYMAT_ROW)
#undef ANYMAT_ROW
};

enum class OpResult : unsigned char { same, real, test };

struct OpInfo {
  const char* name;
  int operands;
  OpResult result;
  const char* description;
};

/// In the order of Op.
inline constexpr OpInfo op_infos[] = {
#define ANYMAT_UNARY(name, result, text) {#name, 1, OpResult::result, text},
#define ANYMAT_BINARY(name, result, text) {#name, 2, OpResult::result, text},
#define ANYMAT_TERNARY(name, result, text) {#name, 3, OpResult::result, text},
    ANYMAT_UNARY_OPS(ANYMAT_UNARY) ANYMAT_BINARY_OPS(ANYMAT_BINARY) ANYMAT_TERNARY_OPS(ANYMAT_TERNARY)
#undef ANYMAT_UNARY
#undef ANYMAT_BINARY
#undef ANYMAT_TERNARY
};

constexpr const OpInfo& info_of(Op op) { return op_infos[static_cast<int>(op)]; }

}  // namespace anymat
