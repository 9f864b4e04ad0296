#pragma once

namespace anymat {

/// A matrix as kernels see it. A stride of 0 repeats a row or column; with no address it is a scalar.
struct View {
  void* address;
  long long row_stride, col_stride;
  double scalar;
  bool is_double;

  constexpr long long offset(long long row, long long col) const {
    return row * row_stride + col * col_stride;
  }
  constexpr View transposed() const { return {address, col_stride, row_stride, scalar, is_double}; }

  template <class T>
  T load(long long row, long long col) const {
    if (address == nullptr) return static_cast<T>(scalar);
    return is_double ? static_cast<T>(static_cast<const double*>(address)[offset(row, col)])
                     : static_cast<T>(static_cast<const float*>(address)[offset(row, col)]);
  }

  template <class T>
  void store(long long row, long long col, T value) const {
    if (is_double) {
      static_cast<double*>(address)[offset(row, col)] = static_cast<double>(value);
    } else {
      static_cast<float*>(address)[offset(row, col)] = static_cast<float>(value);
    }
  }
};

}  // namespace anymat
