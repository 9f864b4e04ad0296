#pragma once

#include "matrix/call_shared.h"

namespace anymat {

/// A small call, packed so that many fit one launch's arguments.
struct alignas(16) ListedCall {
  struct Place {
    /// The address, or a scalar's bits.
    Int64 where;
    int row_stride, col_stride;
  };

  Place places[4];
  double alpha, beta;
  /// Kinds of view: a DType, or `scalar`.
  unsigned char dtypes[4];
  Kind kind;
  /// The Op, Reduction or Distribution.
  unsigned char code;
  Over over;
  bool divides;
  unsigned short rows, cols;
  /// A product's depth.
  int depth;

  static constexpr unsigned char scalar = 255;
};

/// These and draws would double the time that the interpreter takes to compile, and most programs do without.
constexpr bool is_rare(Op op) {
  return op == Op::gamma || op == Op::lgamma || op == Op::sin || op == Op::cos || op == Op::power ||
         op == Op::floor_divide || op == Op::remainder;
}

/// Fills the 4 KiB that every card allows a kernel's arguments.
struct CallList {
  static constexpr int capacity = 42;

  ListedCall calls[capacity];
  int count;
};

static_assert(sizeof(ListedCall) == 96 && sizeof(CallList) <= 4096);

}  // namespace anymat
