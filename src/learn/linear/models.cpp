#include <algorithm>
#include <cmath>

#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "learn/linear/quality.h"
#include "learn/linear/solvers.h"

namespace anymat::learn {
namespace {

constexpr const char* alpha_help = "The penalty's strength, beside the sum of the losses";
constexpr double least_c = 1e-300;

/// Two columns for one score, as there are two classes.
Matrix both_sides(const Matrix& scores) {
  Matrix both = Matrix::empty(scores.rows(), 2, scores.dtype(), scores.device());
  sigmoid(-scores, both.slice_cols(0, 1));
  sigmoid(scores, both.slice_cols(1, 2));
  return both;
}

}  // namespace

std::vector<Field> LinearModel::model_fields() {
  return {{"l1_ratio", &l1_ratio, "The penalty's share of L1, which sets weights to 0; the rest is L2", 0, 1},
          {"fit_intercept", &fit_intercept, "Add a constant to each score"},
          {.name = "solver",
           .place = &solver,
           .help = "lbfgs finds the optimum; the others come near it in fewer passes",
           .choices = {"lbfgs", "adagrad", "sgd", "adadelta", "rmsprop", "adam", "adamax"}},
          {"tol", &tol, "lbfgs stops when less than this share of the objective is left to gain"},
          {"learning_rate", &learning_rate, "Of the other solvers, for features of size 1"},
          {"batch_size", &batch_size, "Their rows a step", 1},
          {"coef_", &coef},
          {"intercept_", &intercept}};
}

std::vector<Field> LogisticRegression::model_fields() {
  std::vector<Field> all = LinearModel::model_fields();
  all.insert(all.begin(),
             {{"alpha", &alpha, alpha_help}, {"C", &c, "In its place, 1 / alpha", least_c, HUGE_VAL}});
  return all;
}

std::vector<Field> LinearSVC::model_fields() {
  std::vector<Field> all = LinearModel::model_fields();
  all.insert(all.begin(), {{"C", &c, "The losses' weight, beside the penalty", least_c, HUGE_VAL},
                           {.name = "loss",
                            .place = &loss,
                            .help = "Of a sample within the margin",
                            .choices = {"squared_hinge", "hinge"}}});
  return all;
}

std::vector<Field> LinearRegression::model_fields() {
  std::vector<Field> all = LinearModel::model_fields();
  all.insert(all.begin(), {"alpha", &alpha, alpha_help});
  return all;
}

void LinearModel::check_shapes(bool /*continues*/) const {
  check_table("coef_", coef);
  if (const std::int64_t classes = std::ssize(schema.classes); classes > 0)
    check_table("coef_", coef, classes == 2 && !schema.many_labels ? 1 : classes);
}

train::Needs LinearModel::needs(const io::Schema& data, bool partial) const {
  return {.width = 4 * std::max<std::int64_t>(std::ssize(data.classes), 1),
          .rereads = true,
          .takes_weights = true,
          .has_marks = data.many_labels,
          .mixed = partial || solver != "lbfgs"};
}

std::unique_ptr<train::Training> LinearModel::training(train::Loop& loop, bool partial) {
  return partial || solver != "lbfgs" ? stochastic_training(*this, loop, partial)
                                      : full_batch_training(*this, loop.data());
}

Learner::Predictor LinearModel::predictor(Output output, const train::Batches& data) const {
  Predictor scores = [weights = data.placed(coef.t()), offsets = data.placed(intercept)](const Features& x) {
    return x.times(weights) + offsets;
  };
  const auto then = [&](Matrix (*link)(const Matrix&)) -> Predictor {
    return [scores, link](const Features& x) { return link(scores(x)); };
  };
  if (output == Output::scores || (output == Output::predictions && target() == io::Target::values))
    return scores;
  if (output == Output::predictions) {
    if (schema.many_labels) return then([](const Matrix& z) { return z > 0; });
    return then(
        [](const Matrix& z) { return (z.cols() == 1 ? z > 0 : argmax(z, Axis::cols)).astype(DType::int32); });
  }
  if (output != Output::probabilities || loss_function() != Loss::logistic) return {};
  if (schema.many_labels) return then([](const Matrix& z) { return sigmoid(z); });
  return then([](const Matrix& z) { return z.cols() == 1 ? both_sides(z) : softmax(z, Axis::cols); });
}

Metrics LinearModel::measure(train::Batches& data) const {
  return quality_of(*this, predictor(Output::scores, data), data);
}

}  // namespace anymat::learn
