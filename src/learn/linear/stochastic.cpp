// Steps are taken for features, and in regression for targets, of a common size, so that one rate suits all
// data.

#include <algorithm>
#include <cmath>

#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "anymat/optimizer.h"
#include "learn/linear/losses.h"
#include "learn/linear/solvers.h"
#include "learn/linear/sparse_step.h"
#include "learn/statistics.h"
#include "runtime/sizes.h"

namespace anymat::learn {
namespace {

Record copied(Record record) {
  for (auto& [name, value] : record) {
    if (auto* matrix = std::get_if<Matrix>(&value)) *matrix = matrix->copy();
  }
  return record;
}

class Stochastic final : public train::Training {
 public:
  Stochastic(LinearModel& model, train::Loop& loop, bool partial)
      : model_(model),
        loop_(loop),
        data_(loop.data()),
        task_(model, data_),
        moments_(moments_of(data_)),
        is_sparse_(data_.layout().x.is_sparse()),
        size_(std::min(data_.total_rows(), model.batch_size.value_or(std::clamp<std::int64_t>(
                                               data_.total_rows() / 256, 16, 10000)))),
        compacts_(is_sparse_ && 4.0 * data_.features() > moments_.stored * size_ / data_.total_rows()),
        rounds_(!compacts_ && data_.ranks().size() == 1 &&
                data_.gains_by_rounding(moments_.stored, task_.outputs())),
        weight_(moments_.weight) {
    if (partial && model.state.contains("_weight")) weight_ += value_in<double>(model.state, "_weight");
    optimizer_.method = model.solver == "lbfgs" ? "adagrad" : model.solver;
  }

  std::int64_t most_iterations() const override {
    return std::clamp<std::int64_t>(divide_up(1000 * size_, data_.total_rows()), 2, 200);
  }
  bool should_converge() const override { return false; }

  void start() override {
    find_units();
    weights_ = data_.zeros(data_.features(), task_.outputs());
    set_penalties();
  }

  void resume() override {
    task_.require_outputs_of(model_);
    const Record& state = model_.state;
    if (state.contains("_weights")) {
      const auto get = [&](std::string_view name) {
        return data_.placed(value_in<Matrix>(state, name)).copy();
      };
      weights_ = get("_weights"), offsets_ = get("_offsets"), origin_ = get("_origin");
      inverse_scales_ = get("_inverse_scales"), unit_ = get("_unit");
      rate_ = value_in<double>(state, "_rate");
      optimizer_.restore(copied(state));
    } else {
      // Another solver's result is not to be shaken much.
      find_units();
      rate_ /= 10;
    }
    const Matrix given = data_.placed(model_.coef.t()), intercept = data_.placed(model_.intercept);
    const Matrix weights = given / (inverse_scales_ * unit_),
                 offsets = (intercept + matmul(origin_, given)) / unit_;
    // The state has more digits than the results, but the user may have set those.
    const Matrix reach = (abs(intercept) + matmul(abs(origin_), abs(given))) / unit_;
    if (!state.contains("_weights") ||
        any(abs(weights - weights_) > abs(weights) * 1e-6 + 1e-20).item() != 0 ||
        any(abs(offsets - offsets_) > reach * 1e-5).item() != 0)
      weights_ = weights, offsets_ = offsets;
    set_penalties();
  }

  bool iterate() override {
    if (rounds_) scaled_ = sparse::Table(weights_ * inverse_scales_, true);
    loop_.for_each_minibatch(size_, [&](const train::Batch& batch) {
      rounds_ ? rounded_step(batch) : step(batch);
      return true;
    });
    return false;
  }

  void publish() override {
    publish_weights(model_, weights_ * inverse_scales_ * unit_, offsets_ * unit_, origin_);
    model_.state = {{"_weights", weights_},
                    {"_offsets", offsets_},
                    {"_origin", origin_},
                    {"_unit", unit_},
                    {"_inverse_scales", inverse_scales_},
                    {"_rate", rate_},
                    {"_weight", weight_}};
    optimizer_.store(model_.state);
  }

  void finish() override {
    optimizer_.catch_up(0, {weights_});
    publish();
  }

