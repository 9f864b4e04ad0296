#pragma once

// One element's worth of the calls that are not fused.

#include "matrix/call_shared.h"
#include "matrix/random_shared.h"

namespace anymat {

template <class T>
struct Draws {
  T at[draws_per_position<T>];
};

/// The numbers that one position of the stream gives.
template <class T>
Draws<T> draws_at(const Call& call, unsigned long long position) {
  constexpr int each = draws_per_position<T>;
  const RandomWords bits = philox(call.a().bits, call.b().bits, position);
  Draws<T> values;
#pragma unroll
  for (int i = 0; i < each; ++i)
    values.at[i] = uniform_draw<T>(bits, i, call.action.distribution == Distribution::uniform_from_zero);
#pragma unroll
  for (int i = 0; i < each; i += 2) {
    if (call.action.distribution == Distribution::normal) make_normal(values.at[i], values.at[i + 1]);
  }
  return values;
}

template <class T>
void draw_position(const Call& call, Int64 position) {
  constexpr int each = draws_per_position<T>;
  const Draws<T> values = draws_at<T>(call, static_cast<unsigned long long>(call.c().bits) / each + position);
  T* out = static_cast<T*>(call.out().address) + position * each;
  if ((position + 1) * each <= call.cols && reinterpret_cast<unsigned long long>(out) % 16 == 0) {
    // By name, or the compiler splits it to share the code below.
    return __stwb(reinterpret_cast<uint4*>(out), from_bits<uint4>(values));
  }
#pragma unroll
  for (int i = 0; i < each; ++i) {
    if (position * each + i < call.cols) out[i] = values.at[i];
  }
}

inline Int64 index_at(const Call& call, Int64 row, Int64 col) {
  return resolve_index(static_cast<const Int64*>(call.b().address)[call.b().offset(row, col)], call.depth);
}

template <class T>
void multiply_element(const Call& call, Int64 row, Int64 col) {
  const T* a = static_cast<const T*>(call.a().address) + row * call.a().row_stride;
  const T* b = static_cast<const T*>(call.b().address) + col * call.b().col_stride;
  T sum = 0;
#pragma unroll 4
  for (Int64 d = 0; d < call.depth; ++d, a += call.a().col_stride, b += call.b().row_stride) {
    if constexpr (is_real<T>) {
      sum = fma(*a, *b, sum);
    } else {
      sum += *a * *b;
    }
  }
  T& out = static_cast<T*>(call.out().address)[call.out().offset(row, col)];
  sum *= static_cast<T>(call.alpha);
  out = call.beta == 0 ? sum : sum + static_cast<T>(call.beta) * out;
}

}  // namespace anymat
