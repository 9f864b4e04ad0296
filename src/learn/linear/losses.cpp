#include "learn/linear/losses.h"

#include <algorithm>

#include "anymat/ops.h"
#include "learn/statistics.h"
#include "matrix/checks.h"
#include "runtime/fail.h"

namespace anymat::learn {

using Loss = LinearModel::Loss;

/// The hinge's corner is rounded over this much of the margin, so that it has a slope everywhere.
constexpr double corner = 0.05;

Task::Task(const LinearModel& model, const train::Batches& data)
    : loss_(model.loss_function()), has_codes_(!is_regression() && !model.schema.many_labels) {
  const std::int64_t classes = std::ssize(model.schema.classes);
  outputs_ = !has_codes_ ? data.layout().y.cols() : classes == 2 ? 1 : classes;
  is_joint_ = has_codes_ && loss_ == Loss::logistic && classes > 2;
  if (has_codes_ && classes < 2) {
    fail<BadData>("{} needs samples of at least 2 classes, but the data has only one class{}", model.kind(),
                  classes == 1 ? ": " + model.schema.classes.front() : "");
  }
  if (has_codes_ && data.layout().y.cols() != 1)
    fail<BadData>("{} has one label a sample, but y has {} columns", model.kind(), data.layout().y.cols());
  classes_ = numbers_below(outputs_, data.device()) + (classes == 2 ? 1 : 0);
}

void Task::require_outputs_of(const LinearModel& fitted) const {
  if (outputs_ != fitted.coef.rows())
    fail<BadData>("{} has {} targets, but y has {}", fitted.kind(), fitted.coef.rows(), outputs_);
}

Matrix Task::targets(const train::Batch& batch) const {
  return has_codes_ ? equal(batch.y.values(), classes_) : batch.y.to_dense();
}

Matrix Task::slopes(const train::Batch& batch, const Matrix& scores, const Matrix& totals) const {
  const auto result = [&](const Matrix& losses, const Matrix& slopes) {
    const Matrix weighted = positive(batch.weighted(slopes),
                                     Matrix::empty(scores.rows(), outputs_, scores.dtype(), scores.device()));
    if (!is_omitted(totals)) add_sum(totals, batch.weighted(losses), is_joint_ ? Axis::all : Axis::rows);
    return weighted;
  };
  if (is_regression()) {
    const Matrix errors = scores - targets(batch);
    return result(square(errors) * 0.5, errors);
  }
  if (is_joint_) {
    const Matrix logarithms = scores - logsumexp(scores, Axis::cols), is_own = targets(batch);
    return result(where(is_own, -logarithms, 0), exp(logarithms) - is_own);
  }
  // `wrong` is how far a score is on the wrong side of 0.
  const Matrix is_own = targets(batch) > 0, wrong = where(is_own, -scores, scores);
  const auto signed_as_scores = [&](const Matrix& slopes) { return where(is_own, -slopes, slopes); };
  if (loss_ == Loss::logistic) {
    const Matrix losses = softplus(wrong);
    return result(losses, signed_as_scores(exp(wrong - losses)));
  }
  if (loss_ == Loss::squared_hinge) {
    const Matrix shortfall = maximum(wrong + 1, 0);
    return result(square(shortfall), signed_as_scores(shortfall * 2));
  }
  const Matrix shortfall = wrong + (1 + corner / 2), slopes = clip(shortfall * (1 / corner), 0, 1);
  return result(slopes * (shortfall - slopes * (corner / 2)), signed_as_scores(slopes));
}

double Task::curvature(double loss) const {
  if (is_regression()) return 1;
  const double factor = is_joint_ ? 0.5 / outputs_ : loss_ == Loss::logistic ? 0.36 : 2;
  return factor * std::max(loss, 1e-9);
}

}  // namespace anymat::learn
