#pragma once

// The element-wise operations, by number of operands, under NumPy's names. Each row becomes a
// function in ops.h, and needs a functor of the same name in src/matrix/element_shared.h.

#define ANYMAT_UNARY_OPS(ROW) \
  ROW(positive)               \
  ROW(negative)               \
  ROW(abs)                    \
  ROW(square)                 \
  ROW(sqrt)                   \
  ROW(tanh)

#define ANYMAT_BINARY_OPS(ROW) \
  ROW(add)                     \
  ROW(subtract)                \
  ROW(multiply)                \
  ROW(divide)                  \
  ROW(maximum)                 \
  ROW(minimum)

#define ANYMAT_TERNARY_OPS(ROW) ROW(multiply_add)

#define ANYMAT_OPS(ROW) ANYMAT_UNARY_OPS(ROW) ANYMAT_BINARY_OPS(ROW) ANYMAT_TERNARY_OPS(ROW)
