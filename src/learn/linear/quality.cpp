#include "learn/linear/quality.h"

#include <cmath>

#include "anymat/ops.h"
#include "learn/linear/losses.h"
#include "learn/statistics.h"
#include "runtime/fail.h"
#include "runtime/sizes.h"
#include "train/metrics.h"

namespace anymat::learn {
namespace {

using Scorer = std::function<Matrix(const Features&)>;

Metrics of_values(const Task& task, const Scorer& scores_of, train::Batches& data) {
  const Matrix sums = data.zeros(4, task.outputs(), DType::float64);
  const auto row = [&](int index) { return sums.slice_rows(index, index + 1); };
  // Each rank's targets count from its first, so that an offset does not swamp their variance.
  Matrix origin = data.zeros(1, task.outputs(), DType::float64);
  data.for_each([&](const train::Batch& batch) {
    const Matrix y = task.targets(batch).astype(DType::float64);
    if (batch.index == 0) origin = y.slice_rows(0, 1).copy();
    add_sum(row(0), batch.weighted(square(y - scores_of(batch.x))), Axis::rows);
    add_sum(row(1), batch.weighted(y - origin), Axis::rows);
    add_sum(row(2), batch.weighted(square(y - origin)), Axis::rows);
    const Matrix weight = data.zeros(1, 1, DType::float64);
    add_weight(weight, batch);
    row(3) += weight;
  });
  const Matrix weight = data.sum_over_ranks(row(3).copy());
  const Matrix shift = origin - data.sum_over_ranks(row(1) + origin * row(3)) / weight;
  const Matrix spread = data.sum_over_ranks(row(2) + shift * (row(1) * 2 + shift * row(3)));
  const Matrix errors = data.sum_over_ranks(row(0));
  const Matrix explained = where(spread > 0, 1 - errors / spread, equal(errors, 0));
  return {{"rmse", std::sqrt(mean(errors / weight).item())}, {"r2", mean(explained).item()}};
}

/// The mean over the columns that have both kinds of sample.
double mean_auc(const Matrix& scores, const Matrix& truths, const std::vector<double>& weights) {
  double total = 0, count = 0;
  for (std::int64_t col = 0; col < scores.cols(); ++col) {
    const std::vector<int> truth = truths.slice_cols(col, col + 1).to_vector<int>();
    const double area = train::area_under_curve(scores.slice_cols(col, col + 1).to_vector<double>(),
                                                std::vector<char>(truth.begin(), truth.end()), weights);
    if (!std::isnan(area)) total += area, ++count;
  }
  return count > 0 ? total / count : NAN;
}

Metrics of_classes(const LinearModel& model, const Task& task, const Scorer& scores_of,
                   train::Batches& data) {
  const bool is_many = model.schema.many_labels, has_auc = is_many || task.outputs() == 1;
  const Matrix sums = data.zeros(1, 5, DType::float64);
  const auto cell = [&](int index) { return sums.slice_cols(index, index + 1); };
  const Matrix losses = data.zeros(1, task.is_joint() ? 1 : task.outputs(), DType::float64);
  // The AUC needs its scores all at once, so of very many it takes an even sample.
  const std::int64_t stride = divide_up(data.total_rows() * task.outputs(), 1 << 24);
  std::vector<Features> kept{Matrix::empty(0, task.outputs(), data.dtype())};
  std::vector<Features> truths{Matrix::empty(0, task.outputs(), DType::boolean)};
  std::vector<Features> weights{Matrix::empty(0, 1, DType::float64)};
  data.for_each([&](const train::Batch& batch) {
    const Matrix scores = scores_of(batch.x), truth = task.targets(batch) > 0, guess = scores > 0;
    add_weight(cell(0), batch);
    add_sum(cell(1), batch.weighted(is_many   ? all(equal(guess, truth), Axis::cols)
                                    : has_auc ? equal(guess, batch.y.values())
                                              : equal(argmax(scores, Axis::cols), batch.y.values())));
    add_sum(cell(2), batch.weighted(logical_and(guess, truth)));
    add_sum(cell(3), batch.weighted(logical_xor(guess, truth)));
    if (!is_many) add_sum(cell(4), batch.y.values() < 0);
    if (const std::int64_t first = (stride - batch.first_row % stride) % stride;
        has_auc && first < batch.rows()) {
      kept.emplace_back(scores.slice_rows(first, batch.rows(), stride).to(Device::cpu()));
      truths.emplace_back(truth.slice_rows(first, batch.rows(), stride).to(Device::cpu()));
      if (batch.has_weights())
        weights.emplace_back(
            batch.weights.slice_rows(first, batch.rows(), stride).to(Device::cpu()).astype(DType::float64));
    }
    task.slopes(batch, scores, losses);
  });
  const std::vector<double> found = data.sum_over_ranks(sums).to_vector<double>();
  if (found[4] > 0) {
    data.progress().warn(format_text(
        "{} of {} labels are not among the model's classes, and count as wrong; its first class is '{}'",
        found[4], data.total_rows(), model.schema.classes.front()));
  }
  Metrics metrics{{"accuracy", found[1] / found[0]}};
  if (has_auc) {
    const Matrix scores = data.stack_over_ranks(Features::stack(kept)).values();
    metrics.emplace_back(
        "auc", mean_auc(scores, data.stack_over_ranks(Features::stack(truths)).values(),
                        data.stack_over_ranks(Features::stack(weights)).values().to_vector<double>()));
    if (std::isnan(metrics.back().second))
      data.progress().warn("auc needs samples both with and without a label, so it is NaN");
    metrics.emplace_back("f1", 2 * found[2] / (2 * found[2] + found[3]));
  }
  if (model.loss_function() == LinearModel::Loss::logistic)
    metrics.emplace_back("log_loss", mean(data.sum_over_ranks(losses)).item() / found[0]);
  if (is_many) std::swap(metrics[0], metrics[1]);
  return metrics;
}

}  // namespace

Metrics quality_of(const LinearModel& model, const Scorer& scores_of, train::Batches& data) {
  const Task task(model, data);
  task.require_outputs_of(model);
  return task.is_regression() ? of_values(task, scores_of, data) : of_classes(model, task, scores_of, data);
}

}  // namespace anymat::learn
