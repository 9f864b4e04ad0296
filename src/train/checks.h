#pragma once

#include <cstdint>

#include "anymat/source.h"

namespace anymat::train {

/// Throws BadData, with the row and the column, for NaN, infinity or a negative weight, and with
/// `non_negative` for a negative feature. `first_row` is the number that the first of these rows has in the
/// message.
void check_values(const io::Samples& samples, std::int64_t first_row, bool non_negative);

/// Likewise for a table of labels that has other numbers than 1, 0 and -1.
void check_marks(const Features& y, std::int64_t first_row);

}  // namespace anymat::train
