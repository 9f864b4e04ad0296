#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "anymat/device.h"
#include "anymat/export.h"

namespace anymat {

enum class DType : std::uint8_t { float32, float64 };

constexpr std::int64_t size_of(DType dtype) { return dtype == DType::float32 ? 4 : 8; }

template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double>;

template <Element T>
constexpr DType dtype_of = std::same_as<T, float> ? DType::float32 : DType::float64;

class Buffer;
class Operand;

/// A handle to a strided 2-D view of memory on one device. Copies of the handle and views share
/// their elements, so `const` guards the handle alone. Calls take effect in the order made.
class ANYMAT_API Matrix {
 public:
  /// 0 x 0, on the CPU.
  Matrix() = default;

  /// New matrices are row-major. The elements of an empty() one are undefined.
  static Matrix empty(std::int64_t rows, std::int64_t cols, DType dtype, Device device = Device::cpu());
  static Matrix full(std::int64_t rows, std::int64_t cols, double value, DType dtype,
                     Device device = Device::cpu());
  static Matrix identity(std::int64_t size, DType dtype, Device device = Device::cpu());
  /// A copy of rows x cols row-major values.
  template <Element T>
  static Matrix from(const std::vector<T>& values, std::int64_t rows, std::int64_t cols,
                     Device device = Device::cpu());

  std::int64_t rows() const { return rows_; }
  std::int64_t cols() const { return cols_; }
  std::int64_t size() const { return rows_ * cols_; }
  /// Strides count elements.
  std::int64_t row_stride() const { return row_stride_; }
  std::int64_t col_stride() const { return col_stride_; }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  /// Row-major without gaps.
  bool is_contiguous() const;
  /// Such as "3 x 4 float32 on cpu".
  std::string describe() const;

  /// Views. Ranges are half-open.
  Matrix t() const;
  Matrix slice_rows(std::int64_t begin, std::int64_t end, std::int64_t step = 1) const;
  Matrix slice_cols(std::int64_t begin, std::int64_t end, std::int64_t step = 1) const;
  /// The main diagonal, as one row.
  Matrix diagonal() const;

  /// A contiguous copy.
  Matrix copy() const { return astype(dtype_); }
  Matrix astype(DType dtype) const;
  /// This matrix if it is on `device` already, else a copy there.
  Matrix to(Device device) const;
  /// Overwrites the elements with a scalar or a matrix, which is broadcast, converted and fetched
  /// from its device as needed.
  void assign(const Operand& source) const;

  /// The elements in row-major order, converted to T.
  template <Element T>
  std::vector<T> to_vector() const;
  /// The only element of a 1 x 1 matrix.
  double item() const;
  /// The first element of a CPU matrix, once pending work has finished. Ask again after further calls.
  template <Element T>
  T* host_data() const;

  /// The first element in the device's address space, whatever work is pending: for kernels.
  void* address() const { return address_; }
  const Buffer* buffer() const { return buffer_.get(); }

 private:
  std::shared_ptr<Buffer> buffer_;
  std::byte* address_ = nullptr;
  std::int64_t rows_ = 0, cols_ = 0, row_stride_ = 0, col_stride_ = 1;
  Device device_ = Device::cpu();
  DType dtype_ = DType::float32;
};

/// An argument of an element-wise call: a matrix or a scalar. Valid for that call only.
class Operand {
 public:
  Operand(const Matrix& matrix) : matrix_(&matrix) {}
  Operand(double scalar) : scalar_(scalar) {}

  /// Null for a scalar.
  const Matrix* matrix() const { return matrix_; }
  double scalar() const { return scalar_; }

 private:
  const Matrix* matrix_ = nullptr;
  double scalar_ = 0;
};

/// Waits for all work on `device`.
ANYMAT_API void synchronize(Device device);

}  // namespace anymat
