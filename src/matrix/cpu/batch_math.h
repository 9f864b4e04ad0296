#pragma once

// The batch forms of what matrix/math_shared.h gives for scalars. A lane's result never depends on its
// neighbours, or it would depend on how work is cut into tiles.

#include <array>
#include <cmath>

#include "runtime/cpu/batch.h"

namespace anymat::element {

using std::copysign, std::fmod, std::lgamma, std::pow, std::rint;

template <class T>
std::array<T, xsimd::batch<T>::size> lanes_of(xsimd::batch<T> batch) {
  std::array<T, xsimd::batch<T>::size> lanes;
  batch.store_unaligned(lanes.data());
  return lanes;
}

template <class Function, class T, class... Rest>
xsimd::batch<T> each(const Function& function, xsimd::batch<T> a, Rest... rest) {
  return [&](auto lanes, const auto&... others) {
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = function(lanes[i], others[i]...);
    return xsimd::batch<T>::load_unaligned(lanes.data());
  }(lanes_of(a), lanes_of(rest)...);
}

/// Past this, xsimd's exp gives 0 or infinity, some way before the true value does.
template <class T>
constexpr T exp_limit = sizeof(T) == 4 ? 87 : 708;

template <class T>
xsimd::batch<T> exponential(xsimd::batch<T> x) {
  const auto far = fabs(x) > exp_limit<T>;
  const xsimd::batch<T> root = exp(select(far, x * T(0.5), x));
  return select(far, root * root, root);
}

template <class T>
xsimd::batch<T> exponential_less_1(xsimd::batch<T> x) {
  const auto far = x > exp_limit<T>;
  return any(far) ? select(far, exponential(x), expm1(x)) : expm1(x);
}

/// The C library's is slow, and xsimd's loses digits: but in float64 enough are left for a float32.
template <class T>
xsimd::batch<T> gamma_function(xsimd::batch<T> x) {
  const auto exact = [&] { return each([](T value) { return std::tgamma(value); }, x); };
  if constexpr (sizeof(T) == 8) {
    return exact();
  } else {
    const auto usual = (x > T(0)) & (x < T(35));
    auto lanes = lanes_of(select(usual, x, xsimd::batch<T>(1)));
    std::array<double, lanes.size()> wide;
    for (std::size_t i = 0; i < wide.size(); ++i) wide[i] = lanes[i];
    for (std::size_t i = 0; i < wide.size(); i += xsimd::batch<double>::size) {
      tgamma(xsimd::batch<double>::load_unaligned(&wide[i])).store_unaligned(&wide[i]);
    }
    for (std::size_t i = 0; i < wide.size(); ++i) lanes[i] = static_cast<T>(wide[i]);
    const auto quick = xsimd::batch<T>::load_unaligned(lanes.data());
    return all(usual) ? quick : select(usual, quick, exact());
  }
}

}  // namespace anymat::element
