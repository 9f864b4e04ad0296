#include "matrix/checks.h"

#include "matrix/queue.h"
#include "runtime/fail.h"
#include "runtime/memory.h"

namespace anymat {

Matrix empty_like(const Matrix& model, std::int64_t rows, std::int64_t cols, DType dtype) {
  if (model.cols() == 1 || runs_along_rows(model)) return Matrix::empty(rows, cols, dtype, model.device());
  return Matrix::empty(cols, rows, dtype, model.device()).t();
}

Matrix result_for(std::string_view call, const Matrix& out, std::int64_t rows, std::int64_t cols, DType dtype,
                  Device device) {
  if (is_omitted(out)) return Matrix::empty(rows, cols, dtype, device);
  if (out.rows() != rows || out.cols() != cols || out.device() != device) {
    fail<InvalidArgument>("{}: the result is {} x {} on {}, but out is {}", call, rows, cols, device.name(),
                          out.describe());
  }
  require_writable(call, out);
  return out;
}

void require_writable(std::string_view call, const Matrix& out) {
  if (!out.is_writable())
    fail<InvalidArgument>("{}: the {} is read-only; write to a copy", call, out.describe());
}

void require_same_device(std::string_view call, const Matrix& a, const Matrix& b) {
  if (a.device() != b.device()) {
    fail<InvalidArgument>("{}: got {} and {}; move one with to()", call, a.describe(), b.describe());
  }
}

bool may_overlap(const Matrix& a, const Matrix& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  // Memory that left the engine can come back as another buffer.
  if (a.buffer() != b.buffer() && !(a.buffer()->is_shared() && b.buffer()->is_shared())) return false;
  return may_overlap(view_of(a), a.rows(), a.cols(), view_of(b), b.rows(), b.cols());
}

}  // namespace anymat
