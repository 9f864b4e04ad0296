#pragma once

#include "matrix/call_shared.h"

namespace anymat::nets {

/// Stands for minus infinity, without making NaN.
constexpr double forbidden = -1e30;

/// What is less likely than e to this power counts as impossible, so that no result is denormal.
template <class T>
constexpr T least_exponent = sizeof(T) == 4 ? -40 : -300;

/// How a thread block shares out the pairs of tags.
struct ChainPlan {
  int tags;

  /// Whether each thread keeps its transitions, and their counts, in registers.
  constexpr bool is_resident() const { return tags <= 128; }
  /// The neighbouring threads that work on one tag.
  constexpr int lanes() const { return tags <= 32 ? 4 : is_resident() ? 8 : 32; }
  constexpr int threads() const { return is_resident() ? (tags * lanes() + 31) / 32 * 32 : 1024; }
};

/// The argument of crf.cu. All is contiguous.
template <class T>
struct ChainArguments {
  const T *emissions, *start, *end, *transitions;
  /// The transposed transitions, unless they are resident.
  const T* turned;
  const Int64* offsets;
  /// For each token, its tag: given for a loss, else found.
  int* tags;
  /// For each sequence.
  T* losses;
  /// Room for each token's tags. With `counts`, `scores` becomes the emissions' gradient.
  T *scores, *arrivals;
  /// For each sequence, the gradients of the start row, the end row and the transitions; or null.
  T* counts;
  Int64 first_sequence;
  /// A sequence of up to so many tokens is worked on in shared memory.
  int most_staged;
};

}  // namespace anymat::nets
