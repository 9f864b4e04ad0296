#pragma once

// What the two persistent kernels share.

#include "nets/recurrent/sweep_shared.h"

namespace anymat::recurrent {

/// Rows::at() with a constant size of block, which saves most of a stage's address arithmetic.
template <int size>
struct Addresses {
  template <class Element>
  static Element* in(const Rows& rows, int row, int block, int unit) {
    return rows.at<Element>(row, 0, unit) + block * (sizeof(Element) == 2 ? narrow_block(size) : size);
  }
};

/// That of a rank's token at the sweep's next step, or -1.
inline int next_row(const Order& order, int step, int rank) {
  const int next = step + (order.backward ? -1 : 1);
  return next < 0 || next >= order.length[rank] ? -1 : order.row(rank, next);
}

/// The most blocks of units that a stage loads for a token.
constexpr int token_blocks = 7;

/// One of those, from memory into the second-level cache.
template <class Cell, int size>
void prefetch_token(const Sweep& sweep, const Order& order, int row, int unit, int block) {
  using Address = Addresses<size>;
  if (row < 0 || unit >= size) return;
  const int gates = Cell::shape().gates, kept = Cell::shape().has_extra ? 2 : 1;
  const void* wanted = nullptr;
  if (!order.backward) {
    if (block >= gates) return;
    wanted = Address::template in<unsigned short>(sweep.inputs, row, block, unit);
    if (!Cell::shape().saturates) wanted = Address::template in<float>(sweep.inputs, row, block, unit);
  } else if (block < gates) {
    wanted = Address::template in<unsigned short>(sweep.gates, row, block, unit);
  } else if (block < gates + kept) {
    wanted = Address::template in<unsigned short>(sweep.kept, row, block - gates, unit);
  } else if (sweep.output.data != nullptr) {
    wanted = Address::template in<float>(sweep.output, row, 0, unit);
  }
  if (wanted != nullptr) asm volatile("prefetch.global.L2 [%0];" ::"l"(wanted));
}

}  // namespace anymat::recurrent
