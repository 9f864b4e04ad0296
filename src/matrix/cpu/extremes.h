#pragma once

// The extreme of a run of elements, and its place. For *_simd.cpp files.

#include <cstdint>
#include <type_traits>

#include "matrix/reducers_shared.h"
#include "runtime/cpu/batch.h"
#include "runtime/cpu/simd.h"

namespace anymat::cpu {

/// R is a reducer of extremes. Which of two zeros is met first depends on how work is cut, so it is always
/// +0.
template <class R, class T>
static T extreme_in(const T* x, std::int64_t count) {
  const auto better = [](auto a, auto b) { return R::seeks_max ? (a > b ? a : b) : (a < b ? a : b); };
  if constexpr (!is_real<T>) {
    using Number = std::conditional_t<sizeof(T) == 1, std::uint8_t, T>;
    const auto* numbers = reinterpret_cast<const Number*>(x);
    constexpr std::int64_t size = 128 / sizeof(T);
    Number best = R::start(), lanes[size];
    std::int64_t done = 0;
    for (Number& lane : lanes) lane = best;
    for (; done + size <= count; done += size) {
      for (std::int64_t i = 0; i < size; ++i) lanes[i] = better(numbers[done + i], lanes[i]);
    }
    for (std::int64_t i = 0; i < size && done > 0; ++i) best = better(lanes[i], best);
    for (; done < count; ++done) best = better(numbers[done], best);
    return best;
  } else {
    using Batch = xsimd::batch<T>;
    constexpr std::int64_t lanes = Batch::size;
    T best = R::start();
    typename R::Extra unused = 0;
    if (count >= 2 * lanes) {
      const auto of = [](Batch a, Batch b) { return R::seeks_max ? max(a, b) : min(a, b); };
      // A sum is NaN if a term is; if infinities made it so, the plain loop below finds that out.
      Batch extremes[2] = {R::start(), R::start()}, sums[2] = {T(0), T(0)};
      const auto take = [&](std::int64_t at, int chain) {
        const Batch a = Batch::load_unaligned(x + at), b = Batch::load_unaligned(x + at + lanes);
        extremes[chain] = of(extremes[chain], of(a, b));
        sums[chain] += a + b;
      };
      std::int64_t done = 0;
      for (; done + 4 * lanes <= count; done += 4 * lanes) take(done, 0), take(done + 2 * lanes, 1);
      if (done + 2 * lanes < count) take(done, 0);
      take(count - 2 * lanes, 1);
      if (const Batch sum = sums[0] + sums[1]; all(sum == sum)) {  // NOLINT(misc-redundant-expression)
        T values[lanes];
        of(extremes[0], extremes[1]).store_unaligned(values);
        for (std::int64_t half = lanes / 2; half > 0; half /= 2) {
          for (std::int64_t i = 0; i < half; ++i) values[i] = better(values[i], values[i + half]);
        }
        return values[0] + T(0);
      }
    }
    for (std::int64_t i = 0; i < count; ++i) R::add(best, unused, x[i], 0);
    return best + T(0);
  }
}

/// The first place of `value`, which is there.
template <class T>
static std::int64_t place_in(const T* x, std::int64_t count, T value) {
  std::int64_t place = 0;
  if constexpr (sizeof(T) > 1) {
    using Batch = xsimd::batch<T>;
    constexpr std::int64_t lanes = Batch::size;
    const auto holds = [&](std::int64_t at) { return Batch::load_unaligned(x + at) == Batch(value); };
    if (value == value) {  // NOLINT(misc-redundant-expression)
      while (place + 2 * lanes <= count && !any(holds(place) | holds(place + lanes))) place += 2 * lanes;
      if (place + lanes <= count && !any(holds(place))) place += lanes;
    }
  }
  while (x[place] != value && x[place] == x[place]) ++place;  // NOLINT(misc-redundant-expression)
  return place;
}

}  // namespace anymat::cpu
