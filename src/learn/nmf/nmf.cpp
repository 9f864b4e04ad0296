// X is about W H. Inside, H is transposed, so that both factors are solved for row by row.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "anymat/learn.h"
#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "anymat/random.h"
#include "learn/nmf/descent.h"
#include "learn/svd/subspace.h"
#include "matrix/sparse/bfloat16_shared.h"
#include "train/loop.h"

namespace anymat::learn {
namespace {

/// Finds rows of W for a fixed H. The penalties grow with the other side, as scikit-learn's do.
struct Coder {
  Coder(const NMF& model, sparse::Table given)
      : basis(std::move(given)),
        gram(basis.gram()),
        descent(gram, model.alpha_w * basis.rows() * model.l1_ratio,
                model.alpha_w * basis.rows() * (1 - model.l1_ratio), basis.is_rounded()) {}

  Matrix solve(const Matrix& targets, int sweeps, double tolerance) const {
    Matrix w = descent.guess(targets);
    descent.improve(w, targets, sweeps, tolerance);
    return w;
  }
  Matrix settle(const Matrix& targets) const { return solve(targets, 1000, 1e-5); }

  /// Adds what W H takes off the sum of X's squares.
  void add_gain(const Matrix& total, const Matrix& w, const Matrix& targets) const {
    add_sum(total, w * (targets * 2 - matmul(w, gram)));
  }

  sparse::Table basis;
  Matrix gram;
  Descent descent;
};

/// The sums of the squares of X, and of X - W H.
std::pair<double, double> squares_of(const NMF& model, train::Batches& data) {
  const Coder coder(model, data.placed(model.components.t()));
  const Matrix sums = data.zeros(1, 2, DType::float64);
  data.for_each([&](const train::Batch& batch) {
    const Matrix targets = train::times(batch.x, coder.basis);
    add_sum(sums.slice_cols(0, 1), square(batch.x.values()));
    coder.add_gain(sums.slice_cols(1, 2), coder.settle(targets), targets);
  });
  const std::vector<double> found = data.sum_over_ranks(sums).to_vector<double>();
  return {found[0], std::max(found[0] - found[1], 0.0)};
}

/// What both kinds of NMF share.
class Factorisation : public train::Training {
 public:
  Factorisation(NMF& model, train::Batches& data)
      : model_(model),
        data_(data),
        moments_(moments_of(data)),
        squares_(sum(moments_.mean_square()).item() * moments_.weight),
        rank_(model.n_components.value_or(std::min<std::int64_t>(data.features(), 256))) {}

  std::int64_t most_iterations() const override { return 200; }

  void start() override {
    const double size = std::sqrt(mean(moments_.mean).item() / rank_);
    basis_ = abs(Random(model_.random_state).normal(data_.zeros(data_.features(), rank_))) * size;
    if (model_.init == "random") return;
    // The positive parts of the singular vectors (after Boutsidis and Gallopoulos, 2008), without their
    // zeros.
    const std::int64_t count = std::min({rank_, data_.features(), data_.total_rows()});
    Subspace subspace(data_, {}, {}, std::min(count + 10, data_.features()), model_.random_state);
    subspace.set_giants_apart(moments_, false, count);
    for (int pass = 0; pass < 4; ++pass) subspace.refine();
    const Directions found = subspace.directions(count);
    const Matrix leading = basis_.slice_cols(0, count);
    leading.assign(maximum(found.vectors * sqrt(sqrt(found.squares)), 0).to(data_.device()) + leading * 0.01);
  }

  void resume() override {
    basis_ = data_.placed(model_.components.t()).copy();
    rank_ = basis_.cols();
    error_ = model_.reconstruction_err;
  }

  void publish() override {
    model_.components = basis_.t();
    model_.reconstruction_err = error_;
  }

 protected:
  /// From X'W and W'W, which stand for so many rows.
  void improve_basis(const Matrix& cross, const Matrix& gram, double rows, int sweeps,
                     bool is_rough = false) {
    const double penalty = model_.alpha_h.value_or(model_.alpha_w) * rows;
    Descent(gram, penalty * model_.l1_ratio, penalty * (1 - model_.l1_ratio), is_rough)
        .improve(basis_, cross, sweeps, 1e-3);
  }

  /// As many as cost about half of a product with the data.
  int sweeps_for(std::int64_t rows) const {
    const double product = moments_.stored * (data_.layout().x.is_sparse() ? 3 : 1);
    return static_cast<int>(std::clamp(1 + product / (2.0 * rows * rank_), 1.0, 5.0));
  }

