#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "anymat/indexing.h"
#include "anymat/learn.h"
#include "anymat/linalg.h"
#include "anymat/memory_source.h"
#include "anymat/ops.h"
#include "learn/svd/subspace.h"
#include "matrix/checks.h"
#include "runtime/fail.h"
#include "train/loop.h"

namespace anymat::learn {
namespace {

/// The largest dense eigenproblem.
constexpr std::int64_t largest_side = 4096;
constexpr std::int64_t usual_passes = 6;

/// With partial_fit, what the model has seen joins the data as a few rows (Ross and others, 2008).
class Decomposition final : public train::Training {
 public:
  Decomposition(TruncatedSVD& model, train::Batches& data, bool partial)
      : model_(model),
        pca_(dynamic_cast<PCA*>(&model)),
        data_(data),
        is_partial_(partial),
        moments_(moments_of(data)) {
    rows_ = moments_.weight, mean_ = moments_.mean, deviations_ = sum(moments_.variance).item() * rows_;
    origin_ = mean_ * (model.centres() ? 1 : 0);
    if (partial && model.state.contains("_rows")) take_in_earlier_data();
    plan(moments_.stored);
  }

  std::int64_t most_iterations() const override { return model_.svd_solver == "exact" ? 500 : usual_passes; }
  bool should_converge() const override { return model_.svd_solver == "exact"; }
  const char* cure() const override { return "raise n_oversamples"; }

  // A sample's directions are about three passes ahead of random ones. Some columns stay random, to find what
  // only other rows hold.
  void start() override {
    if (!subspace_ || stride_ == 1) return;
    std::vector<Features> parts{data_.layout().x.to(Device::cpu())};
    data_.for_each(
        [&](const train::Batch& batch) { parts.push_back(one_in_each(batch, stride_).x.to(Device::cpu())); });
    const Features sample = data_.stack_over_ranks(Features::stack(parts));
    PCA centred;
    TruncatedSVD plain;
    TruncatedSVD& trial = model_.centres() ? centred : plain;
    trial.n_components = count_ + model_.n_oversamples / 2;
    trial.max_iter = 4;
    trial.random_state = model_.random_state;
    Progress silent;
    trial.fit(*io::source_of({sample}), silent, {.device = data_.device()});
    subspace_->start_from(trial.components.t());
  }

  void resume() override {
    if (!is_partial_ && subspace_) subspace_->set_basis(value_in<Matrix>(model_.state, "_basis"));
  }

  bool iterate() override {
    if (!subspace_) return true;
    for (std::int64_t pass = 1; is_partial_ && pass < usual_passes; ++pass) subspace_->refine();
    const double before = std::exchange(held_, subspace_->refine());
    if (++passes_ < 3) return false;
    is_close_ = stride_ > 1 && subspace_->has_settled(count_, model_.n_oversamples / 2, passes_);
    return is_close_ || held_ - before <= 8 * std::max(epsilon_of(data_.dtype()), 1e-11) * held_;
  }

  void publish() override {
    give(subspace_->directions(count_));
    model_.state["_basis"] = subspace_->next_basis();
  }

  void finish() override {
    if (!subspace_) {
      const Matrix scatter = covariance_of(data_, data_.placed(origin_), 1, &moments_) * data_.total_rows();
      if (!is_omitted(extra_rows_)) matmul(extra_rows_.t(), extra_rows_, scatter, 1, 1);
      return give(directions_of(scatter, count_));
    }
    if (is_close_) return give(subspace_->directions(count_));
    const Matrix vectors = subspace_->directions(count_).vectors, squares = subspace_->squares_along(vectors);
    const std::vector<double> keys = squares.to_vector<double>();
    std::vector<int> order(count_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int place) { return keys[place]; });
    const Matrix places = Matrix::from(order, 1, count_);
    give({take(vectors, places, Axis::cols), take(squares, places, Axis::cols)});
  }

 private:
  void take_in_earlier_data() {
    const auto wide = [&](const Matrix& x) { return x.to(data_.device()).astype(DType::float64); };
    const double earlier = value_in<double>(model_.state, "_rows"), all = earlier + rows_;
    const Matrix gap = wide(value_in<Matrix>(model_.state, "_mean")) - mean_,
                 link = gap * std::sqrt(earlier * rows_ / all);
    const Features parts[] = {wide(model_.components) * wide(model_.singular_values).t(),
                              link * (model_.centres() ? 1 : 0)};
    extra_rows_ = Features::stack(parts).values();
    deviations_ += value_in<double>(model_.state, "_deviations") + sum(square(link)).item();
    mean_ = mean_ + gap * (earlier / all);
    rows_ = all;
  }

