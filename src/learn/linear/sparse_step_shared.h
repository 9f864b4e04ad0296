#pragma once

#include "matrix/sparse/arguments_shared.h"
#include "train/optimizer_shared.h"

namespace anymat::learn {

/// A whole block takes a feature that more samples of the batch have than `common_feature`.
constexpr int sparse_step_threads = 512, common_feature = 256;

struct SparseStepArguments {
  /// A launch's items are blocks: one for each common feature, then one for several others.
  Int64 first{}, end{};
  /// The batch's transpose, and its rows by falling length.
  const sparse::Offset* offsets{};
  const int *samples{}, *order{};
  const float* values{};
  int common{};
  /// Rounded, and equally wide: the samples' slopes, and each feature's new weights times its factor.
  sparse::DenseArgument slopes{};
  void* scaled{};
  const float* factors{};
  /// What the slopes are multiplied by.
  float share{};
  train::Rule<float> rule{};
  train::Slot<float> slot{};
};

}  // namespace anymat::learn
