// Alternating least squares: with one side fixed, each row of the other is a small problem of its own.

#include <algorithm>
#include <cmath>
#include <functional>

#include "anymat/indexing.h"
#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "anymat/random.h"
#include "learn/als/ratings.h"
#include "learn/rows/rows.h"
#include "learn/statistics.h"
#include "matrix/checks.h"
#include "matrix/sparse/host_rows.h"
#include "matrix/sparse/structure.h"
#include "matrix/symmetric.h"
#include "runtime/fail.h"
#include "train/loop.h"

namespace anymat::learn {
namespace {

/// A bias is a factor whose partner is this constant, and so bears a lighter penalty.
constexpr double bias_partner = 2.5;

/// Ranks solve a side in stretches, and exchange each while they solve the next.
constexpr std::int64_t most_stretches = 4, least_stretch_bytes = 256 << 10;

/// Solves for one side. A side is padded, and with ratings has a column for the bias after its factors.
/// Ratings count from their mean in units of their deviation, so that one penalty suits any scale.
class Solver {
 public:
  Solver(const ALS& model, double unit) : model_(model), rank_(model.n_components), unit_(unit) {}

  /// The values that a Solve takes.
  SparseMatrix scaled(const SparseMatrix& ratings) const {
    const Matrix& values = ratings.values();
    return ratings.with_values(model_.implicit ? values * model_.alpha : (values - model_.mean) / unit_);
  }

  Matrix blank(std::int64_t rows, DType dtype, Device device) const {
    return Matrix::full(rows, round_up(rank_ + (model_.implicit ? 0 : 1), row_padding), 0, dtype, device);
  }

  /// Copies a model's results into a side's first rows.
  void fill(const Matrix& side, const Matrix& factors, const Matrix& biases) const {
    const Matrix known = side.slice_rows(0, factors.rows());
    known.slice_cols(0, rank_).assign(factors / std::sqrt(unit_));
    if (!model_.implicit) known.slice_cols(rank_, rank_ + 1).assign(biases / (unit_ * bias_partner));
  }

  Matrix factors_of(const Matrix& side) const { return side.slice_cols(0, rank_) * std::sqrt(unit_); }
  Matrix biases_of(const Matrix& side) const {
    if (model_.implicit) return Matrix::full(side.rows(), 1, 0, side.dtype(), side.device());
    return side.slice_cols(rank_, rank_ + 1) * (unit_ * bias_partner);
  }

  /// Improves `own`, which has a row for each of x.
  using Solve = std::function<void(const SparseMatrix& x, const Matrix& own)>;

  Solve against(const Matrix& other, std::int64_t steps, bool rounds = false) const {
    const double penalty = model_.regularization.value_or(model_.implicit ? 30 : 13);
    if (!model_.implicit) {
      const Matrix table = other.copy(), biases = other.slice_cols(rank_, rank_ + 1).t() * bias_partner;
      table.slice_cols(rank_, rank_ + 1).assign(bias_partner);
      return [=, table = sparse::Table(table, rounds)](const SparseMatrix& x, const Matrix& own) {
        const SparseMatrix rest = x.with_values(x.values() - take_or_nan(biases, x.columns(), Axis::cols));
        run_rows(rest,
                 {.task = RowTask::ratings, .table = table, .own = own, .steps = steps, .constant = penalty});
      };
    }
    // Whitening makes the term of all unchosen items the identity, which saves its product and speeds
    // convergence.
    const Matrix gram = matmul(other.t(), other).to(Device::cpu()).astype(DType::float64);
    gram.diagonal() += gram.diagonal() * 1e-6 + penalty;
    const Matrix root = inverse_cholesky(gram, 0);
    const auto placed = [&](const Matrix& small) { return small.astype(other.dtype()).to(other.device()); };
    return [steps, table = sparse::Table(matmul(other, placed(root.t())), rounds),
            there = placed(matmul(gram, root.t())),
            back = placed(root)](const SparseMatrix& x, const Matrix& own) {
      const Matrix whitened = matmul(own, there);
      run_rows(
          x, {.task = RowTask::confidences, .table = table, .own = whitened, .steps = steps, .constant = 1});
      matmul(whitened, back, own);
    };
  }

