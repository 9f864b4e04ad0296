#pragma once

// What the queue holds: checked calls, reduced to plain numbers. Files named *_shared.h are compiled
// for the host and by NVRTC, which has none of the system's headers.

#include "anymat/dtype.h"
#include "anymat/op_table.h"

#ifndef __CUDACC_RTC__
#include <cstdint>
#endif

namespace anymat {

#ifdef __CUDACC_RTC__
using Int64 = long long;
#else
using Int64 = std::int64_t;
#endif

#ifdef __GNUC__
#define ANYMAT_ALWAYS_INLINE [[gnu::always_inline]]
#else
#define ANYMAT_ALWAYS_INLINE
#endif

/// Calls `body.operator()<T>()` with the C++ type of `dtype`.
template <class Body>
ANYMAT_ALWAYS_INLINE constexpr decltype(auto) with_type(DType dtype, const Body& body) {
  if (dtype == DType::float32) return body.template operator()<float>();
  if (dtype == DType::float64) return body.template operator()<double>();
  if (dtype == DType::int32) return body.template operator()<int>();
  if (dtype == DType::int64) return body.template operator()<Int64>();
  return body.template operator()<bool>();
}

template <class T>
constexpr bool is_real = false;
template <>
inline constexpr bool is_real<float> = true;
template <>
inline constexpr bool is_real<double> = true;

/// std::bit_cast, which NVRTC has no header for, and in 12.0 no builtin.
template <class To, class From>
To from_bits(const From& from) {
#if defined(__CUDACC_RTC__) && __CUDACC_VER_MAJOR__ < 13
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
#else
  return __builtin_bit_cast(To, from);
#endif
}

/// A matrix as kernels see it: a stride of 0 repeats a row or column. With no address it is a scalar.
struct View {
  void* address;
  Int64 row_stride, col_stride;
  /// A scalar's value, as the bits of a double if dtype is a float. A take or put keeps a stride here.
  Int64 bits;
  DType dtype;

  constexpr Int64 offset(Int64 row, Int64 col) const { return row * row_stride + col * col_stride; }
  constexpr View transposed() const { return {address, col_stride, row_stride, bits, dtype}; }

  template <class T>
  T scalar() const {
    return is_real<T> ? static_cast<T>(from_bits<double>(bits)) : static_cast<T>(bits);
  }

  template <class T>
  constexpr T load(Int64 at) const {
    return with_type(dtype,
                     [&]<class Kept> { return static_cast<T>(static_cast<const Kept*>(address)[at]); });
  }

  template <class T>
  constexpr void store(Int64 at, T value) const {
    with_type(dtype, [&]<class Kept> { static_cast<Kept*>(address)[at] = static_cast<Kept>(value); });
  }
};

/// In each kind, columns are the direction in which memory is densest.
enum class Kind : unsigned char {
  /// out = op(a, b, c), element by element.
  map,
  /// out = alpha * the reduction of a + beta * out; out is a row, and `over` says what it has one element
  /// for.
  reduce,
  /// out = alpha * a * b + beta * out, over `depth` terms. Each view has a stride of 1, out along its rows.
  product,
  /// Fills the contiguous row `out` or, on a GPU, its columns, which start `depth` numbers apart. The bits of
  /// a, b and c are the seed, the stream and the first place in it. A shuffle is of `depth` numbers.
  draw,
  /// out = a, each element moved by b times the stride in a's bits; b must be under `depth`.
  take,
  /// The same with out moved, by the stride in its bits.
  put,
};

enum class Reduction : unsigned char { sum, deviations, max, min, argmax, argmin };
enum class Over : unsigned char { each_row, each_col, everything };
enum class Distribution : unsigned char { uniform, uniform_from_zero, normal, shuffle };

/// What a call does, apart from where.
struct Action {
  Kind kind;
  /// What it computes in.
  DType type;
  Op op{};
  Reduction reduction{};
  Over over{};
  Distribution distribution{};
  /// A reduction is divided by alpha, not multiplied.
  bool divides = false;
};

struct Call {
  Action action;
  Int64 rows, cols, depth = 0;
  double alpha = 1, beta = 0;
  /// out, a, b, c.
  View views[4]{};

  constexpr const View& out() const { return views[0]; }
  constexpr const View& a() const { return views[1]; }
  constexpr const View& b() const { return views[2]; }
  constexpr const View& c() const { return views[3]; }

  constexpr void transpose() {
    const Int64 old_rows = rows;
    rows = cols;
    cols = old_rows;
    for (View& view : views) view = view.transposed();
  }
};

/// Where an index of a take or put points, or -1 if nowhere.
constexpr Int64 resolve_index(Int64 index, Int64 count) {
  if (index < 0) index += count;
  return index >= 0 && index < count ? index : -1;
}

/// What a take gives for an index that points nowhere.
template <class T>
T missing_value() {
  if constexpr (is_real<T>) {
    return static_cast<T>(from_bits<float>(0x7FC00000));
  } else {
    return T(0);
  }
}

}  // namespace anymat
