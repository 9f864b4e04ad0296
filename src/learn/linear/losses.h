#pragma once

#include "anymat/learn.h"
#include "train/batches.h"

namespace anymat::learn {

/// What a linear model is to learn from some data.
class Task {
 public:
  /// Throws BadData if there is nothing to tell apart.
  Task(const LinearModel& model, const train::Batches& data);

  /// The scores that each sample gets.
  std::int64_t outputs() const { return outputs_; }
  /// Whether they share one loss. Otherwise each is a problem of its own.
  bool is_joint() const { return is_joint_; }
  bool is_regression() const { return loss_ == LinearModel::Loss::squared; }

  void require_outputs_of(const LinearModel& fitted) const;
  /// Samples x outputs.
  Matrix targets(const train::Batch& batch) const;
  /// Adds each problem's weighted losses to `totals`, if given, and returns their slopes for the scores.
  Matrix slopes(const train::Batch& batch, const Matrix& scores, const Matrix& totals = {}) const;
  /// About the second derivative for a score, where the problems have this mean loss.
  double curvature(double loss) const;

 private:
  LinearModel::Loss loss_;
  bool has_codes_, is_joint_;
  std::int64_t outputs_;
  /// The class of each output.
  Matrix classes_;
};

}  // namespace anymat::learn