 private:
  /// A dense feature's size is its deviation, and a sparse one's the root mean square of its nonzeros.
  void find_units() {
    const bool centres = model_.fit_intercept && !is_sparse_;
    const std::int64_t outputs = task_.outputs();
    const Matrix density = data_.zeros(data_.features(), 1, DType::float64),
                 targets = data_.zeros(2, outputs, DType::float64);
    data_.for_each([&](const train::Batch& batch) {
      const Matrix ones = data_.zeros(batch.rows(), 1) + 1;
      if (is_sparse_)
        density += batch.x.with_values(abs(sign(batch.x.values()))).transposed_times(batch.weighted(ones));
      if (!task_.is_regression()) return;
      const Matrix y = task_.targets(batch).astype(DType::float64);
      add_sum(targets.slice_rows(0, 1), batch.weighted(y), Axis::rows);
      add_sum(targets.slice_rows(1, 2), batch.weighted(square(y)), Axis::rows);
    });
    is_sparse_ ? data_.sum_over_ranks(density) /= moments_.weight : density += 1;
    // One row has no deviations, so its own size has to do.
    const bool is_alone = data_.total_rows() == 1;
    const Matrix squares = (centres && !is_alone ? moments_.variance : moments_.mean_square()).t();
    const Matrix is_varied = squares > moments_.mean_square().t() * 1e-12;
    const Matrix logarithms = where(is_varied, log(squares / density), 0);
    const Matrix typical = sum(logarithms) / maximum(sum(is_varied), 1);
    // A feature that has hardly varied in a few rows may do so later.
    const double reach = data_.total_rows() < 256 ? 4 : HUGE_VAL;
    inverse_scales_ =
        data_.placed(exp(where(is_varied, maximum(logarithms, typical - reach), typical) * -0.5));
    origin_ = data_.placed(moments_.mean * (centres ? 1 : 0));

    data_.sum_over_ranks(targets) /= moments_.weight;
    const Matrix level = targets.slice_rows(0, 1) * (model_.fit_intercept ? 1 : 0);
    const Matrix variance = targets.slice_rows(1, 2) - square(level) * (is_alone ? 0 : 1);
    unit_ = data_.placed(where(variance > 0, sqrt(variance), 1));
    offsets_ = data_.placed(level / unit_);
    rate_ = (is_sparse_ ? 1.5 : 1) / std::sqrt(std::max(1.0, sum(density).item()));
    if (task_.is_regression()) rate_ /= 2;
  }

  /// The penalties act on the scaled weights, as strongly as they would for a feature of typical size.
  void set_penalties() {
    const double inverse = std::exp(mean(log(inverse_scales_)).item()), penalty = model_.penalty() / weight_;
    optimizer_.l1 = penalty * model_.l1_ratio * inverse / mean(unit_).item();
    optimizer_.l2 = penalty * (1 - model_.l1_ratio) * inverse * inverse;
    const std::string& method = optimizer_.method;
    optimizer_.learning_rate = model_.learning_rate.value_or(method == "adagrad"    ? rate_
                                                             : method == "adadelta" ? 1
                                                             : method == "sgd"      ? 4 * rate_ * rate_
                                                                                    : rate_ / 8);
    if (method != "adagrad") optimizer_.schedule = "inverse_sqrt", optimizer_.schedule_steps = 50;
  }

  Matrix slopes_for(const train::Batch& batch, const Matrix& scores) const {
    return task_.is_regression() ? task_.slopes(batch, scores * unit_) / unit_ : task_.slopes(batch, scores);
  }

  /// What makes the sum over a batch stand for the weighted mean of all rows.
  double share() const { return data_.total_rows() / (moments_.weight * size_); }

  /// Sparse features have no origin.
  void rounded_step(const train::Batch& batch) {
    const Matrix slopes = slopes_for(batch, sparse_scores(batch.x.sparse(), scaled_) + offsets_);
    if (ones_.cols() < batch.rows()) ones_ = SparseMatrix::from_dense(data_.zeros(1, batch.rows()) + 1);
    const Matrix totals = Matrix::empty(1, task_.outputs(), data_.dtype(), data_.device());
    const SparseStep own(batch.transposed(), sparse::Table(slopes, true), share(), inverse_scales_, scaled_,
                         ones_, totals);
    const Parameter parameters[] = {{.value = weights_, .own_step = &own},
                                    {offsets_, model_.fit_intercept ? totals : Matrix(), {}, false}};
    optimizer_.step(parameters);
  }

  void step(const train::Batch& batch) {
    const train::Compact used = batch.compact(compacts_);
    const Features& x = used.x;
    const train::TouchedRows touched(data_.ranks(), used.columns);
    if (compacts_) optimizer_.catch_up(0, {.value = weights_, .rows = used.columns});
    const Matrix factors = used.rows_of(inverse_scales_), weights = used.rows_of(weights_) * factors;
    const Matrix slopes =
        slopes_for(batch, x.times(weights) + (is_sparse_ ? offsets_ : offsets_ - matmul(origin_, weights)));
    const Matrix of_offsets = sum(slopes, Axis::rows, {}, share());
    const Matrix own = x.transposed_times(slopes, {}, share());
    multiply(is_sparse_ ? own : own - origin_.t() * of_offsets, factors, own);
    const auto [of_weights, rows] = touched.widen(own);
    data_.sum_over_ranks(of_weights);
    data_.sum_over_ranks(of_offsets);
    const Parameter parameters[] = {{weights_, of_weights, rows},
                                    {offsets_, model_.fit_intercept ? of_offsets : Matrix(), {}, false}};
    optimizer_.step(parameters);
  }

  LinearModel& model_;
  train::Loop& loop_;
  train::Batches& data_;
  Task task_;
  Moments moments_;
  bool is_sparse_;
  std::int64_t size_;
  bool compacts_, rounds_;
  /// Of all samples so far, beside which the penalty counts.
  double weight_, rate_ = 0;
  /// A score is unit ((x - origin) inverse_scales weights + offset).
  Matrix weights_, offsets_, origin_, inverse_scales_, unit_;
  /// With `rounds_`, the weights times the inverse scales.
  sparse::Table scaled_;
  SparseMatrix ones_;
  Optimizer optimizer_;
};

}  // namespace

std::unique_ptr<train::Training> stochastic_training(LinearModel& model, train::Loop& loop, bool partial) {
  return std::make_unique<Stochastic>(model, loop, partial);
}

}  // namespace anymat::learn
