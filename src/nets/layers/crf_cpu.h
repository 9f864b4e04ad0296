#pragma once

#include <cstdint>

#include "runtime/cpu/isa.h"

namespace anymat::nets {

/// All rows are `pitch` long, which is a multiple of 16, and padded with `forbidden`.
template <class T>
struct PaddedChains {
  /// The start row, the end row, the transitions, and their transpose.
  const T* weights;
  const std::int64_t* offsets;
  /// For each token, its emissions; then its forward scores; then, with `counts`, their gradient.
  T* scores;
  /// For each token, its tag: given for a loss, else found.
  int* tags;
  /// For each sequence. Null to decode.
  T* losses;
  /// For a gradient, else null: room for each token; and for each sequence, zeros that become the gradient of
  /// the start row, the end row and the transitions.
  T *arrivals, *counts;
  int size, pitch;
};

template <cpu::Isa, class T>
void run_chain_simd(const PaddedChains<T>& chains, std::int64_t sequence);

}  // namespace anymat::nets
