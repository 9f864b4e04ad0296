#include "runtime/cpu/isa.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "runtime/fail.h"
#include "runtime/settings.h"

#if defined(ANYMAT_X86) && defined(_MSC_VER)
#include <isa_availability.h>
extern "C" int __isa_available;
#endif

namespace anymat::cpu {
namespace {

#ifdef ANYMAT_X86
constexpr std::array<std::string_view, 3> names{"sse2", "avx2", "avx512"};
#else
constexpr std::array<std::string_view, 1> names{"neon"};
#endif

// Not xsimd's detection: version 8 does not ask whether the operating system saves the registers.
Isa supported() {
#if defined(ANYMAT_X86) && defined(_MSC_VER)
  if (__isa_available >= __ISA_AVAILABLE_AVX512) return Isa::avx512;
  if (__isa_available >= __ISA_AVAILABLE_AVX2) return Isa::avx2;
#elif defined(ANYMAT_X86)
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512cd")) {
    return Isa::avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Isa::avx2;
#endif
  return Isa::baseline;
}

Isa choose() {
  const std::string cap = setting("ANYMAT_CPU").value_or("");
  if (cap.empty()) return supported();
  const auto found = std::ranges::find(names, cap) - names.begin();
  if (found == std::ssize(names)) {
    fail<InvalidArgument>("ANYMAT_CPU is '{}'; unset it, or use one of: {}", cap, fmt::join(names, ", "));
  }
  return std::min(supported(), static_cast<Isa>(found));
}

}  // namespace

Isa isa() {
  static const Isa chosen = choose();
  return chosen;
}

std::string_view name_of(Isa isa) { return names.at(static_cast<std::size_t>(isa)); }

}  // namespace anymat::cpu
