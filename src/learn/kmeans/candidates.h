#pragma once

#include <cstdint>

#include "anymat/matrix.h"
#include "runtime/cuda/gpu.h"

// The two steps of greedy k-means++. `weights` and `closest` are rows with a number for each row of a sample:
// its weight, and its squared distance to the nearest seed.

namespace anymat::learn {

/// A column of int64: rows drawn in proportion to `shares`, or if those are all 0, to the weights.
Matrix draw_candidates(const Matrix& shares, const Matrix& weights, std::int64_t count, std::uint64_t seed,
                       std::uint64_t stream);

/// For each of the seeds in turn, takes the one of its equal part of the candidates that leaves the least
/// inertia, and lowers `closest`. `distances` has a row for each candidate.
void choose_candidates(const Matrix& candidates, const Matrix& distances, const Matrix& weights,
                       const Matrix& closest, const Matrix& seeds);

cuda::KernelSource candidates_source(const char* entry, DType dtype);

}  // namespace anymat::learn
