#pragma once

// Kernels use this header too, so it includes nothing.

namespace anymat {

/// `boolean` is one byte, 0 or 1: what comparisons give.
enum class DType : unsigned char { float32, float64, int32, int64, boolean };

constexpr bool is_float(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }

constexpr int size_of(DType dtype) {
  return dtype == DType::boolean ? 1 : dtype == DType::float32 || dtype == DType::int32 ? 4 : 8;
}

/// NumPy's name.
constexpr const char* name_of(DType dtype) {
  constexpr const char* names[] = {"float32", "float64", "int32", "int64", "bool"};
  return names[static_cast<int>(dtype)];
}

/// The type that holds both, as in NumPy.
constexpr DType promote(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  return is_float(a) || is_float(b) ? DType::float64 : DType::int64;
}

}  // namespace anymat