 private:
  const ALS& model_;
  std::int64_t rank_;
  double unit_;
};

class Alternation final : public train::Training {
 public:
  Alternation(ALS& model, train::Batches& data)
      : model_(model), data_(data), ratings_(collect_ratings(data, model)) {
    if (ratings_.nnz() == 0) fail<BadData>("ALS: the data holds no ratings");
    const Matrix& values = ratings_.values();
    model.lowest = min(values).item(), model.highest = max(values).item();
    if (model.implicit && model.lowest < 0)
      fail<BadData>("Negative values in data: implicit feedback counts from 0, but one is {}", model.lowest);
    model.mean = model.implicit ? 0 : mean(values).item();
    if (!model.implicit && model.highest > model.lowest) unit_ = std::sqrt(var(values).item());
    solver_.emplace(model, unit_);
    const SparseMatrix scaled = solver_->scaled(ratings_);
    users_ = side_for(scaled), items_ = side_for(scaled.t());
    rounds_ = sparse::Table::gains_by_rounding(scaled.device(), scaled.dtype(),
                                               static_cast<double>(scaled.nnz()), model.n_components);
  }

  std::int64_t most_iterations() const override { return 10; }
  bool should_converge() const override { return false; }

  void start() override {
    Random(model_.random_state).normal(items_.values.slice_cols(0, model_.n_components)) *= 0.1;
  }

  void resume() override {
    if (model_.user_factors.rows() > users_.values.rows() ||
        model_.item_factors.rows() > items_.values.rows() || lacks_earlier_ratings())
      fail<BadData>("ALS: partial_fit needs the ratings of all {} users so far, the earlier ones too",
                    model_.user_factors.rows());
    start();
    solver_->fill(users_.values, model_.user_factors, model_.user_biases);
    solver_->fill(items_.values, model_.item_factors, model_.item_biases);
  }

  bool iterate() override {
    improve(users_, items_, 0);
    improve(items_, users_, 0.5);
    return false;
  }

  void publish() override {
    model_.user_factors = solver_->factors_of(users_.values),
    model_.user_biases = solver_->biases_of(users_.values);
    model_.item_factors = solver_->factors_of(items_.values),
    model_.item_biases = solver_->biases_of(items_.values);
    model_.n_features_in = ratings_.cols();
    model_.state = {
        {"_unit", unit_}, {"_seen_offsets", ratings_.offsets()}, {"_seen_items", ratings_.columns()}};
  }

  /// The users come last, so that their factors are those that transform() gives.
  void finish() override {
    rounds_ = false;
    improve(users_, items_, 0.5);
    publish();
  }

 private:
  /// Some rows of a side, of which this rank solves those from `first` on that it has the ratings of.
  struct Stretch {
    Matrix values;
    SparseMatrix ratings;
    std::int64_t first = 0;
  };

  struct Side {
    Matrix values;
    std::vector<Stretch> stretches{};
  };

  /// Factors are solved from the ratings at hand, so those that are left out would be forgotten.
  bool lacks_earlier_ratings() const {
    const auto before = value_in<Matrix>(model_.state, "_seen_offsets").to_vector<std::int64_t>();
    const auto now = ratings_.offsets().to_vector<std::int64_t>();
    for (std::size_t end = 1; end < std::min(before.size(), now.size()); ++end) {
      if (now[end] - now[end - 1] < before[end] - before[end - 1]) return true;
    }
    return false;
  }

  Side side_for(const SparseMatrix& x) const {
    const std::int64_t* const offsets = x.structure().host_offsets().host_data<std::int64_t>();
    Side side{solver_->blank(x.rows(), x.dtype(), x.device())};
    const std::int64_t rank = data_.ranks().rank(), ranks = data_.ranks().size();
    const std::int64_t stretches = std::clamp<std::int64_t>(
        side.values.size() * size_of(x.dtype()) / least_stretch_bytes, 1, ranks > 1 ? most_stretches : 1);
    for (std::int64_t stretch = 0; stretch < stretches; ++stretch) {
      const auto start_of = [&](std::int64_t part) {
        return sparse::first_row_of_part(offsets, x.rows(), stretch * ranks + part, stretches * ranks);
      };
      side.stretches.push_back({side.values.slice_rows(start_of(0), start_of(ranks)),
                                x.slice_rows(start_of(rank), start_of(rank + 1)),
                                start_of(rank) - start_of(0)});
    }
    return side;
  }

  /// It is half a pass, of which the share `done` has gone before.
  void improve(const Side& own, const Side& other, double done) {
    const Solver::Solve solve = solver_->against(other.values, model_.cg_steps, rounds_);
    std::vector<train::PendingSum> sums;
    for (const auto& [values, ratings, first] : own.stretches) {
      const std::int64_t end = first + ratings.rows();
      solve(ratings, values.slice_rows(first, end));
      values.slice_rows(0, first).assign(0);
      values.slice_rows(end, values.rows()).assign(0);
      sums.emplace_back(data_.ranks(), values);
      data_.on_batch(done +
                     0.5 * static_cast<double>(sums.size()) / static_cast<double>(own.stretches.size()));
    }
    for (const train::PendingSum& pending : sums) pending.finish();
  }

