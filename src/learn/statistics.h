#pragma once

#include <cstdint>

#include "anymat/reductions.h"
#include "train/batches.h"

namespace anymat::learn {

/// Of the weighted rows of all ranks. The matrices are rows of float64 on the data's device.
struct Moments {
  double weight;
  Matrix mean, variance;
  /// How many elements are stored.
  double stored;

  Matrix mean_square() const;
};

/// One pass. Throws BadData if the weights are all 0, or the data's type cannot hold its squares.
Moments moments_of(train::Batches& data);

/// The weighted mean of (x - origin)'(x - origin), in float64, over one in `stride` rows. One pass, whose
/// products have the type of `origin`. With the data's moments, a GPU is quicker.
Matrix covariance_of(train::Batches& data, const Matrix& origin, std::int64_t stride = 1,
                     const Moments* moments = nullptr);

/// The batch's part of a sample that has one in each `stride` rows of the data. It is taken at a random
/// place, as rows may come in a repeating order.
io::Samples one_in_each(const train::Batch& batch, std::int64_t stride);

/// Adds the sum of x to the float64 in `total`.
void add_sum(const Matrix& total, const Matrix& x, Axis axis = Axis::all);
/// Adds the sum of the batch's weights.
void add_weight(const Matrix& total, const io::Samples& batch);

/// The sum of each row's squares, as a column.
Matrix squared_norms(const Features& x);

/// 0 to count - 1, as a row of int32.
Matrix numbers_below(std::int64_t count, Device device);

/// About the rounding error of a number of that type, relative to its size.
inline double epsilon_of(DType dtype) { return dtype == DType::float32 ? 0x1p-23 : 0x1p-52; }

/// The places of the `count` largest keys, the largest first.
std::vector<std::int64_t> largest_of(const std::vector<double>& keys, std::int64_t count);

}  // namespace anymat::learn
