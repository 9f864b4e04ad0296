#pragma once

// The batch forms of what matrix/math_shared.h gives for scalars. A lane's result never depends on its
// neighbours, or it would depend on how work is cut into tiles.

#include <array>
#include <cmath>
#include <limits>
#include <xsimd/xsimd.hpp>

namespace anymat::element {

using std::copysign, std::fmod, std::lgamma, std::rint, std::tgamma;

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

/// xsimd's pow loses digits as the result grows. In float64 enough are left for a float32.
template <class T>
xsimd::batch<T> real_power(xsimd::batch<T> base, xsimd::batch<T> exponent) {
  const auto exact = [&] { return each([](T x, T y) { return std::pow(x, y); }, base, exponent); };
  if constexpr (sizeof(T) == 8) {
    return exact();
  } else {
    using Wide = xsimd::batch<double>;
    const auto bases = lanes_of(base), exponents = lanes_of(exponent);
    std::array<double, bases.size()> x, y;
    std::array<T, bases.size()> powers;
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = bases[i], y[i] = exponents[i];
    for (std::size_t i = 0; i < x.size(); i += Wide::size) {
      exp(Wide::load_unaligned(&y[i]) * log(Wide::load_unaligned(&x[i]))).store_unaligned(&x[i]);
    }
    for (std::size_t i = 0; i < x.size(); ++i) powers[i] = static_cast<T>(x[i]);
    constexpr T infinite = std::numeric_limits<T>::infinity();
    const auto usual = (base > T(0)) & (base < infinite) & (fabs(exponent) < infinite);
    const auto quick = xsimd::batch<T>::load_unaligned(powers.data());
    return all(usual) ? quick : select(usual, quick, exact());
  }
}

}  // namespace anymat::element
