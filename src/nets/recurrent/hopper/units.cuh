#pragma once

// Neighbouring units of one sequence, which a thread takes through cells_shared.h together.

#include "nets/recurrent/narrow.cuh"
#include "nets/recurrent/work_shared.h"

namespace anymat::recurrent {

template <class Element, int count>
struct alignas(sizeof(Element) * count) Several {
  Element at[count];
};

template <int count>
struct Units : Several<float, count> {
  Units() = default;
  Units(float value) : Units(of([&](int) { return value; })) {}

  template <class ValueOf>
  static Units of(const ValueOf& value_of) {
    Units units;
#pragma unroll
    for (int i = 0; i < count; ++i) units.at[i] = value_of(i);
    return units;
  }

  template <class Format>
  Several<unsigned, count / 2> as() const {
    Several<unsigned, count / 2> pairs;
#pragma unroll
    for (int i = 0; i < count / 2; ++i) pairs.at[i] = Format::pair(this->at[2 * i], this->at[2 * i + 1]);
    return pairs;
  }

  // clang-format off
  friend Units operator+(Units a, Units b) { return of([&](int i) { return a.at[i] + b.at[i]; }); }
  friend Units operator-(Units a, Units b) { return of([&](int i) { return a.at[i] - b.at[i]; }); }
  friend Units operator*(Units a, Units b) { return of([&](int i) { return a.at[i] * b.at[i]; }); }
  friend Units operator<(Units a, Units b) { return of([&](int i) { return a.at[i] < b.at[i]; }); }
  friend Units operator<=(Units a, Units b) { return of([&](int i) { return a.at[i] <= b.at[i]; }); }
  friend Units fma(Units a, Units b, Units c) { return of([&](int i) { return fmaf(a.at[i], b.at[i], c.at[i]); }); }
  friend Units select(Units is, Units a, Units b) { return of([&](int i) { return is.at[i] != 0 ? a.at[i] : b.at[i]; }); }
  friend Units hyperbolic(Units x) { return of([&](int i) { return quick_tanh(x.at[i]); }); }
  // clang-format on
  void operator+=(Units other) { *this = *this + other; }
};

}  // namespace anymat::recurrent
