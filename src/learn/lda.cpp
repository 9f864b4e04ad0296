// Variational Bayes, over all documents at once or online (Hoffman, Blei and Bach, 2010). Inside, topics are
// columns.

#include <algorithm>
#include <cmath>

#include "anymat/indexing.h"
#include "anymat/learn.h"
#include "anymat/memory_source.h"
#include "anymat/ops.h"
#include "anymat/random.h"
#include "anymat/sparse_ops.h"
#include "learn/rows/rows.h"
#include "learn/statistics.h"
#include "matrix/checks.h"
#include "runtime/sizes.h"
#include "train/loop.h"

namespace anymat::learn {
namespace {

using Lda = LatentDirichletAllocation;

double document_prior(const Lda& model) { return model.doc_topic_prior.value_or(1.0 / model.n_components); }
double word_prior(const Lda& model) { return model.topic_word_prior.value_or(1.0 / model.n_components); }

/// For some words, e to the expected logarithm of their share of each topic, over e to the word's `top`.
struct Words {
  Words(const Matrix& counts, const Matrix& totals, bool rounds = false) : topics(counts.cols()) {
    const Matrix logarithms = digamma<double>(counts) - digamma<double>(totals);
    top = max(logarithms, Axis::cols);
    table = Matrix::empty(counts.rows(), round_up(topics, row_padding), counts.dtype(), counts.device());
    exp(maximum(logarithms - top, least_logarithm), table.slice_cols(0, topics));
    table.slice_cols(topics, table.cols()).assign(0);
    named = sparse::Table(table, rounds);
  }

  std::int64_t topics;
  Matrix table, top;
  /// The table as documents read it.
  sparse::Table named;
};

struct Documents {
  Documents(const Lda& model, const SparseMatrix& x, const Words& words, bool with_ratios, double tolerance) {
    const auto per_row = [&] { return Matrix::empty(x.rows(), words.table.cols(), x.dtype(), x.device()); };
    shares = per_row(), factors = per_row();
    if (with_ratios) ratios = Matrix::empty(1, x.nnz(), x.dtype(), x.device());
    run_rows(x, {RowTask::topics, words.named, shares, factors, ratios, model.max_doc_update_iter,
                 document_prior(model), tolerance * words.topics});
    shares = shares.slice_cols(0, words.topics), factors = factors.slice_cols(0, words.topics);
  }

  Matrix shares, factors, ratios;
};

/// The part of the bound that Dirichlet distributions give, one in each row, beside their prior.
Matrix dirichlet_terms(const Matrix& parameters, double prior) {
  const Matrix own = parameters.astype(DType::float64), totals = sum(own, Axis::cols);
  const Matrix expected = digamma<double>(own) - digamma<double>(totals);
  const double of_prior = std::lgamma(prior * own.cols()) - own.cols() * std::lgamma(prior);
  return sum((prior - own) * expected + lgamma(own)) - sum(lgamma(totals)) + own.rows() * of_prior;
}

/// Words x up to `count` clusters of some documents, by their commonest words. Topics that start as these end
/// better, and sooner, than those that start alike.
Matrix clustered_counts(train::Batches& data, std::int64_t count, std::int64_t seed) {
  const std::int64_t stride = divide_up(data.total_rows(), std::max<std::int64_t>(2048, 16 * count));
  std::vector<Features> parts{data.layout().x};
  data.for_each([&](const train::Batch& batch) { parts.push_back(one_in_each(batch, stride).x); });
  const SparseMatrix by_word = data.stack_over_ranks(Features::stack(parts)).sparse().t();

  const std::vector<double> uses = sum(by_word, Axis::cols).to_vector<double>();
  std::vector<int> words = numbers_below(by_word.rows(), Device::cpu()).to_vector<int>();
  std::ranges::stable_sort(words, std::greater(), [&](int word) { return uses[word]; });
  words.resize(std::min<std::size_t>(words.size(), 4096));
  const SparseMatrix documents = by_word.take_rows(Matrix::from(words, 1, std::ssize(words))).t();

  KMeans clusters;
  clusters.n_clusters = std::min(count, documents.rows());
  clusters.n_init = 1, clusters.max_iter = 8, clusters.random_state = seed;
  const Matrix lengths = sqrt(squared_norms(documents));
  Progress silent;
  clusters.fit(*io::source_of({documents.scale_rows(where(lengths > 0, 1 / lengths, 0))}), silent,
               {.device = data.device()});
  const Matrix is_member = equal(clusters.labels, numbers_below(clusters.n_clusters, Device::cpu()));
  return matmul(by_word.to(data.device()), is_member.to(data.device()).astype(data.dtype()));
}

class Topics final : public train::Training {
 public:
  Topics(Lda& model, train::Loop& loop, bool partial) : model_(model), loop_(loop), data_(loop.data()) {
    const std::int64_t rows = data_.total_rows();
    const Matrix stored = data_.zeros(1, 1, DType::float64);
    data_.for_each([&](const train::Batch& batch) { stored += batch.x.values().size(); });
    const double per_row = std::max(1.0, data_.sum_over_ranks(stored).item() / rows);
    // A step should see each topic several times, and outweigh the pass over all words that ends it.
    const auto enough =
        static_cast<std::int64_t>(std::max({512.0, 16.0 * model.n_components, data_.features() / per_row}));
    size_ =
        std::min(rows, model.batch_size.value_or(std::max(enough, std::min<std::int64_t>(rows / 64, 16384))));
    is_online_ = partial || model.learning_method == "online" ||
                 (model.learning_method == "auto" && rows >= 4 * size_);
    documents_ = partial ? model.total_samples : rows;
    compacts_ = 4.0 * data_.features() > per_row * size_;
    // Each nonzero is swept over several times.
    rounds_ = data_.gains_by_rounding(4 * per_row * (is_online_ ? size_ : rows), model.n_components);
  }

