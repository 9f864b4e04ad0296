#include <algorithm>

#include "anymat/interruptible.h"
#include "learn/nmf/descent.h"
#include "matrix/cpu/kernels.h"
#include "matrix/sparse/host_rows.h"
#include "runtime/cpu/simd.h"

namespace anymat::learn {

template <cpu::Isa, class T>
void descend_simd(const DescentArguments& a) {
  using Batch = xsimd::batch<T>;
  constexpr std::int64_t lanes = Batch::size;
  const std::int64_t width = a.width;
  const int padded = static_cast<int>(round_up(width, descent_block));
  const Progress* const progress = Interruptible::current();
  const auto solve = [&](std::int64_t begin, std::int64_t end) {
    if (progress != nullptr) progress->throw_if_cancelled();
    T *const w = reinterpret_cast<T*>(cpu::thread_scratch()), *const targets = w + padded * lanes;
    for (std::int64_t first = begin; first < end; first += lanes) {
      const std::int64_t rows = std::min(lanes, end - first);
      T* const solutions = static_cast<T*>(a.solutions) + first * width;
      if (first == begin || rows < lanes) std::fill_n(w, 2 * padded * lanes, T(0));
      cpu::transpose(solutions, width, w, lanes, rows, width);
      cpu::transpose(static_cast<const T*>(a.targets) + first * width, width, targets, lanes, rows, width);
      descend<descent_block>(reinterpret_cast<Batch*>(w), reinterpret_cast<const Batch*>(targets),
                             static_cast<const T*>(a.gram), padded, a);
      cpu::transpose(w, lanes, solutions, width, width, rows);
    }
  };
  sparse::for_ranges(a.end, solve,
                     round_up(divide_up(1 << 19, width * padded * std::min(a.sweeps, 8)), lanes));
}

template void descend_simd<cpu::this_isa, float>(const DescentArguments&);
template void descend_simd<cpu::this_isa, double>(const DescentArguments&);

}  // namespace anymat::learn