  void plan(double stored) {
    const std::int64_t features = data_.features(),
                       most = std::min(features, static_cast<std::int64_t>(rows_));
    count_ = model_.n_components.value_or(model_.centres() ? most : std::min<std::int64_t>(2, features));
    if (count_ > (model_.centres() ? most : features)) {
      fail<BadData>("{}: n_components={} is too many for n_samples={} and n_features={}", model_.kind(),
                    count_, rows_, features);
    }
    if (count_ > largest_side)
      fail<InvalidArgument>("{}: set n_components, to at most {}", model_.kind(), largest_side);
    std::int64_t width = std::max(count_, std::min(count_ + model_.n_oversamples, most));
    // Following all directions takes three passes, and following few may take hundreds.
    if (model_.svd_solver == "exact" && features > largest_side && most <= std::min(largest_side, 16 * width))
      width = std::max(width, most);
    const std::int64_t stride = data_.total_rows() / std::max({4 * features, 32 * width, std::int64_t{4096}});
    const bool has_spare_columns = model_.n_oversamples >= 8 && width == count_ + model_.n_oversamples;
    if (stride >= 8 && features <= largest_side && has_spare_columns && !is_partial_ &&
        model_.svd_solver != "exact" && model_.max_iter.value_or(0) <= usual_passes)
      stride_ = stride;
    const double side = features,
                 by_covariance = side * side * (data_.total_rows() / 2.0 + 4 * side + 24.0 * count_);
    const double by_passes = (stride_ > 1 ? 4 : usual_passes) * width *
                             (stored * (data_.layout().x.is_sparse() ? 12 : 2) + 6 * side * width);
    const bool prefers_covariance = model_.svd_solver == "exact"
                                        ? width < most || by_covariance < by_passes
                                        : by_covariance < std::max(1e7, 1.5 * by_passes);
    if (features <= largest_side && prefers_covariance) return;
    subspace_.emplace(data_, origin_, extra_rows_, width, model_.random_state);
    subspace_->set_giants_apart(moments_, model_.centres(), count_);
  }

  void give(const Directions& found) {
    Matrix variances = found.squares / std::max(rows_ - 1, 1.0), shares = found.squares;
    if (!model_.centres()) {
      shares = maximum(found.squares - square(matmul(mean_, found.vectors)) * rows_, 0);
      variances = shares / rows_;
    }
    shares = shares / (deviations_ > 0 ? deviations_ : 1);
    const std::int64_t count = count_kept(shares.to_vector<double>());
    const auto kept = [&](const Matrix& x) { return data_.placed(x.slice_cols(0, count)); };
    model_.components = kept(found.vectors).t();
    model_.singular_values = kept(sqrt(found.squares));
    model_.explained_variance = kept(variances), model_.explained_variance_ratio = kept(shares);
    model_.mean = data_.placed(mean_);
    model_.state = {{"_rows", rows_}, {"_deviations", deviations_}, {"_mean", mean_}};
    if (pca_ == nullptr) return;
    const double others = std::min<double>(data_.features(), rows_) - count;
    const double rest = deviations_ / std::max(rows_ - 1, 1.0) - sum(variances.slice_cols(0, count)).item();
    pca_->noise_variance = others > 0 ? std::max(rest, 0.0) / others : 0;
  }

  std::int64_t count_kept(std::vector<double> shares) const {
    if (pca_ == nullptr || !pca_->variance_share) return count_;
    std::partial_sum(shares.begin(), shares.end(), shares.begin());
    return std::upper_bound(shares.begin(), shares.end() - 1, *pca_->variance_share) - shares.begin() + 1;
  }

