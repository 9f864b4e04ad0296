#pragma once

// Powers of float32. The logarithm needs about 30 bits, so it is carried as the sum of two floats.

#include <bit>
#include <cstdint>
#include <numbers>
#include <utility>

#include "runtime/cpu/batch.h"

namespace anymat::element {

/// The sum of factor(k) x^(k - first), for k from `first` to `last`.
template <int first, int last, auto factor, class Floats>
Floats series(Floats x) {
  constexpr auto own = static_cast<float>(factor(first));
  if constexpr (first == last) {
    return Floats(own);
  } else {
    return fma(series<first + 1, last, factor>(x), x, Floats(own));
  }
}

/// log2((1 + s) / (1 - s)) is the sum of these times s^(2k + 1).
constexpr double log2_factor(int k) { return 2 / std::numbers::ln2 / (2 * k + 1); }
constexpr double exp2_factor(int k) { return k == 0 ? 1 : exp2_factor(k - 1) * std::numbers::ln2 / k; }
constexpr float beyond_float(double value) { return static_cast<float>(value - static_cast<float>(value)); }

/// Of a positive, normal x: a float, and the little that it lacks.
template <class Floats>
std::pair<Floats, Floats> long_log2(Floats x) {
  using Integers = xsimd::batch<std::int32_t, typename Floats::arch_type>;
  // x = 2^e m, with m within a factor of the root of 2 from 1.
  const auto bits = std::bit_cast<Integers>(x);
  const Integers shift = (bits - Integers(0x3F3504F3)) >> 23;
  const Floats e = xsimd::to_float(shift), m = std::bit_cast<Floats>(bits - (shift << 23)), one(1.0F);
  const Floats above = m - one, below = m + one, below_rest = (one - below) + m, inverse = one / below;
  const Floats s = above * inverse, s_rest = fma(-s, below_rest, fma(-s, below, above)) * inverse;
  const Floats square = s * s, factor(static_cast<float>(log2_factor(0))), lead = s * factor;
  const Floats tail = fma(square, series<1, 5, log2_factor>(square), Floats(beyond_float(log2_factor(0))));
  const Floats small = fma(s, tail, fma(s_rest, fma(square, factor, factor), fma(s, factor, -lead)));
  const Floats rough = e + lead, rest = ((e - rough) + lead) + small, total = rough + rest;
  return {total, (rough - total) + rest};
}

/// The power, to within one unit of its last place, and the lanes in which that holds.
template <class Floats>
auto usual_power(Floats base, Floats exponent) {
  using Integers = xsimd::batch<std::int32_t, typename Floats::arch_type>;
  const auto [logarithm, logarithm_rest] = long_log2(base);
  const Floats t = exponent * logarithm, t_rest = fma(exponent, logarithm_rest, fma(exponent, logarithm, -t));
  // The sum's lowest bits are the whole number nearest to t.
  const Floats rounder(0x1.8p23F), shifted = t + rounder, r = t - (shifted - rounder);
  const Floats one(1.0F), ln2(std::numbers::ln2_v<float>), lead = fma(r, ln2, one);
  const Floats tail = fma(r, series<2, 8, exp2_factor>(r), Floats(beyond_float(std::numbers::ln2)));
  const Floats small = fma(r, tail, fma(r, ln2, one - lead));
  const Floats power = lead + fma(lead + small, t_rest * ln2, small);
  return std::pair(
      std::bit_cast<Floats>(std::bit_cast<Integers>(power) + (std::bit_cast<Integers>(shifted) << 23)),
      (base > 2e-38F) & (base < 1e38F) & (fabs(exponent) <= 32.0F) & (fabs(t) < 125.0F));
}

}  // namespace anymat::element
