#pragma once

#include <cstdint>

#include "learn/statistics.h"

namespace anymat::learn {

/// Right singular vectors, the leading one first, in float64.
struct Directions {
  /// Orthonormal columns, each with its largest element positive.
  Matrix vectors;
  /// A row: the singular values' squares.
  Matrix squares;
};

/// The leading eigenpairs of X'X, as directions on its device.
Directions directions_of(const Matrix& scatter, std::int64_t count);

/// Subspace iteration on X'X (Halko, Martinsson and Tropp, 2011), where X is the data less `origin`, with
/// `extra_rows` below it. Either may be omitted.
class Subspace {
 public:
  Subspace(train::Batches& data, const Matrix& origin, const Matrix& extra_rows, std::int64_t width,
           std::uint64_t seed);

  /// Before the first pass. Features that dwarf the `count`-th largest get a column of their own, or else an
  /// offset that dwarfs the deviations does: rounding would leave nothing of the other directions.
  void set_giants_apart(const Moments& moments, bool centres, std::int64_t count);

  /// One pass. Returns the sum of squares that the subspace held, but for the giants' columns.
  double refine();
  /// After a pass.
  Directions directions(std::int64_t count) const;
  /// After a pass: whether the `count` leading vectors are nearly eigenvectors, and a stronger direction that
  /// only `random_columns` of the start held would have come to light.
  bool has_settled(std::int64_t count, std::int64_t random_columns, std::int64_t passes) const;
  /// One pass, for the exact sum of squares along each column.
  Matrix squares_along(const Matrix& vectors) const;

  /// The start of the next pass.
  Matrix next_basis() const;
  /// Before the first pass: these take the place of as many random columns.
  void start_from(const Matrix& columns) { basis_.slice_cols(0, columns.cols()).assign(columns); }
  void set_basis(const Matrix& basis) { basis_ = data_.placed(basis), image_ = {}; }

 private:
  train::Batches& data_;
  /// `image_` is X'X times the basis, in float64.
  Matrix origin_, extra_rows_, basis_, image_;
  double held_ = 0;
  std::int64_t giants_ = 0;
};

}  // namespace anymat::learn
