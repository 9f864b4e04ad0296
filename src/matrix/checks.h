#pragma once

#include <string_view>

#include "anymat/matrix.h"

namespace anymat {

/// Whether the matrix stands for a result that the caller left to the engine.
inline bool is_omitted(const Matrix& out) { return out.buffer() == nullptr; }

/// Whether columns are the denser direction of memory.
inline bool runs_along_rows(const Matrix& x) {
  const auto size = [](std::int64_t stride) { return stride < 0 ? -stride : stride; };
  return x.rows() == 1 || (x.cols() > 1 && size(x.col_stride()) <= size(x.row_stride()));
}

/// A new matrix that lies in memory as `model` does, on its device.
Matrix empty_like(const Matrix& model, std::int64_t rows, std::int64_t cols, DType dtype);

/// `out`, checked to fit and be writable, or a new matrix if it was omitted.
Matrix result_for(std::string_view call, const Matrix& out, std::int64_t rows, std::int64_t cols, DType dtype,
                  Device device);

void require_writable(std::string_view call, const Matrix& out);
void require_same_device(std::string_view call, const Matrix& a, const Matrix& b);

/// Conservative: interleaved views count as overlapping.
bool may_overlap(const Matrix& a, const Matrix& b);

/// x, or a copy if writing `out` could change it.
inline Matrix clear_of(const Matrix& out, const Matrix& x) { return may_overlap(x, out) ? x.copy() : x; }

/// The type in which x's real functions are computed.
inline DType real_type(const Matrix& x) { return is_float(x.dtype()) ? x.dtype() : DType::float64; }

}  // namespace anymat
