#pragma once

#include <string_view>

#include "anymat/matrix.h"

namespace anymat {

/// Whether the matrix stands for a result that the caller left to the engine.
inline bool is_omitted(const Matrix& out) { return out.buffer() == nullptr; }

/// `out`, checked to fit, or a new matrix if it was omitted.
Matrix result_for(std::string_view call, const Matrix& out, std::int64_t rows, std::int64_t cols, DType dtype,
                  Device device);

void require_same_device(std::string_view call, const Matrix& a, const Matrix& b);

/// Conservative: interleaved views count as overlapping.
bool may_overlap(const Matrix& a, const Matrix& b);

}  // namespace anymat