  ALS& model_;
  train::Batches& data_;
  SparseMatrix ratings_;
  double unit_ = 1;
  bool rounds_ = false;
  std::optional<Solver> solver_;
  Side users_, items_;
};

}  // namespace

std::vector<Field> ALS::model_fields() {
  return {
      {"n_components", &n_components, "The factors of each user and item", 1, most_factors},
      {"implicit", &implicit,
       "The values count what users chose, such as plays; all else counts as not chosen"},
      {"regularization", &regularization,
       "The L2 penalty (default: 13 for ratings of deviation 1; implicit: 30)", 1e-12},
      {"alpha", &alpha, "With implicit feedback, a choice has the weight 1 + alpha times its value", 1e-12},
      {"cg_steps", &cg_steps, "Conjugate gradient steps for a user or an item in each iteration", 1, 1e4},
      {"user_factors_", &user_factors},
      {"item_factors_", &item_factors},
      {"user_biases_", &user_biases},
      {"item_biases_", &item_biases},
      {"mean_", &mean},
      {"lowest_", &lowest},
      {"highest_", &highest}};
}

Record ALS::to_record() const {
  Record record = Learner::to_record();
  for (const auto& [key, count] :
       {std::pair{"data.users", user_factors.rows()}, {"data.items", item_factors.rows()}}) {
    for (Names& names = std::get<Names>(record[key]); std::ssize(names) < count;)
      names.push_back(std::to_string(names.size()));
  }
  return record;
}

void ALS::check_shapes(bool /*continues*/) const {
  check_shape("user_factors_", user_factors, user_factors.rows(), n_components);
  check_shape("item_factors_", item_factors, n_features_in, n_components);
  check_shape("user_biases_", user_biases, user_factors.rows(), 1);
  check_shape("item_biases_", item_biases, n_features_in, 1);
}

train::Needs ALS::needs(const io::Schema& /*data*/, bool /*partial*/) const {
  return {.width = 4 * n_components, .sparse = true, .non_negative = implicit};
}

void ALS::check_width(const io::Source& data) const {
  if (!holds_pairs(data.extent().layout.x)) return Learner::check_width(data);
  if (data.schema().users.empty())
    fail<BadData>("ALS: a fit to a matrix knows no ids yet; give the other ratings as a matrix too");
}

std::unique_ptr<train::Training> ALS::training(train::Loop& loop, bool /*partial*/) {
  return std::make_unique<Alternation>(*this, loop.data());
}

Learner::Predictor ALS::predictor(Output output, const train::Batches& data) const {
  if (holds_pairs(data.layout().x)) {
    if (output != Output::predictions) return {};
    return [predict = RatingPredictor(*this, data.device())](const Features& pairs) {
      return predict(pairs.values().slice_cols(0, 1), pairs.values().slice_cols(1, 2));
    };
  }
  if (output == Output::probabilities) return {};
  const Solver solver(*this, value_in<double>(state, "_unit"));
  const Matrix items = solver.blank(item_factors.rows(), data.dtype(), data.device());
  solver.fill(items, item_factors, item_biases);
  return [this, output, solver, items](const Features& x) {
    const Matrix users = solver.blank(x.rows(), x.dtype(), x.device());
    solver.against(items, 2 * n_components + 8)(solver.scaled(x.sparse()), users);
    if (output == Output::factors) return solver.factors_of(users);
    const Matrix factors = solver.factors_of(items).t(), offsets = solver.biases_of(items).t() + mean;
    const auto scores_of = [&](const Matrix& some) {
      return matmul(solver.factors_of(some), factors) + offsets + solver.biases_of(some);
    };
    if (output == Output::scores)
      return implicit ? scores_of(users) : clip(scores_of(users), lowest, highest);
    Matrix best = Matrix::empty(x.rows(), 1, DType::int32, x.device());
    for (std::int64_t first = 0, chunk = divide_up(1 << 24, x.cols()); first < x.rows(); first += chunk) {
      const std::int64_t end = std::min(x.rows(), first + chunk);
      const Features rated = x.slice_rows(first, end);
      const Matrix is_rated = rated.with_values(rated.values() * 0 + 1).to_dense();
      argmax(where(is_rated, -HUGE_VAL, scores_of(users.slice_rows(first, end))), Axis::cols,
             best.slice_rows(first, end));
    }
    return best;
  };
}

Metrics ALS::measure(train::Batches& data) const { return quality_of(*this, data); }

Matrix ALS::predict(const Matrix& users, const Matrix& items) const {
  if (is_omitted(user_factors)) fail<InvalidArgument>("this ALS is not fitted yet; call fit first");
  check_shapes(false);
  return RatingPredictor(*this, users.device())(
      sparse::as_index_row("predict", "users", users).t(),
      sparse::as_index_row("predict", "items", items, users.size()).t());
}

}  // namespace anymat::learn
