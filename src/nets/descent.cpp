#include <algorithm>
#include <set>

#include "anymat/nets_training.h"
#include "nets/gradient_sums.h"
#include "nets/tape.h"
#include "runtime/fail.h"

namespace anymat::nets {
namespace {

std::string key_of(std::size_t place) { return format_text("_weights.{}", place); }

Parameter parameter_of(const Variable& weights) {
  return {.value = weights.stored(), .is_penalized = weights.node()->is_penalized};
}

void note_debts(const std::vector<Variable>& weights, const Optimizer& optimizer) {
  if (optimizer.l1 + optimizer.l2 + optimizer.averaging == 0) return;
  for (const Variable& own : weights) own.node()->may_be_owed = true;
}

}  // namespace

Descent::Descent(std::vector<Variable> weights, const Optimizer& optimizer, bool lazy_rows)
    : weights_(std::move(weights)),
      optimizer_(std::make_shared<Optimizer>(optimizer)),
      lazy_rows_(lazy_rows) {
  optimizer.check_options();
  // Weights that two layers share get one step.
  std::set<const Node*> seen;
  std::erase_if(weights_,
                [&](const Variable& variable) { return !seen.insert(variable.node().get()).second; });
  if (weights_.empty()) fail<InvalidArgument>("optimizer: there are no weights to train");
  for (const Variable& variable : weights_) {
    if (!variable.is_weights())
      fail<InvalidArgument>("optimizer: only weights can be trained, not constants or results");
    require_alike("optimizer", weights_.front(), variable);
  }
  for (std::size_t place = 0; place < weights_.size(); ++place) {
    // What an earlier optimizer owes them is settled first.
    weights_[place].value();
    weights_[place].node()->catch_up = [place, owner = optimizer_,
                                        whole = parameter_of(weights_[place])](const Matrix& rows) {
      owner->catch_up(place, {.value = whole.value, .rows = rows, .is_penalized = whole.is_penalized});
    };
  }
}

void Descent::step(Ranks& ranks) const {
  if (ranks.size() > 1) GradientSums(weights_, ranks).finish();
  std::vector<Parameter> parameters;
  for (const Variable& weights : weights_) {
    const Gradient& gradient = weights.node()->gradient;
    Parameter& parameter = parameters.emplace_back(parameter_of(weights));
    const bool is_lazy = lazy_rows_ && !gradient.rows.empty();
    parameter.gradient = is_lazy ? gradient.values : weights.gradient();
    if (is_lazy) parameter.rows = rows_on_device(gradient);
  }
  optimizer_->step(parameters);
  note_debts(weights_, *optimizer_);
  clear_gradients();
}

void Descent::step(const Variable& loss, Ranks& ranks) const {
  std::optional<GradientSums> sums;
  if (ranks.size() > 1) sums.emplace(weights_, ranks).watch(loss);
  loss.backward();
  if (sums) sums->finish();
  step();
}

void Descent::clear_gradients() const {
  for (const Variable& weights : weights_) weights.clear_gradient();
}

void Descent::use_averages() const {
  for (std::size_t place = 0; place < weights_.size(); ++place)
    weights_[place].stored().assign(optimizer_->average(place, parameter_of(weights_[place])));
}

void Descent::store(Record& record) const {
  optimizer_->store(record);
  for (std::size_t place = 0; place < weights_.size(); ++place)
    record[key_of(place)] = weights_[place].stored();
}

void Descent::restore(const Record& record) const {
  for (std::size_t place = 0; place <= weights_.size(); ++place) {
    if (record.contains(key_of(place)) != (place < weights_.size()))
      fail<InvalidArgument>("optimizer: the saved state is not of {} matrices of weights", weights_.size());
    if (place == weights_.size()) break;
    const Matrix &saved = value_in<Matrix>(record, key_of(place)), &own = weights_[place].stored();
    if (saved.rows() != own.rows() || saved.cols() != own.cols() || saved.dtype() != own.dtype())
      fail<InvalidArgument>("optimizer: saved weights of {} do not suit {}", saved.describe(),
                            own.describe());
  }
  optimizer_->restore(record);
  note_debts(weights_, *optimizer_);
  for (std::size_t place = 0; place < weights_.size(); ++place)
    weights_[place].stored().assign(value_in<Matrix>(record, key_of(place)));
}

}  // namespace anymat::nets
