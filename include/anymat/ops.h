#pragma once

#include <initializer_list>
#include <span>

#include "anymat/export.h"
#include "anymat/matrix.h"
#include "anymat/op_table.h"

namespace anymat {

/// Applies `op` to each element, with NumPy's broadcasting and types. The result goes to a new matrix,
/// or to `out`, which may overlap the operands and must be of the result's kind or a higher one
/// (boolean, integer, float).
ANYMAT_API Matrix apply(Op op, std::span<const Operand> operands, const Matrix& out = {});

/// The same, without the cost of handing back a handle.
ANYMAT_API void apply_into(const Matrix& out, Op op, std::span<const Operand> operands);

#define ANYMAT_ROW(name, ...)                                       \
  inline Matrix name(const Matrix& a, const Matrix& out = {}) {     \
    return apply(Op::name, std::initializer_list<Operand>{a}, out); \
  }
ANYMAT_UNARY_OPS(ANYMAT_ROW)
#undef ANYMAT_ROW
#define ANYMAT_ROW(name, ...)                                          \
  inline Matrix name(Operand a, Operand b, const Matrix& out = {}) {   \
    return apply(Op::name, std::initializer_list<Operand>{a, b}, out); \
  }
ANYMAT_BINARY_OPS(ANYMAT_ROW)
#undef ANYMAT_ROW
#define ANYMAT_ROW(name, ...)                                                   \
  inline Matrix name(Operand a, Operand b, Operand c, const Matrix& out = {}) { \
    return apply(Op::name, std::initializer_list<Operand>{a, b, c}, out);       \
  }
ANYMAT_TERNARY_OPS(ANYMAT_ROW)
#undef ANYMAT_ROW

inline Matrix operator-(const Matrix& a) { return negative(a); }
inline Matrix operator+(Operand a, Operand b) { return add(a, b); }
inline Matrix operator-(Operand a, Operand b) { return subtract(a, b); }
inline Matrix operator*(Operand a, Operand b) { return multiply(a, b); }
inline Matrix operator/(Operand a, Operand b) { return divide(a, b); }
inline Matrix operator+=(const Matrix& a, Operand b) { return add(a, b, a); }
inline Matrix operator-=(const Matrix& a, Operand b) { return subtract(a, b, a); }
inline Matrix operator*=(const Matrix& a, Operand b) { return multiply(a, b, a); }
inline Matrix operator/=(const Matrix& a, Operand b) { return divide(a, b, a); }
inline Matrix operator<(Operand a, Operand b) { return less(a, b); }
inline Matrix operator<=(Operand a, Operand b) { return less_equal(a, b); }
inline Matrix operator>(Operand a, Operand b) { return greater(a, b); }
inline Matrix operator>=(Operand a, Operand b) { return greater_equal(a, b); }

}  // namespace anymat
