#pragma once

#include <cstdint>

#include "anymat/export.h"
#include "anymat/matrix.h"
#include "anymat/reductions.h"

// `indices` is one row or column of integers, on the CPU or on x's device; negative ones count from the
// end. One that is out of range throws OutOfRange before anything is written, for which indices on a
// GPU have to be waited for, once after each write to their matrix.

namespace anymat {

/// The rows (Axis::rows) or the columns of x that `indices` name.
ANYMAT_API Matrix take(const Matrix& x, const Matrix& indices, Axis axis, const Matrix& out = {});

/// The same, but an index that is out of range gives NaN, or 0 if x is not of floats. Never waits.
ANYMAT_API Matrix take_or_nan(const Matrix& x, const Matrix& indices, Axis axis, const Matrix& out = {});

/// Overwrites the named rows or columns of x with those of `values`, which is broadcast and converted.
/// Of equal indices the last wins.
ANYMAT_API void put(const Matrix& x, const Matrix& indices, Axis axis, const Operand& values);

}  // namespace anymat
