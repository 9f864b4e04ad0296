#pragma once

#include "matrix/sparse/table.h"
#include "train/optimizer_bodies.h"

namespace anymat::learn {

/// A batch times a rounded table.
Matrix sparse_scores(const SparseMatrix& x, const sparse::Table& weights);

/// A GPU's step for weights whose gradient is share * factors * (transposed times slopes), without clipping
/// or averaging. It leaves the new weights, times the column of factors, in `scaled`, and share times the
/// sums of the slopes in `totals`, for the next parameter. Both tables are rounded. `ones` is a row of at
/// least a 1 for each sample.
struct SparseStep final : train::OwnStep {
  SparseStep(SparseMatrix transposed, sparse::Table slopes, double share, Matrix factors,
             sparse::Table scaled, SparseMatrix ones, Matrix totals);

  void take(const train::Rule<float>& rule, const train::Slot<float>& slot) const override;

 private:
  SparseMatrix transposed_, ones_;
  sparse::Table slopes_, scaled_;
  double share_;
  Matrix factors_, totals_;
};

cuda::KernelSource sparse_scores_source(std::int64_t outputs);
cuda::KernelSource sparse_step_source(train::Method method, std::int64_t outputs);

}  // namespace anymat::learn