  std::int64_t most_iterations() const override {
    return is_online_ ? std::clamp<std::int64_t>(divide_up(60 * size_, data_.total_rows()), 1, 30) : 10;
  }
  bool should_converge() const override { return false; }

  void start() override {
    const Matrix noise =
        Random(model_.random_state).normal(data_.zeros(data_.features(), model_.n_components));
    counts_ = exp(noise * 0.1);
    const Matrix seeds = clustered_counts(data_, model_.n_components, model_.random_state);
    counts_.slice_cols(0, seeds.cols()) += seeds;
    // Ranks on unlike hardware might differ.
    data_.sum_over_ranks(counts_ *= data_.ranks().rank() == 0 ? 1 : 0);
  }

  void resume() override {
    counts_ = data_.placed(model_.components.t()).copy();
    steps_ = value_in<std::int64_t>(model_.state, "_steps");
  }

  bool iterate() override {
    if (is_online_) {
      loop_.for_each_minibatch(size_, [&](const train::Batch& batch) {
        step(batch);
        return true;
      });
      return false;
    }
    const Words words(counts_, sum(counts_, Axis::rows), rounds_);
    const Matrix sums = data_.zeros(counts_.rows(), counts_.cols());
    data_.for_each([&](const train::Batch& batch) { add_evidence(batch.x.sparse(), words, sums, 1); });
    multiply_add(data_.sum_over_ranks(sums), words.table.slice_cols(0, words.topics), word_prior(model_),
                 counts_);
    ++steps_;
    return false;
  }

  void publish() override {
    model_.components = counts_.t();
    model_.state = {{"_steps", steps_}};
  }

 private:
  /// Times the words' table, it gives each word's expected count in each topic.
  Matrix add_evidence(const SparseMatrix& x, const Words& words, const Matrix& out, double beta) const {
    const Documents documents(model_, x, words, true, 10 * model_.mean_change_tol);
    const SparseMatrix ratios = x.with_values(documents.ratios);
    if (!rounds_) return matmul_transposed(ratios, documents.factors, out, 1, beta);
    return sparse::multiply(ratios.t(), sparse::Table(documents.factors, true), out, 1, beta);
  }

