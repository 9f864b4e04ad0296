#pragma once

// The maths of each cell, for one unit of one token. T is a scalar, or on the CPU a batch of units.
//
// A step has one or two phases. Going forward, a phase gets `sums`, the products of its gates' recurrent
// weights with the operand that the phase before it returned. Going backward, it gets the gradient of the
// operand that it had returned.

#include "matrix/functors_shared.h"
#include "nets/recurrent/sweep_shared.h"

namespace anymat::recurrent {

template <class T>
struct Unit {
  /// The input's products and the biases, which forward() turns into activations.
  T gate[4];
  T h, c;
  /// What backward() needs beside the activations and the old h.
  T extra;
  /// The biases of sums that have their own gradient, and the peepholes.
  T sum_bias, peephole[peephole_count];
};

template <class T>
struct UnitGradient {
  /// Of the new state, which backward() turns into that of the old, less what passes through the products.
  T h, c;
  T slot[4], peephole[peephole_count];
};

template <class T>
T hyperbolic(T x) {
  return functor::any_tanh(x);
}

template <class T>
T logistic(T x) {
  return fma(hyperbolic(x * T(0.5F)), T(0.5F), T(0.5F));
}

/// The slopes of these two, from their values.
template <class T>
T hyperbolic_slope(T y) {
  return T(1) - y * y;
}

template <class T>
T logistic_slope(T y) {
  return y * (T(1) - y);
}

/// Gates i, f, g, o. `extra` is the old c.
struct Lstm {
  static constexpr CellShape shape() { return {4, 4, 1, 4, true, true}; }

  template <int, class T>
  static T forward(Unit<T>& u, const T* sums) {
    const T i = u.gate[0] = logistic(fma(u.peephole[0], u.c, u.gate[0] + sums[0]));
    const T f = u.gate[1] = logistic(fma(u.peephole[1], u.c, u.gate[1] + sums[1]));
    const T g = u.gate[2] = hyperbolic(u.gate[2] + sums[2]);
    u.extra = u.c;
    u.c = fma(f, u.c, i * g);
    const T o = u.gate[3] = logistic(fma(u.peephole[2], u.c, u.gate[3] + sums[3]));
    return u.h = o * hyperbolic(u.c);
  }

  template <int, class T>
  static void backward(const Unit<T>& u, UnitGradient<T>& d, T of_operand) {
    const T i = u.gate[0], f = u.gate[1], g = u.gate[2], o = u.gate[3];
    const T c = fma(f, u.extra, i * g), squashed = hyperbolic(c), dh = d.h + of_operand;
    d.slot[3] = dh * squashed * logistic_slope(o);
    const T dc = fma(d.slot[3], u.peephole[2], fma(dh * o, hyperbolic_slope(squashed), d.c));
    d.slot[0] = dc * g * logistic_slope(i);
    d.slot[1] = dc * u.extra * logistic_slope(f);
    d.slot[2] = dc * i * hyperbolic_slope(g);
    d.peephole[0] = d.slot[0] * u.extra;
    d.peephole[1] = d.slot[1] * u.extra;
    d.peephole[2] = d.slot[3] * c;
    d.c = fma(d.slot[0], u.peephole[0], fma(d.slot[1], u.peephole[1], dc * f));
    d.h = T(0);
  }
};

/// What both GRUs end with: gates r, z, n, and h' = z h + (1 - z) n.
struct Gru {
  template <class T>
  static T blend(Unit<T>& u, T z, T candidate) {
    const T n = u.gate[2] = hyperbolic(candidate);
    return u.h = fma(z, u.h - n, n);
  }

  template <class T>
  static void unblend(const Unit<T>& u, UnitGradient<T>& d, T of_operand) {
    const T z = u.gate[1], n = u.gate[2], dh = d.h + of_operand;
    d.slot[1] = dh * (u.h - n) * logistic_slope(z);
    d.slot[2] = dh * (T(1) - z) * hyperbolic_slope(n);
    d.h = dh * z;
  }
};

/// `extra` is the sum that r resets.
struct GruResetAfter : Gru {
  static constexpr CellShape shape() { return {3, 2, 1, 4, false, true}; }

  template <int, class T>
  static T forward(Unit<T>& u, const T* sums) {
    u.gate[0] = logistic(u.gate[0] + sums[0]);
    u.gate[1] = logistic(u.gate[1] + sums[1]);
    u.extra = sums[2] + u.sum_bias;
    return blend(u, u.gate[1], fma(u.gate[0], u.extra, u.gate[2]));
  }

  template <int, class T>
  static void backward(const Unit<T>& u, UnitGradient<T>& d, T of_operand) {
    unblend(u, d, of_operand);
    d.slot[0] = d.slot[2] * u.extra * logistic_slope(u.gate[0]);
    d.slot[3] = d.slot[2] * u.gate[0];
  }
};

/// `extra` is r h, the second phase's operand. `c` carries z, or its gradient, from one phase to the other.
struct GruResetBefore : Gru {
  static constexpr CellShape shape() { return {3, 2, 2, 3, true, true}; }

  template <int phase, class T>
  static T forward(Unit<T>& u, const T* sums) {
    if constexpr (phase == 0) {
      u.gate[0] = logistic(u.gate[0] + sums[0]);
      u.c = u.gate[1] = logistic(u.gate[1] + sums[1]);
      return u.extra = u.gate[0] * u.h;
    } else {
      return blend(u, u.c, u.gate[2] + sums[0]);
    }
  }

  template <int phase, class T>
  static void backward(const Unit<T>& u, UnitGradient<T>& d, T of_operand) {
    if constexpr (phase == 0) {
      d.slot[0] = of_operand * u.h * logistic_slope(u.gate[0]);
      d.slot[1] = d.c;
      d.h = fma(of_operand, u.gate[0], d.h);
    } else {
      unblend(u, d, of_operand);
      d.c = d.slot[1];
    }
  }
};

template <bool rectifies>
struct Rnn {
  static constexpr CellShape shape() { return {1, 1, 1, 1, false, false, !rectifies}; }

  template <int, class T>
  static T forward(Unit<T>& u, const T* sums) {
    using element::select;
    const T a = u.gate[0] + sums[0];
    return u.h = u.gate[0] = rectifies ? select(a < T(0), T(0), a) : hyperbolic(a);
  }

  template <int, class T>
  static void backward(const Unit<T>& u, UnitGradient<T>& d, T of_operand) {
    using element::select;
    const T dh = d.h + of_operand;
    d.slot[0] = rectifies ? select(u.gate[0] <= T(0), T(0), dh) : dh * hyperbolic_slope(u.gate[0]);
    d.h = T(0);
  }
};

}  // namespace anymat::recurrent
