#pragma once

#include <cstdint>

#include "anymat/matrix.h"

namespace anymat {

/// Fills the row `out`, contiguous int64, with Shuffle::of(count, seed, stream) from place `first` on.
void fill_shuffled(const Matrix& out, std::int64_t count, std::uint64_t seed, std::uint64_t stream,
                   std::int64_t first);

}  // namespace anymat
