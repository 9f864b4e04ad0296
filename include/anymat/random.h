#pragma once

#include <cstdint>

#include "anymat/export.h"
#include "anymat/matrix.h"

namespace anymat {

/// A seeded Philox stream. An element's draw depends on the seed, the number of earlier fills and
/// its row-major position: not on the device, the threads or the layout. Row-major fills are fastest.
class ANYMAT_API Random {
 public:
  /// Random(r.seed(), r.position()) goes on as `r` does.
  explicit Random(std::uint64_t seed = 0, std::uint64_t position = 0) : seed_(seed), fills_(position) {}

  std::uint64_t seed() const { return seed_; }
  /// The number of fills so far.
  std::uint64_t position() const { return fills_; }

  /// Fills `out` from (0, 1] and returns it.
  Matrix uniform(const Matrix& out);
  /// The same from [0, 1), as NumPy draws: 1 less what uniform() would give.
  Matrix uniform_from_zero(const Matrix& out);
  /// Fills `out` from the standard normal distribution and returns it.
  Matrix normal(const Matrix& out);

  /// Fills `out`, a row or column of integers, with 0 to its size - 1 in a random order, and returns it.
  Matrix permutation(const Matrix& out);

 private:
  std::uint64_t seed_;
  std::uint64_t fills_;
};

}  // namespace anymat
