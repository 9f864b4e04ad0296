#pragma once

#include "matrix/sparse/arguments_shared.h"
#include "train/optimizer_shared.h"

namespace anymat::learn {

/// The factors of by_length.cuh. A launch's items are blocks: one for each long row, then one for several
/// others.
struct RowsByLength {
  const sparse::Offset* offsets{};
  /// `order` has the rows by falling length.
  const int *columns{}, *order{};
  const float* values{};
  int count{}, long_count{};
  sparse::DenseArgument table{};
};

struct SparseScoresArguments {
  Int64 first{}, end{};
  RowsByLength samples{};
  float* scores{};
  Int64 outputs{};
};

struct SparseStepArguments {
  Int64 first{}, end{};
  /// The batch's transpose, and the samples' slopes.
  RowsByLength features{};
  /// An added first block does the same for a row of `samples` ones, and leaves that in `totals`.
  RowsByLength ones{};
  Int64 samples{};
  float* totals{};
  /// Rounded, and as wide as the slopes: each feature's new weights times its factor.
  void* scaled{};
  const float* factors{};
  /// What the slopes are multiplied by.
  float share{};
  train::Rule<float> rule{};
  train::Slot<float> slot{};
};

}  // namespace anymat::learn