  /// Takes the error after an iteration, and says whether it has fallen by less than `share` of itself.
  bool has_settled(double gain, double share) {
    const double before = std::exchange(error_, std::sqrt(std::max(squares_ - gain, 0.0)));
    const double noise = std::sqrt(squares_ * 8 * epsilon_of(data_.dtype()));
    return error_ <= noise ||
           std::abs(before - error_) <= share * std::max(error_, std::sqrt(squares_) * 0.01);
  }

  NMF& model_;
  train::Batches& data_;
  Moments moments_;
  double squares_, error_ = 0;
  std::int64_t rank_;
  Matrix basis_;
};

/// While iterations gain much, a GPU multiplies sparse data with rounded factors. The Gram matrices are of
/// those same numbers, so each side is the best for the other as it was rounded.
class FullBatch final : public Factorisation {
 public:
  FullBatch(NMF& model, train::Batches& data)
      : Factorisation(model, data), is_rough_(data.gains_by_rounding(moments_.stored, rank_)) {}

  bool iterate() override {
    if (!coder_) coder_.emplace(model_, sparse::Table(basis_, is_rough_));
    const Matrix cross = Matrix::empty(data_.features(), rank_, data_.dtype(), data_.device()),
                 gram = data_.zeros(rank_, rank_);
    if (data_.extent().blocks.empty()) cross.assign(0);
    data_.for_each([&](const train::Batch& batch) {
      const sparse::Table w(codes_for(batch), is_rough_);
      batch.transposed_times(w, cross, batch.index == 0 ? 0 : 1);
      gram += w.gram();
    });
    data_.sum_over_ranks(cross), data_.sum_over_ranks(gram);
    improve_basis(cross, gram, data_.total_rows(), sweeps_for(data_.features()), is_rough_);
    model_.state = {{"_gram", gram}, {"_rows", static_cast<double>(data_.total_rows())}};

    coder_.emplace(model_, sparse::Table(basis_, is_rough_));
    const Matrix total = data_.zeros(1, 1, DType::float64);
    add_sum(total, -gram * coder_->gram);
    add_sum(total, (is_rough_ ? sparse::to_8_bits(basis_) : basis_) * cross * 2);
    const double before = error_, gain = total.item();
    const bool is_done = has_settled(gain, model_.tol);
    // Rounding costs about a millionth of the squares.
    const double left = error_ * error_;
    if (!is_rough_ || (left > 1e-3 * squares_ && (before == 0 || before * before - left > 1e-5 * squares_)))
      return is_done;
    is_rough_ = false;
    coder_.reset();
    return false;
  }

 private:
  Matrix codes_for(const train::Batch& batch) {
    const Matrix targets = train::times(batch.x, coder_->basis);
    const int sweeps = sweeps_for(data_.total_rows());
    if (batch.index < codes_.size()) {
      coder_->descent.improve(codes_[batch.index], targets, sweeps, 1e-3);
      return codes_[batch.index];
    }
    // Streamed rows keep nothing, so that memory does not grow with them. They are solved afresh.
    Matrix w = coder_->solve(targets, error_ == 0 ? sweeps : 50, 1e-3);
    if (data_.is_resident()) codes_.push_back(w);
    return w;
  }

  bool is_rough_;
  /// For the present basis.
  std::optional<Coder> coder_;
  std::vector<Matrix> codes_;
};

/// H is fitted to fading sums over the batches so far (Mairal and others, 2010).
class Minibatches final : public Factorisation {
 public:
  Minibatches(NMF& model, train::Loop& loop, std::optional<std::int64_t> size, double forget_factor)
      : Factorisation(model, loop.data()), loop_(loop), forget_factor_(forget_factor) {
    // A step also solves for each feature, which should not cost more than the rows do.
    size_ = std::min(data_.total_rows(),
                     size.value_or(std::clamp<std::int64_t>(data_.features() / 2, 1024, 16384)));
  }

  bool should_converge() const override { return false; }

  void start() override {
    Factorisation::start();
    forget_all();
  }

  void resume() override {
    Factorisation::resume();
    forget_all();
    if (!model_.state.contains("_gram")) return;
    gram_.assign(value_in<Matrix>(model_.state, "_gram"));
    rows_ = value_in<double>(model_.state, "_rows");
    if (!model_.state.contains("_cross")) return follow_full_fit();
    cross_.assign(value_in<Matrix>(model_.state, "_cross"));
    gain_.assign(value_in<Matrix>(model_.state, "_gain") / data_.ranks().size());
    steps_ = value_in<std::int64_t>(model_.state, "_steps");
  }

  bool iterate() override {
    loop_.for_each_minibatch(size_, [&](const train::Batch& batch) {
      step(batch);
      return true;
    });
    const double gain = data_.sum_over_ranks(std::exchange(gain_, data_.zeros(1, 1, DType::float64))).item();
    return has_settled(gain, model_.tol * data_.total_rows() / size_);
  }

