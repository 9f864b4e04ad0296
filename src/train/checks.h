#pragma once

#include <cstdint>

#include "anymat/source.h"

namespace anymat::train {

/// Where some rows start.
struct FirstRow {
  const io::Source& source;
  std::int64_t number;
};

/// Throws BadData, with the row and the column, for NaN, infinity or a negative weight, and with
/// `non_negative` for a negative feature.
void check_values(const io::Samples& samples, FirstRow first_row, bool non_negative);

/// Likewise for a table of labels that has other numbers than 1, 0 and -1.
void check_marks(const Features& y, FirstRow first_row);

}  // namespace anymat::train
