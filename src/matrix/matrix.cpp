#include "anymat/matrix.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "anymat/ops.h"
#include "matrix/queue.h"
#include "runtime/cuda/gpu.h"
#include "runtime/fail.h"
#include "runtime/memory.h"

namespace anymat {
namespace {

/// Between contiguous matrices of one shape and type, of which one is on the CPU.
void transfer(const Matrix& to, const Matrix& from) {
  if (from.size() == 0) return;
  const bool up = from.device().is_cpu();
  const Device gpu = up ? to.device() : from.device();
  const std::int64_t bytes = from.size() * size_of(from.dtype());
  Queue::of(Device::cpu()).drain();
  const auto in_order = Queue::of(gpu).drain();
  if (up) {
    cuda::Gpu::get(gpu.index()).upload(to.address(), from.address(), bytes);
  } else {
    cuda::Gpu::get(gpu.index()).download(to.address(), from.address(), bytes);
  }
}

}  // namespace

Matrix Matrix::empty(std::int64_t rows, std::int64_t cols, DType dtype, Device device) {
  constexpr std::int64_t most_elements = std::numeric_limits<std::int64_t>::max() / 16;
  if (rows < 0 || cols < 0 || (cols > 0 && rows > most_elements / cols)) {
    fail<InvalidArgument>("a matrix cannot be {} x {}", rows, cols);
  }
  Matrix matrix;
  matrix.buffer_ = std::make_shared<Buffer>(device, rows * cols * size_of(dtype));
  matrix.address_ = matrix.buffer_->data();
  matrix.rows_ = rows;
  matrix.cols_ = matrix.row_stride_ = cols;
  matrix.device_ = device;
  matrix.dtype_ = dtype;
  return matrix;
}

Matrix Matrix::full(std::int64_t rows, std::int64_t cols, double value, DType dtype, Device device) {
  Matrix matrix = empty(rows, cols, dtype, device);
  matrix.assign(value);
  return matrix;
}

Matrix Matrix::identity(std::int64_t size, DType dtype, Device device) {
  Matrix matrix = full(size, size, 0, dtype, device);
  matrix.diagonal().assign(1);
  return matrix;
}

template <Element T>
Matrix Matrix::from(const std::vector<T>& values, std::int64_t rows, std::int64_t cols, Device device) {
  const Matrix host = empty(rows, cols, dtype_of<T>);
  if (std::ssize(values) != host.size()) {
    fail<InvalidArgument>("from: {} values do not make a {} x {} matrix", values.size(), rows, cols);
  }
  std::ranges::copy(values, static_cast<T*>(host.address()));
  return host.to(device);
}

bool Matrix::is_contiguous() const {
  return (cols_ <= 1 || col_stride_ == 1) && (rows_ <= 1 || row_stride_ == cols_);
}

std::string Matrix::describe() const {
  return fmt::format("{} x {} float{} on {}", rows_, cols_, 8 * size_of(dtype_), device_.name());
}

Matrix Matrix::t() const {
  Matrix view = *this;
  std::swap(view.rows_, view.cols_);
  std::swap(view.row_stride_, view.col_stride_);
  return view;
}

Matrix Matrix::slice_rows(std::int64_t begin, std::int64_t end, std::int64_t step) const {
  if (begin < 0 || begin > end || end > rows_ || step < 1) {
    fail<InvalidArgument>("slice: {}:{}:{} is no rising range within 0:{}", begin, end, step, rows_);
  }
  Matrix view = *this;
  view.rows_ = begin == end ? 0 : (end - begin - 1) / step + 1;
  if (view.rows_ > 1) view.row_stride_ *= step;
  if (view.size() > 0) view.address_ += begin * row_stride_ * size_of(dtype_);
  return view;
}

Matrix Matrix::slice_cols(std::int64_t begin, std::int64_t end, std::int64_t step) const {
  return t().slice_rows(begin, end, step).t();
}

Matrix Matrix::diagonal() const {
  Matrix view = *this;
  view.cols_ = std::min(rows_, cols_);
  view.rows_ = 1;
  view.col_stride_ += row_stride_;
  return view;
}

Matrix Matrix::astype(DType dtype) const { return positive(*this, empty(rows_, cols_, dtype, device_)); }

Matrix Matrix::to(Device device) const {
  if (device == device_) return *this;
  if (!device.is_cpu() && !device_.is_cpu()) return to(Device::cpu()).to(device);
  if (!is_contiguous()) return t().is_contiguous() ? t().to(device).t() : copy().to(device);
  Matrix moved = empty(rows_, cols_, dtype_, device);
  transfer(moved, *this);
  return moved;
}

void Matrix::assign(const Operand& source) const {
  const Matrix* from = source.matrix();
  if (from == nullptr || from->device_ == device_) {
    apply(Op::positive, {source}, *this);
  } else if (is_contiguous() && from->is_contiguous() && from->dtype_ == dtype_ && from->rows_ == rows_ &&
             from->cols_ == cols_ && device_.is_cpu() != from->device_.is_cpu()) {
    transfer(*this, *from);
  } else {
    positive(from->to(device_), *this);
  }
}

template <Element T>
std::vector<T> Matrix::to_vector() const {
  Matrix host = to(Device::cpu());
  if (!host.is_contiguous() || dtype_ != dtype_of<T>) host = host.astype(dtype_of<T>);
  const T* values = host.host_data<T>();
  return {values, values + size()};
}

double Matrix::item() const {
  if (size() != 1) fail<InvalidArgument>("item: needs one element, but the matrix is {}", describe());
  return to_vector<double>()[0];
}

template <Element T>
T* Matrix::host_data() const {
  if (!device_.is_cpu() || dtype_ != dtype_of<T>) {
    fail<InvalidArgument>("host_data: needs float{} on cpu, but the matrix is {}", 8 * sizeof(T), describe());
  }
  Queue::of(device_).drain();
  return static_cast<T*>(address());
}

void synchronize(Device device) {
  const auto in_order = Queue::of(device).drain();
  if (!device.is_cpu()) cuda::Gpu::get(device.index()).synchronize();
}

template Matrix Matrix::from(const std::vector<float>&, std::int64_t, std::int64_t, Device);
template Matrix Matrix::from(const std::vector<double>&, std::int64_t, std::int64_t, Device);
template std::vector<float> Matrix::to_vector() const;
template std::vector<double> Matrix::to_vector() const;
template float* Matrix::host_data() const;
template double* Matrix::host_data() const;

}  // namespace anymat