  TruncatedSVD& model_;
  PCA* pca_;
  train::Batches& data_;
  bool is_partial_;
  Moments moments_;
  /// Of all data so far: its rows, and the sum of its squared deviations from its mean.
  double rows_, deviations_, held_ = 0;
  Matrix mean_, origin_, extra_rows_;
  std::int64_t count_ = 0, passes_ = 0;
  /// Between the rows of the sample that gives the start; 1 for a random start.
  std::int64_t stride_ = 1;
  bool is_close_ = false;
  std::optional<Subspace> subspace_;
};

/// Dense rows are centred first, which keeps the digits that an offset would take.
Matrix scores_of(const Features& x, const Matrix& origin, const Matrix& vectors) {
  return x.is_sparse() ? x.times(vectors) - matmul(origin, vectors) : matmul(x.values() - origin, vectors);
}

/// Of a sample, under probabilistic PCA (Tipping and Bishop, 1999), from the mean squares along each
/// component and beside them all.
double log_likelihood(const PCA& model, const std::vector<double>& along, double rest) {
  const std::vector<double> variances = model.explained_variance.to_vector<double>();
  // A variance of 0 has no density. It counts as the least that rounding could hide.
  const double hidden = std::max(epsilon_of(model.components.dtype()) * variances.front(), 1e-300);
  const auto misfit = [&](double squares, double variance, double dimensions) {
    variance = std::max(variance, model.noise_variance);
    if (variance == 0) variance = hidden;
    return squares / variance + dimensions * std::log(2 * std::numbers::pi * variance);
  };
  const std::int64_t others = model.components.cols() - std::ssize(along);
  double total = others > 0 ? misfit(rest, 0, others) : 0;
  for (std::size_t i = 0; i < along.size(); ++i) total += misfit(along[i], variances[i], 1);
  return -total / 2;
}

}  // namespace

std::vector<Field> TruncatedSVD::model_fields() {
  return {{"n_components", &n_components,
           centres() ? "How many to keep (default: all)" : "How many to keep (default: 2)", 1, largest_side},
          {.name = "svd_solver",
           .place = &svd_solver,
           .help = "auto is exact where that is as quick, and else makes max_iter passes (6)",
           .choices = {"auto", "exact"}},
          {"n_oversamples", &n_oversamples, "Further directions that the passes follow", 0, largest_side},
          {"components_", &components},
          {"singular_values_", &singular_values},
          {"explained_variance_", &explained_variance},
          {"explained_variance_ratio_", &explained_variance_ratio},
          {"mean_", &mean}};
}

std::vector<Field> PCA::model_fields() {
  std::vector<Field> all = TruncatedSVD::model_fields();
  all.insert(all.end(),
             {{"variance_share", &variance_share, "Keep as many as explain more than this share", 0, 1},
              {"whiten", &whiten, "Give each factor the variance 1"},
              {"noise_variance_", &noise_variance}});
  return all;
}

void TruncatedSVD::check_shapes(bool /*continues*/) const { check_table("components_", components); }

train::Needs TruncatedSVD::needs(const io::Schema& data, bool /*partial*/) const {
  return {.width = n_components.value_or(centres() ? std::min(data.features, largest_side) : 2) +
                   n_oversamples + 1,
          .rereads = true};
}

std::unique_ptr<train::Training> TruncatedSVD::training(train::Loop& loop, bool partial) {
  return std::make_unique<Decomposition>(*this, loop.data(), partial);
}

Learner::Predictor TruncatedSVD::predictor(Output output, const train::Batches& data) const {
  if (output != Output::factors) return {};
  Matrix vectors = data.placed(components.t());
  if (!centres()) return [vectors](const Features& x) { return x.times(vectors); };
  if (static_cast<const PCA*>(this)->whiten)
    vectors = vectors / maximum(sqrt(data.placed(explained_variance)), epsilon_of(data.dtype()));
  return [vectors, origin = data.placed(mean)](const Features& x) { return scores_of(x, origin, vectors); };
}

Metrics TruncatedSVD::measure(train::Batches& data) const {
  const Moments moments = moments_of(data);
  const Matrix vectors = data.placed(components.t()), origin = data.placed(mean) * (centres() ? 1 : 0);
  const Matrix along = data.zeros(1, vectors.cols(), DType::float64);
  data.for_each([&](const train::Batch& batch) {
    add_sum(along, square(scores_of(batch.x, origin, vectors)), Axis::rows);
  });
  data.sum_over_ranks(along) /= moments.weight;
  const double all = sum(moments.variance + square(moments.mean - origin)).item();
  const double rest = std::max(all - sum(along).item(), 0.0);
  const Matrix variances = along - square(matmul(moments.mean - origin, vectors));
  Metrics metrics{{"explained_variance", (sum(variances) / sum(moments.variance)).item()},
                  {"relative_error", std::sqrt(rest / sum(moments.mean_square()).item())}};
  if (!centres()) return metrics;
  check_shape("explained_variance_", explained_variance, 1, components.rows());
  metrics.emplace_back("log_likelihood",
                       log_likelihood(static_cast<const PCA&>(*this), along.to_vector<double>(), rest));
  return metrics;
}

}  // namespace anymat::learn