  void publish() override {
    Factorisation::publish();
    model_.state = {{"_cross", cross_},
                    {"_gram", gram_},
                    {"_gain", data_.sum_over_ranks(gain_.copy())},
                    {"_rows", rows_},
                    {"_steps", steps_}};
  }

 private:
  /// Takes the X'W for which the basis is the best. Its factors are good, and so hardly fade.
  void follow_full_fit() {
    const double penalty = model_.alpha_h.value_or(model_.alpha_w) * rows_;
    cross_.assign(matmul(basis_, gram_) + (basis_ * (1 - model_.l1_ratio) + model_.l1_ratio) * penalty);
    steps_ = 1000;
  }

  void forget_all() {
    cross_ = data_.zeros(data_.features(), rank_), gram_ = data_.zeros(rank_, rank_);
    gain_ = data_.zeros(1, 1, DType::float64);
  }

  void step(const train::Batch& batch) {
    const Coder coder(model_, basis_);
    const Matrix targets = batch.x.times(basis_), w = coder.solve(targets, steps_ == 0 ? 2 : 20, 1e-2);
    coder.add_gain(gain_, w, targets);
    // Early sums are of poor factors, and so fade faster.
    const double rows = data_.ranks().sum_of(batch.rows());
    const double kept =
        std::min(std::pow(forget_factor_, rows / data_.total_rows()), std::pow(1 - 1.0 / ++steps_, 8));
    multiply_add(cross_, kept, data_.sum_over_ranks(batch.x.transposed_times(w)), cross_);
    multiply_add(gram_, kept, data_.sum_over_ranks(matmul(w.t(), w)), gram_);
    rows_ = rows_ * kept + rows;
    improve_basis(cross_, gram_, rows_, 2);
  }

  train::Loop& loop_;
  double forget_factor_, rows_ = 0;
  std::int64_t size_, steps_ = 0;
  Matrix cross_, gram_, gain_;
};

}  // namespace

std::vector<Field> NMF::model_fields() {
  return {{"n_components", &n_components, "How many factors to find (default: the features, up to 256)", 1,
           most_components},
          {.name = "init",
           .place = &init,
           .help = "nndsvd starts from singular vectors",
           .choices = {"random", "nndsvd"}},
          {"tol", &tol, "Stop when a step lowers the error by less than this share"},
          {"alpha_W", &alpha_w, "The penalty on the samples' factors, for each feature"},
          {"alpha_H", &alpha_h, "The penalty on the components, for each sample (default: alpha_W)"},
          {"l1_ratio", &l1_ratio, "The penalties' share of L1; the rest is L2", 0, 1},
          {"components_", &components},
          {"reconstruction_err_", &reconstruction_err}};
}

void NMF::check_shapes(bool continues) const {
  check_table("components_", components, continues ? n_components : std::nullopt);
}

train::Needs NMF::needs(const io::Schema& data, bool partial) const {
  const std::int64_t rank = n_components.value_or(std::clamp<std::int64_t>(data.features, 1, 256));
  return {
      .width = 2 * rank, .rereads = true, .non_negative = true, .mixed = partial, .kept = partial ? 0 : rank};
}

std::unique_ptr<train::Training> NMF::training(train::Loop& loop, bool partial) {
  if (partial) return std::make_unique<Minibatches>(*this, loop, std::nullopt, 1);
  return std::make_unique<FullBatch>(*this, loop.data());
}

Learner::Predictor NMF::predictor(Output output, const train::Batches& data) const {
  if (output != Output::factors) return {};
  return [coder = Coder(*this, data.placed(components.t()))](const Features& x) {
    return coder.settle(train::times(x, coder.basis));
  };
}

Metrics NMF::measure(train::Batches& data) const {
  const auto [of_data, of_errors] = squares_of(*this, data);
  return {{"relative_error", std::sqrt(of_errors / of_data)}};
}

std::vector<Field> MiniBatchNMF::model_fields() {
  std::vector<Field> all = NMF::model_fields();
  all.insert(all.end(),
             {{"batch_size", &batch_size, "Rows a step", 1},
              {"forget_factor", &forget_factor, "The most that a batch counts a whole pass later", 0, 1}});
  return all;
}

train::Needs MiniBatchNMF::needs(const io::Schema& data, bool /*partial*/) const {
  return NMF::needs(data, true);
}

std::unique_ptr<train::Training> MiniBatchNMF::training(train::Loop& loop, bool partial) {
  return std::make_unique<Minibatches>(*this, loop, batch_size, partial ? 1 : forget_factor);
}

}  // namespace anymat::learn
