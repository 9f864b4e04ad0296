#pragma once

// Rows of any width in vectors, with no padding and no scalar remainder. For *_simd.cpp files.

#include <bit>
#include <cstdint>
#include <type_traits>

#include "runtime/cpu/batch.h"
#include "runtime/cpu/simd.h"

namespace anymat::cpu {

template <class T>
constexpr T lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/// Keeps the loop around it scalar: GCC would gather into vectors and then add their lanes one by one, at
/// half the speed.
static inline void keep_loop_scalar() {
#ifdef __GNUC__
  __asm__ volatile("");
#endif
}

/// Stands in for a batch in rows that are shorter than any.
template <class T, int count, Isa = this_isa>
struct ShortBatch {
  using value_type = T;  // NOLINT(readability-identifier-naming)
  static constexpr int size = count;

  ShortBatch() = default;
  explicit ShortBatch(T value) {
    unrolled<count>([&](auto i) { at[i] = value; });
  }
  static ShortBatch load_unaligned(const T* from) {
    ShortBatch loaded;
    unrolled<count>([&](auto i) { loaded.at[i] = from[i]; });
    return loaded;
  }
  void store_unaligned(T* to) const {
    unrolled<count>([&](auto i) { to[i] = at[i]; });
  }
  friend ShortBatch fma(const ShortBatch& a, const ShortBatch& b, ShortBatch c) {
    unrolled<count>([&](auto i) { c.at[i] += a.at[i] * b.at[i]; });
    return c;
  }
  friend ShortBatch operator+(ShortBatch a, const ShortBatch& b) {
    unrolled<count>([&](auto i) { a.at[i] += b.at[i]; });
    return a;
  }

  T at[count];
};

/// The processor's own vectors where it has them: compilers take overlapping ShortBatches apart.
template <class T, int count, class Own = xsimd::make_sized_batch_t<T, count>>
using SizedBatch = std::conditional_t<std::is_void_v<Own>, ShortBatch<T, count>, Own>;

/// A row of `count` batches, in registers. The last one ends where the row does, so it may overlap the one
/// before it: no width needs padding.
template <class Batch, int count>
struct RowSum {
  using T = typename Batch::value_type;

  explicit RowSum(std::int64_t width) : last(width - Batch::size) {
    unrolled<count>([&](auto v) { sums[v] = Batch(T(0)); });
  }

  std::int64_t start(int v) const {
    return v + 1 < count ? v * std::int64_t{Batch::size} : count > 1 ? last : 0;
  }

  void add(T weight, const T* row) {
    const Batch factor(weight);
    unrolled<count>([&](auto v) { sums[v] = fma(factor, Batch::load_unaligned(row + start(v)), sums[v]); });
  }

  /// Calls add_to(a RowSum, k) for each k from `begin` to `end`, and gathers what that adds.
  template <class AddTo>
  void add_each(std::int64_t begin, std::int64_t end, const AddTo& add_to) {
    std::int64_t k = begin;
    if constexpr (count <= 2) {
      // So few sums would each wait for their last addition.
      const RowSum zero(last + Batch::size);
      RowSum second = zero, third = zero, fourth = zero;
      for (; k + 4 <= end; k += 4) {
        add_to(*this, k);
        add_to(second, k + 1);
        add_to(third, k + 2);
        add_to(fourth, k + 3);
        keep_loop_scalar();
      }
      unrolled<count>(
          [&](auto v) { sums[v] = (sums[v] + second.sums[v]) + (third.sums[v] + fourth.sums[v]); });
    }
    for (; k < end; ++k) add_to(*this, k), keep_loop_scalar();
  }

  void store(T* row) const {
    unrolled<count>([&](auto v) { sums[v].store_unaligned(row + start(v)); });
  }

  /// row = alpha * the sums + beta * row. With beta 0, the row is not read.
  void store(T* row, T alpha, T beta) const {
    RowSum result(last + Batch::size);
    if (beta != 0) result.add(beta, row);
    unrolled<count>([&](auto v) { result.sums[v] = fma(Batch(alpha), sums[v], result.sums[v]); });
    result.store(row);
  }

