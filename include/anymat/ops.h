#pragma once

#include <cstdint>
#include <initializer_list>

#include "anymat/export.h"
#include "anymat/matrix.h"
#include "anymat/op_table.h"

namespace anymat {

enum class Op : std::uint8_t {
#define ANYMAT_ROW(name) name,
  ANYMAT_OPS(ANYMAT_ROW)
#undef ANYMAT_ROW
};

/// Applies `op` to each element, with NumPy's broadcasting, in the widest type among the matrices
/// read. The result goes to `out`, which may overlap the operands, or else to a new matrix.
ANYMAT_API Matrix apply(Op op, std::initializer_list<Operand> operands, const Matrix& out = {});

#define ANYMAT_ROW(name) \
  inline Matrix name(const Matrix& a, const Matrix& out = {}) { return apply(Op::name, {a}, out); }
ANYMAT_UNARY_OPS(ANYMAT_ROW)
#undef ANYMAT_ROW
#define ANYMAT_ROW(name) \
  inline Matrix name(Operand a, Operand b, const Matrix& out = {}) { return apply(Op::name, {a, b}, out); }
ANYMAT_BINARY_OPS(ANYMAT_ROW)
#undef ANYMAT_ROW
#define ANYMAT_ROW(name)                                                        \
  inline Matrix name(Operand a, Operand b, Operand c, const Matrix& out = {}) { \
    return apply(Op::name, {a, b, c}, out);                                     \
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

/// What a reduction runs over: `rows` leaves one row (NumPy's axis 0), `cols` one column, `all` 1 x 1.
enum class Axis : std::uint8_t { rows, cols, all };

/// Sums accumulate in float64, in an order that depends only on the view's layout and the device.
ANYMAT_API Matrix sum(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
ANYMAT_API Matrix mean(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
/// NaN wins, as in NumPy.
ANYMAT_API Matrix max(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
ANYMAT_API Matrix min(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});

}  // namespace anymat
