#include "matrix/checks.h"

#include "runtime/fail.h"

namespace anymat {

Matrix result_for(std::string_view call, const Matrix& out, std::int64_t rows, std::int64_t cols, DType dtype,
                  Device device) {
  if (is_omitted(out)) return Matrix::empty(rows, cols, dtype, device);
  if (out.rows() != rows || out.cols() != cols || out.device() != device) {
    fail<InvalidArgument>("{}: the result is {} x {} on {}, but out is {}", call, rows, cols, device.name(),
                          out.describe());
  }
  return out;
}

void require_same_device(std::string_view call, const Matrix& a, const Matrix& b) {
  if (a.device() != b.device()) {
    fail<InvalidArgument>("{}: got {} and {}; move one with to()", call, a.describe(), b.describe());
  }
}

bool may_overlap(const Matrix& a, const Matrix& b) {
  if (a.buffer() != b.buffer() || a.size() == 0 || b.size() == 0) return false;
  const auto end = [](const Matrix& x) {
    const std::int64_t last = (x.rows() - 1) * x.row_stride() + (x.cols() - 1) * x.col_stride();
    return static_cast<std::byte*>(x.address()) + (last + 1) * size_of(x.dtype());
  };
  return a.address() < end(b) && b.address() < end(a);
}

}  // namespace anymat
