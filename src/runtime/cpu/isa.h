#pragma once

#include <cstdint>
#include <string_view>

#if defined(__x86_64__) || defined(_M_X64)
#define ANYMAT_X86 1
#endif

namespace anymat::cpu {

/// The baseline is SSE2 on x86-64 and NEON on 64-bit Arm.
enum class Isa : std::uint8_t { baseline, avx2, avx512 };

/// The best set that this CPU and operating system support, capped by ANYMAT_CPU (sse2, avx2, avx512).
Isa isa();
std::string_view name_of(Isa isa);

/// Calls `body.operator()<isa()>()`. A header declares `template <cpu::Isa> void work(...)`, and
/// work_simd.cpp, which the build compiles once per set, defines it and instantiates it for `this_isa`.
template <class Body>
decltype(auto) dispatch(Body&& body) {
#ifdef ANYMAT_X86
  if (isa() == Isa::avx512) return body.template operator()<Isa::avx512>();
  if (isa() == Isa::avx2) return body.template operator()<Isa::avx2>();
#endif
  return body.template operator()<Isa::baseline>();
}

#ifdef ANYMAT_ISA
constexpr Isa this_isa = Isa::ANYMAT_ISA;
#endif

}  // namespace anymat::cpu
