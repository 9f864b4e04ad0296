#pragma once

// Coordinate descent for w >= 0 that minimises w G w' / 2 - w . a (Cichocki and Phan, 2009). V holds one
// element of several rows on the CPU, and of one on a GPU. A row stops for itself, so no bit depends on its
// neighbours.

#include "matrix/math_shared.h"

namespace anymat::learn {

/// Widths are padded to a multiple of the first, or on a GPU, if they are over half a panel, of that.
constexpr int descent_block = 8, descent_threads = 64;

/// In panels.cu a warp takes so many rows, and so many coordinates at a time.
constexpr int panel = 32;
/// It keeps the rows, and one square. Both are padded against bank conflicts.
constexpr int floats_per_warp(int padded) { return panel * (padded + 4) + panel * (panel + 4); }

struct DescentArguments {
  Int64 first{}, end{};
  /// Rows of `width`.
  void* solutions{};
  const void* targets{};
  /// G, padded, and below it the inverses of its diagonal, which are 0 where that is.
  const void* gram{};
  /// For panels.cu: G in the order in which it is read.
  void* fragments{};
  int width{}, sweeps{};
  /// A row stops when a sweep changes less than this share of its squares.
  double tolerance{};
};

#ifdef __CUDACC_RTC__
#define ANYMAT_UNROLLED _Pragma("unroll")
inline bool any(bool condition) { return condition; }
#elif defined(__GNUC__)
#define ANYMAT_UNROLLED _Pragma("GCC unroll 8")
#else
#define ANYMAT_UNROLLED
#endif

/// What a sweep has done to a row so far.
template <class V>
struct Sweep {
  V is_moving, change, size;

  /// Steps along `count` neighbouring coordinates, given their slopes, their square of G and its inverses.
  template <int count, class T>
  void step_along(V* w, V (&slopes)[count], const T* square, int pitch, const T* inverses) {
    using element::select;
    const V zero(T(0));
    ANYMAT_UNROLLED
    for (int b = 0; b < count; ++b) {
      const T* const couplings = square + b * pitch;
      const V old = w[b], unbounded = old - slopes[b] * (is_moving * V(inverses[b]));
      const V updated = select(unbounded > zero, unbounded, zero), step = updated - old;
      w[b] = updated;
      change = fma(step * step, V(couplings[b]), change);
      size = fma(updated * updated, V(couplings[b]), size);
      ANYMAT_UNROLLED
      for (int later = b + 1; later < count; ++later)
        slopes[later] = fma(step, V(couplings[later]), slopes[later]);
    }
  }

  template <class T>
  void end(T tolerance) {
    using element::select;
    const V zero(T(0));
    is_moving = select(change > size * V(tolerance), is_moving, zero);
    change = size = zero;
  }
};

/// `block` coordinates share one pass over w.
template <int block, class V, class T>
void descend(V* w, const V* targets, const T* gram, int padded, const DescentArguments& a) {
  const V zero(T(0));
  Sweep<V> sweep{V(T(1)), zero, zero};
  for (int done = 0; done < a.sweeps && any(sweep.is_moving > zero); ++done) {
    for (int first = 0; first < padded; first += block) {
      V slopes[block];
      ANYMAT_UNROLLED
      for (int b = 0; b < block; ++b) slopes[b] = -targets[first + b];
      for (int other = 0; other < a.width; ++other) {
        const V own = w[other];
        ANYMAT_UNROLLED
        for (int b = 0; b < block; ++b) slopes[b] = fma(own, V(gram[other * padded + first + b]), slopes[b]);
      }
      sweep.step_along(w + first, slopes, gram + first * padded + first, padded,
                       gram + padded * padded + first);
    }
    sweep.end(T(a.tolerance));
  }
}

}  // namespace anymat::learn
