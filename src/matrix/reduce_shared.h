#pragma once

#include "matrix/element_shared.h"
#include "matrix/work_shared.h"

namespace anymat {

template <Reduction reduction, class T>
T combine(T a, T b) {
  if constexpr (reduction == Reduction::sum) return functor::add_op::of(a, b);
  if constexpr (reduction == Reduction::max) return functor::maximum_op::of(a, b);
  if constexpr (reduction == Reduction::min) return functor::minimum_op::of(a, b);
}

/// The value that changes no result.
template <Reduction reduction>
double neutral() {
  const double infinity = __builtin_bit_cast(double, 0x7FF0000000000000ULL);
  return reduction == Reduction::sum ? 0 : reduction == Reduction::max ? -infinity : infinity;
}

}  // namespace anymat