  void step(const train::Batch& batch) {
    const train::Compact used = batch.compact(compacts_);
    const train::TouchedRows touched(data_.ranks(), used.columns);
    const Words words(used.rows_of(counts_), sum(counts_, Axis::rows), rounds_);
    const Matrix own = add_evidence(used.x.sparse(), words, {}, 0);
    const auto [found, rows] = touched.widen(own *= words.table.slice_cols(0, words.topics));
    const double rate = std::pow(model_.learning_offset + steps_++, -model_.learning_decay);
    const double scale = rate * documents_ / data_.ranks().sum_of(batch.rows());
    const train::PendingSum pending(data_.ranks(), found);
    multiply_add(counts_, 1 - rate, rate * word_prior(model_), counts_);
    data_.finish(pending);
    if (is_omitted(rows)) return void(multiply_add(found, scale, counts_, counts_));
    put(counts_, rows, Axis::rows, multiply_add(found, scale, take_or_nan(counts_, rows, Axis::rows)));
  }

  Lda& model_;
  train::Loop& loop_;
  train::Batches& data_;
  std::int64_t size_ = 0, steps_ = 0;
  double documents_ = 0;
  bool is_online_ = false, compacts_ = false, rounds_ = false;
  /// Words x topics.
  Matrix counts_;
};

}  // namespace

std::vector<Field> Lda::model_fields() {
  constexpr double least_prior = 1e-12;
  return {{"n_components", &n_components, "How many topics to find", 1, most_factors},
          {"doc_topic_prior", &doc_topic_prior, "Lower gives a document fewer topics (default: 1 / topics)",
           least_prior},
          {"topic_word_prior", &topic_word_prior, "Lower gives a topic fewer words (default: 1 / topics)",
           least_prior},
          {.name = "learning_method",
           .place = &learning_method,
           .help = "auto is online unless the documents are few",
           .choices = {"auto", "online", "batch"}},
          {"learning_decay", &learning_decay, "Online step t has the weight (offset + t) to the power -decay",
           0, 1},
          {"learning_offset", &learning_offset, "See the decay", 1},
          {"batch_size", &batch_size, "Documents an online step", 1},
          {"total_samples", &total_samples, "The documents that all calls of partial_fit stand for", 1},
          {"mean_change_tol", &mean_change_tol, "A document is settled when its topics' counts change less"},
          {"max_doc_update_iter", &max_doc_update_iter, "The most rounds for a document", 1, 1e6},
          {"components_", &components}};
}

void Lda::check_shapes(bool continues) const {
  check_table("components_", components, continues ? std::optional(n_components) : std::nullopt);
}

train::Needs Lda::needs(const io::Schema& /*data*/, bool partial) const {
  return {.width = 3 * n_components,
          .sparse = true,
          .non_negative = true,
          .mixed = partial || learning_method != "batch"};
}

std::unique_ptr<train::Training> Lda::training(train::Loop& loop, bool partial) {
  return std::make_unique<Topics>(*this, loop, partial);
}

Learner::Predictor Lda::predictor(Output output, const train::Batches& data) const {
  if (output != Output::factors) return {};
  const Matrix counts = data.placed(components.t());
  return [this, words = Words(counts, sum(counts, Axis::rows))](const Features& x) {
    const Matrix shares = Documents(*this, x.sparse(), words, false, mean_change_tol).shares;
    return shares / sum(shares, Axis::cols);
  };
}

Metrics Lda::measure(train::Batches& data) const {
  const Matrix counts = data.placed(components.t()), sums = data.zeros(1, 2, DType::float64),
               bound = sums.slice_cols(0, 1);
  const Words words(counts, sum(counts, Axis::rows));
  data.for_each([&](const train::Batch& batch) {
    const SparseMatrix& x = batch.x.sparse();
    const Documents documents(*this, x, words, true, mean_change_tol);
    add_sum(sums.slice_cols(1, 2), x.values());
    // The scales that were taken out of both kinds of factor come back here.
    const Matrix scales = digamma<double>(max(documents.shares, Axis::cols)) -
                          digamma<double>(sum(documents.shares, Axis::cols));
    add_sum(bound, where(x.values() > 0, x.values() * log(x.values() / documents.ratios), 0));
    add_sum(bound, matmul(x, words.top) + sum(x, Axis::cols) * scales);
    bound += dirichlet_terms(documents.shares, document_prior(*this));
  });
  const std::vector<double> found = data.sum_over_ranks(sums).to_vector<double>();
  const double whole = found[0] + dirichlet_terms(counts.t(), word_prior(*this)).item();
  return {{"word_perplexity", std::exp(-found[0] / found[1])},
          {"perplexity", std::exp(-whole / found[1])},
          {"bound", whole}};
}

}  // namespace anymat::learn
