#pragma once

// The batch forms of what matrix/math_shared.h gives for scalars. A lane's result never depends on its
// neighbours, or it would depend on how work is cut into tiles.

#include <array>
#include <cmath>

#include "matrix/cpu/batch_power.h"
#include "runtime/cpu/batch.h"

namespace anymat::element {

using std::copysign, std::fabs, std::fmod, std::lgamma, std::rint;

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
  if (!any(far)) return exp(x);
  const xsimd::batch<T> root = exp(select(far, x * T(0.5), x));
  return select(far, root * root, root);
}

template <class T>
xsimd::batch<T> exponential_less_1(xsimd::batch<T> x) {
  const auto far = x > exp_limit<T>;
  return any(far) ? select(far, exponential(x), expm1(x)) : expm1(x);
}

template <class T>
xsimd::batch<T> gamma_function(xsimd::batch<T> x) {
  // Far out, MinGW's tgamma hangs or gives NaN. There the result is infinite, or repeats with period 2.
  const auto exact = [](T value) {
    return std::tgamma(value > 200 ? T(200) : value < -200 ? std::fmod(value, T(2)) - 200 : value);
  };
  if constexpr (sizeof(T) == 8) {
    return each(exact, x);
  } else {
    // The C library's is slow, and xsimd's loses digits: but in float64 enough are left for a float32.
    using Wide = xsimd::batch<double>;
    const auto usual = (x > T(0)) & (x < T(35));
    auto lanes = lanes_of(select(usual, x, xsimd::batch<T>(1)));
    std::array<double, xsimd::batch<T>::size> wide;
    for (std::size_t i = 0; i < wide.size(); ++i) wide[i] = lanes[i];
    for (std::size_t i = 0; i < wide.size(); i += Wide::size)
      xsimd::tgamma(Wide::load_unaligned(&wide[i])).store_unaligned(&wide[i]);
    for (std::size_t i = 0; i < wide.size(); ++i) lanes[i] = static_cast<T>(wide[i]);
    const auto found = xsimd::batch<T>::load_unaligned(lanes.data());
    return all(usual) ? found : select(usual, found, each(exact, x));
  }
}

template <class T>
xsimd::batch<T> real_power(xsimd::batch<T> base, xsimd::batch<T> exponent) {
#ifdef __MINGW32__
  // Its pow multiplies out a whole exponent, and so loses digits.
  const auto exact = [](long double x, long double y) { return static_cast<T>(std::pow(x, y)); };
#else
  const auto exact = [](T x, T y) { return std::pow(x, y); };
#endif
  // Narrower vectors may lack a fused multiply-add.
  if constexpr (sizeof(T) == 4 && sizeof(base) >= 32) {
    const auto [quick, usual] = usual_power(base, exponent);
    return all(usual) ? quick : select(usual, quick, each(exact, base, exponent));
  } else {
    return each(exact, base, exponent);
  }
}

}  // namespace anymat::element
