#pragma once

// For *_simd.cpp files. Internal linkage gives each instruction set its own copy.

#include <cstdint>
#include <utility>

#include "runtime/cpu/isa.h"

#ifdef ANYMAT_X86
#include <xmmintrin.h>
#endif

namespace anymat::cpu {

/// How many vectors a kernel can keep in registers, beside its operands.
#ifdef ANYMAT_X86
constexpr int accumulator_registers = this_isa == Isa::avx512 ? 24 : 12;
#else
constexpr int accumulator_registers = 24;
#endif

#ifdef _MSC_VER
#define ANYMAT_FLATTEN [[msvc::flatten]]
#define ANYMAT_NOINLINE [[msvc::noinline]]
#else
#define ANYMAT_FLATTEN [[gnu::flatten]]
#define ANYMAT_NOINLINE [[gnu::noinline]]
#endif

// Before a loop whose iterations touch no common element: vectorise it as a loop, with no test for overlap.
#if defined(__clang__)
#define ANYMAT_INDEPENDENT_ITERATIONS _Pragma("clang loop unroll(disable)")
#elif defined(_MSC_VER)
#define ANYMAT_INDEPENDENT_ITERATIONS __pragma(loop(ivdep))
#else
#define ANYMAT_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

/// body(0) to body(count - 1) with constant indices, which lets arrays live in registers.
template <int count, class Body>
static inline void unrolled(const Body& body) {
  [&]<int... index>(std::integer_sequence<int, index...>) {
    (body(std::integral_constant<int, index>{}), ...);
  }(std::make_integer_sequence<int, count>{});
}

/// to[c * to_step + r] = from[r * from_step + c].
template <class T>
static inline void transpose(const T* from, std::int64_t from_step, T* to, std::int64_t to_step,
                             std::int64_t rows, std::int64_t cols) {
  std::int64_t done_rows = 0, done_cols = 0;
#ifdef ANYMAT_X86
  if constexpr (sizeof(T) >= 4) {
    constexpr int side = 16 / sizeof(T);
    done_rows = rows / side * side;
    done_cols = cols / side * side;
    for (std::int64_t r = 0; r < done_rows; r += side) {
      for (std::int64_t c = 0; c < done_cols; c += side) {
        __m128 x[side];
        unrolled<side>([&](auto i) {
          x[i] = _mm_loadu_ps(reinterpret_cast<const float*>(from + (r + i) * from_step + c));
        });
        if constexpr (side == 4) {
          _MM_TRANSPOSE4_PS(x[0], x[1], x[2], x[3]);
        } else {
          const __m128 first = _mm_movelh_ps(x[0], x[1]);
          x[1] = _mm_movehl_ps(x[1], x[0]);
          x[0] = first;
        }
        unrolled<side>(
            [&](auto i) { _mm_storeu_ps(reinterpret_cast<float*>(to + (c + i) * to_step + r), x[i]); });
      }
    }
  }
#endif
  for (std::int64_t c = done_cols; c < cols; ++c) {
    for (std::int64_t r = 0; r < done_rows; ++r) to[c * to_step + r] = from[r * from_step + c];
  }
  for (std::int64_t r = done_rows; r < rows; ++r) {
    for (std::int64_t c = 0; c < cols; ++c) to[c * to_step + r] = from[r * from_step + c];
  }
}

/// Into the second-level cache.
static inline void prefetch(const void* address) {
#ifdef ANYMAT_X86
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T1);
#else
  __builtin_prefetch(address, 0, 2);
#endif
}

}  // namespace anymat::cpu