  Batch sums[count];
  std::int64_t last;
};

constexpr int most_batches = 8;

/// Calls `body.operator()<Sum>()` with the RowSum for a width of up to most_batches whole batches.
template <class T, class Body>
static void with_row_sum(std::int64_t width, const Body& body) {
  using Batch = xsimd::batch<T>;
  constexpr int lanes = Batch::size;
  unrolled<most_batches>([&](auto i) {
    if (width >= lanes && (width - 1) / lanes == i) body.template operator()<RowSum<Batch, i + 1>>();
  });
  unrolled<std::countr_zero(unsigned{lanes})>([&](auto i) {
    constexpr int size = 1 << i;
    if (width == size) body.template operator()<RowSum<SizedBatch<T, size>, 1>>();
    if constexpr (size > 1) {
      if (width > size && width < 2 * size) body.template operator()<RowSum<SizedBatch<T, size>, 2>>();
    }
  });
}

/// Calls `body.operator()<Batch>()` with the widest batch that fits a row, or else with one of one element.
template <class T, int lanes = xsimd::batch<T>::size, class Body>
static inline void with_fitting_batch(std::int64_t width, const Body& body) {
  if constexpr (lanes > 1) {
    constexpr int fewer = std::is_void_v<xsimd::make_sized_batch_t<T, lanes / 2>> ? 1 : lanes / 2;
    if (width < lanes) return with_fitting_batch<T, fewer>(width, body);
  }
  body.template operator()<SizedBatch<T, lanes>>();
}

/// The lanes of sums[i] add up to own * rows[i]. The width is at least a Batch.
template <int count, class Batch, class T>
static inline void multiply_rows(const T* own, const T* const (&rows)[count], std::int64_t width,
                                 Batch (&sums)[count]) {
  constexpr std::int64_t lanes = Batch::size;
  unrolled<count>([&](auto i) { sums[i] = Batch(T(0)); });
  const std::int64_t last = width - lanes;
  std::int64_t at = 0;
  for (; at <= last; at += lanes) {
    const Batch left = Batch::load_unaligned(own + at);
    unrolled<count>([&](auto i) { sums[i] = fma(left, Batch::load_unaligned(rows[i] + at), sums[i]); });
    keep_loop_scalar();
  }
  if constexpr (lanes > 1) {
    if (at == width) return;
    // The last batch ends where the row does, and so begins with lanes that are done.
    const auto is_new = Batch::load_unaligned(lane_numbers<T>) >= Batch(static_cast<T>(at - last));
    const Batch left = Batch::load_unaligned(own + last);
    unrolled<count>([&](auto i) {
      sums[i] = select(is_new, fma(left, Batch::load_unaligned(rows[i] + last), sums[i]), sums[i]);
    });
  }
}

/// Lane n gets the sum of batches[n], which may be overwritten.
template <class Batch>
static inline Batch sum_of_each(Batch* batches) {
#ifdef __AVX512F__
  // The haddp of xsimd 8 gives the sums of 16 floats out of order.
  if constexpr (Batch::size == 16) {
    const __m512i evens = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30),
                  odds = _mm512_add_epi32(evens, _mm512_set1_epi32(1));
    const auto pair_up = [&](auto n) {
      const __m512 first = batches[2 * n], second = batches[2 * n + 1];
      batches[n] = _mm512_add_ps(_mm512_permutex2var_ps(first, evens, second),
                                 _mm512_permutex2var_ps(first, odds, second));
    };
    unrolled<8>(pair_up), unrolled<4>(pair_up), unrolled<2>(pair_up), unrolled<1>(pair_up);
    return batches[0];
  }
#endif
  return xsimd::haddp(batches);
}

/// out[i] = the sum of sums[i], which may be overwritten.
template <int count, class Batch, class T>
static inline void add_lanes(Batch (&sums)[count], T* out) {
  constexpr int lanes = Batch::size;
  if constexpr (lanes == 1) {
    unrolled<count>([&](auto i) { sums[i].store_unaligned(out + i); });
  } else if constexpr (count % lanes == 0) {
    unrolled<count / lanes>([&](auto i) { sum_of_each(sums + i * lanes).store_unaligned(out + i * lanes); });
  } else {
    unrolled<count>([&](auto i) { out[i] = hadd(sums[i]); });
  }
}

}  // namespace anymat::cpu
