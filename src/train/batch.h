#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "anymat/source.h"
#include "matrix/sparse/table.h"

namespace anymat::train {

/// Only sparse features take a rounded table.
Matrix times(const Features& x, const sparse::Table& table);

/// Sparse rows without the columns that none of them uses.
struct Compact {
  Features x;
  /// For each of its columns, the original one: a rising row of int32. Omitted if none was left out.
  Matrix columns{};

  /// Of a matrix with a row for each original column, those for these.
  Matrix rows_of(const Matrix& all) const;
};

/// Rows on the device of a job.
struct Batch : io::Samples {
  /// In a pass, its place among this rank's batches, and the number of its first row among those of all
  /// ranks.
  std::size_t index = 0;
  std::int64_t first_row = 0;

  bool has_weights() const { return weights.cols() > 0; }
  /// `rows`, each times its sample's weight.
  Matrix weighted(const Matrix& rows) const;
  /// With `pays` false, all columns. The work is kept as long as the batch is.
  Compact compact(bool pays) const;
  /// Of sparse features. It is kept as long as the batch is.
  const SparseMatrix& transposed() const;
  /// out = x' table + beta out.
  void transposed_times(const sparse::Table& table, const Matrix& out, double beta) const;

  mutable std::optional<Compact> kept_compact{};
  mutable std::optional<SparseMatrix> kept_transpose{};
};

}  // namespace anymat::train
