// The point has a row for each feature that is in use, and one for the intercept. Features count from their
// means, without a copy being made, so the intercept is independent of the weights.

#include <cmath>

#include "anymat/indexing.h"
#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "learn/linear/lbfgs.h"
#include "learn/linear/losses.h"
#include "learn/linear/preconditioner.h"
#include "learn/linear/solvers.h"
#include "matrix/checks.h"
#include "runtime/fail.h"

namespace anymat::learn {
namespace {

/// Where most features of wide data never occur, leaves them out of the moments, and returns the numbers of
/// the rest.
Matrix keep_used(Moments& moments) {
  const std::vector<int> occurs = (moments.mean_square() > 0).to_vector<int>();
  std::vector<int> used;
  for (int feature = 0; feature < std::ssize(occurs); ++feature) {
    if (occurs[feature] != 0) used.push_back(feature);
  }
  if (std::ssize(occurs) <= widest_covariance || used.empty() || 2 * used.size() > occurs.size()) return {};
  Matrix numbers = Matrix::from(used, 1, std::ssize(used), moments.mean.device());
  moments.mean = take(moments.mean, numbers, Axis::cols);
  moments.variance = take(moments.variance, numbers, Axis::cols);
  return numbers;
}

class FullBatch final : public train::Training {
 public:
  FullBatch(LinearModel& model, train::Batches& data)
      : model_(model),
        data_(data),

        task_(model, data),
        moments_(moments_of(data)),
        used_(keep_used(moments_)),
        width_(moments_.mean.cols()),
        origin_(data.placed(moments_.mean * (model.fit_intercept ? 1 : 0))),
        l1_(model.penalty() * model.l1_ratio / moments_.weight),
        l2_(model.penalty() * (1 - model.l1_ratio) / moments_.weight),
        preconditioner_(data, moments_,
                        {task_.outputs(), l2_, model.fit_intercept, l1_ > 0, task_.is_regression()}),
        solver_({[this](const Matrix& point, Matrix& values) { return evaluate(point, values); },
                 std::cref(preconditioner_), task_.is_joint(), task_.is_regression() && l1_ == 0, l1_by_row(),
                 model.tol}) {}

  std::int64_t most_iterations() const override { return 1000; }

  void start() override {
    solver_.start(data_.zeros(width_ + 1, task_.outputs()));
    if (!std::isfinite(solver_.mean_value()))
      fail<BadData>("{}: the squares of y overflow; scale it down, or use float64", model_.kind());
  }

  void resume() override {
    solver_.restore(model_.state, [this](const Matrix& x) { return data_.placed(x); });
    preconditioner_.adapt(value_in<double>(model_.state, "_curvature"));
  }

  bool iterate() override {
    preconditioner_.adapt(task_.curvature(solver_.mean_value()));
    return solver_.iterate();
  }

  void publish() override {
    finish();
    solver_.store(model_.state);
    model_.state["_curvature"] = preconditioner_.curvature();
  }

  void finish() override {
    const Matrix& point = solver_.point();
    publish_weights(model_, widened(point.slice_rows(0, width_)), point.slice_rows(width_, width_ + 1),
                    widened(origin_.t()).t());
    model_.state = {{"_weight", moments_.weight}};
  }

 private:
  /// From a row for each feature in use, to one for each of the data's.
  Matrix widened(const Matrix& rows) const {
    if (is_omitted(used_)) return rows;
    Matrix all = data_.zeros(data_.features(), rows.cols());
    put(all, used_, Axis::rows, rows);
    return all;
  }

  Matrix l1_by_row() const {
    if (l1_ == 0) return {};
    Matrix column = data_.zeros(width_ + 1, 1);
    column.slice_rows(0, width_).assign(l1_);
    return column;
  }

  Matrix evaluate(const Matrix& point, Matrix& values) {
    const Matrix weights = point.slice_rows(0, width_);
    const Matrix offsets = point.slice_rows(width_, width_ + 1) - matmul(origin_, weights);
    Matrix gradient = data_.zeros(width_ + 1, task_.outputs());
    const Matrix of_weights = gradient.slice_rows(0, width_),
                 of_offsets = gradient.slice_rows(width_, width_ + 1);
    values = data_.zeros(1, task_.is_joint() ? 1 : task_.outputs(), DType::float64);
    const auto add = [&](const train::Batch& batch, const Features& x, const Matrix& own,
                         const Matrix& of_own) {
      const Matrix slopes = task_.slopes(batch, x.times(own) + offsets, values);
      x.transposed_times(slopes, of_own, 1 / moments_.weight, 1);
      sum(slopes, Axis::rows, of_offsets, 1 / moments_.weight, 1);
    };
    Matrix all_weights, of_all;
    data_.for_each([&](const train::Batch& batch) {
      if (is_omitted(used_)) return add(batch, batch.x, weights, of_weights);
      // A batch of all rows has just the features in use, but for stored zeros.
      if (batch.x.is_sparse() && data_.is_resident() && batch.rows() == data_.total_rows()) {
        if (const Features x = batch.compact(true).x; x.cols() == width_)
          return add(batch, x, weights, of_weights);
      }
      if (is_omitted(of_all))
        all_weights = widened(weights), of_all = data_.zeros(data_.features(), task_.outputs());
      add(batch, batch.x, all_weights, of_all);
    });
    if (!is_omitted(of_all)) take_or_nan(of_all, used_, Axis::rows, of_weights);
    data_.sum_over_ranks(gradient);
    of_weights += weights * l2_ - origin_.t() * of_offsets;
    values = data_.sum_over_ranks(values) / moments_.weight;
    sum(square(weights), task_.is_joint() ? Axis::all : Axis::rows, values, l2_ / 2, 1);
    return gradient;
  }

  LinearModel& model_;
  train::Batches& data_;
  Task task_;
  Moments moments_;
  /// Omitted if all features are.
  Matrix used_;
  std::int64_t width_;
  Matrix origin_;
  double l1_, l2_;
  Preconditioner preconditioner_;
  Lbfgs solver_;
};

}  // namespace

void publish_weights(LinearModel& model, const Matrix& weights, const Matrix& offsets, const Matrix& origin) {
  model.coef = weights.copy().t();
  model.intercept =
      (offsets - sum(origin.astype(DType::float64).t() * weights, Axis::rows)).astype(weights.dtype());
}

std::unique_ptr<train::Training> full_batch_training(LinearModel& model, train::Batches& data) {
  return std::make_unique<FullBatch>(model, data);
}

}  // namespace anymat::learn
