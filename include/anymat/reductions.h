#pragma once

#include <cstdint>

#include "anymat/export.h"
#include "anymat/matrix.h"

// Result types, NaN and empty cases follow NumPy. `out` may be of any type, and may overlap x.

namespace anymat {

/// What a call runs over: `rows` leaves one row (NumPy's axis 0), `cols` one column, `all` 1 x 1.
enum class Axis : std::uint8_t { rows, cols, all };

/// alpha * the sum + beta * out. With beta 0 the old elements of `out` are ignored. Long sums of floats
/// accumulate in float64, in an order that depends only on the shape and layout of x, and on the device.
ANYMAT_API Matrix sum(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {}, double alpha = 1,
                      double beta = 0);
ANYMAT_API Matrix mean(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
/// The squared deviations from the mean, over their count less `ddof`.
ANYMAT_API Matrix var(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {}, double ddof = 0);

ANYMAT_API Matrix max(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
ANYMAT_API Matrix min(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
/// The first place of the extreme, or of a NaN. Over `all`, places count in row-major order.
ANYMAT_API Matrix argmax(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
ANYMAT_API Matrix argmin(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
ANYMAT_API Matrix any(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
ANYMAT_API Matrix all(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});

/// The vector norm of the elements, of any `order` as in NumPy: 0, 1, 2, infinity...
ANYMAT_API Matrix norm(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {}, double order = 2);
ANYMAT_API Matrix logsumexp(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});
/// Has the shape of x, and sums to 1 over `axis`.
ANYMAT_API Matrix softmax(const Matrix& x, Axis axis = Axis::all, const Matrix& out = {});

}  // namespace anymat
