#pragma once

// For *_simd.cpp files. Internal linkage gives each instruction set its own copy.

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
#else
#define ANYMAT_FLATTEN [[gnu::flatten]]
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

/// Into the second-level cache.
static inline void prefetch(const void* address) {
#ifdef ANYMAT_X86
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T1);
#else
  __builtin_prefetch(address, 0, 2);
#endif
}

}  // namespace anymat::cpu
