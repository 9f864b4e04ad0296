#include <filesystem>
#include <random>

#include "anymat/learn.h"
#include "anymat/memory_source.h"
#include "learn/kmeans/arguments_shared.h"
#include "learn/kmeans/candidates.h"
#include "learn/kmeans/cluster_sums.h"
#include "learn/kmeans/nearest.h"
#include "learn/linear/sparse_step.h"
#include "learn/moments/column_sums.h"
#include "learn/moments/scatter.h"
#include "learn/nmf/descent.h"
#include "learn/rows/rows.h"
#include "matrix/symmetric.h"
#include "support/devices.h"
#include "support/kernels.h"

namespace anymat::learn {
namespace {

Matrix normal(std::int64_t rows, std::int64_t cols, DType dtype, std::uint64_t seed = 0) {
  return Random(seed).normal(Matrix::empty(rows, cols, dtype));
}

double largest(const Matrix& x) { return max(abs(x)).item(); }

TEST_F(Kernels, ThoseOfTheLearnersCompile) {
  for (const int arch : archs()) {
    const DType dtype = arch % 2 == 0 ? DType::float32 : DType::float64;
    expect_compiles(search_source(plan_search({.name = "", .arch = arch, .shared_bytes = 99 << 10}, 20)),
                    arch);
    expect_compiles(tiles_source("tile_rows", arch), arch);
    expect_compiles(distances_source("recheck", dtype, arch > 75), arch);
    expect_compiles(cluster_sums_source("add_moves", dtype), arch);
    expect_compiles(candidates_source("choose_candidate", dtype), arch);
    expect_compiles(column_sums_source(dtype), arch);
    expect_compiles(scatter_source(arch, arch == 90 && knows_hopper(), arch >= 86), arch);
    expect_compiles({"matrix/cuda/symmetric.cu", "tridiagonalise"}, arch);
    expect_compiles(descent_source(dtype, arch), arch);
    expect_compiles(
        rows_source("long_rows", static_cast<RowTask>(arch % 3), dtype, arch == 90 ? 256 : 48, arch % 4 == 2),
        arch);
    expect_compiles(sparse_scores_source(arch), arch);
    expect_compiles(sparse_step_source(static_cast<train::Method>(arch % 6), arch), arch);
    if (arch >= 80) expect_compiles(panels_source("descend_panels", arch == 86 ? 37 : 64, arch == 90), arch);
    if (arch == 90) expect_compiles(rows_source("huge_rows", RowTask::ratings, dtype, 16, false), arch);
  }
}

TEST(Symmetric, EigenpairsAndInverseFactorsMeetTheirDefinitions) {
  for (const std::int64_t size : {1, 2, 3, 17, 70}) {
    for (const std::int64_t rank : {size / 2, 2 * size}) {
      const Matrix x = normal(size, rank, DType::float64), a = matmul(x, x.t());
      const std::int64_t count = (size + 1) / 2;
      const Eigenpairs pairs = leading_eigenpairs(a, count);
      EXPECT_LT(largest(pairs.values - eigh(a).values), 1e-11);
      EXPECT_LT(
          largest(matmul(a, pairs.vectors) - pairs.vectors * pairs.values.slice_cols(size - count, size)),
          1e-11);
      EXPECT_LT(largest(matmul(pairs.vectors.t(), pairs.vectors) - Matrix::identity(count, DType::float64)),
                1e-13);
      const Matrix root = inverse_cholesky(a, 1e-9), expected = Matrix::identity(size, DType::float64);
      expected.slice_rows(std::min(rank, size), size).assign(0);
      EXPECT_LT(largest(matmul(matmul(root, a), root.t()) - expected), 1e-8);
    }
  }
}

ANYMAT_SUITE_ON_EACH_DEVICE(Learners);

TEST_P(Learners, EigenvectorsStayOrthogonalWhereValuesCrowd) {
  constexpr std::int64_t size = 210;
  const Matrix x = normal(size, size, DType::float64), turn = eigh(x + x.t()).vectors;
  std::vector<double> graded(size), crowded(size);
  // Wilkinson's matrices, faintly linked.
  const Matrix glued = Matrix::full(size, size, 0, DType::float64);
  double* const element = glued.host_data<double>();
  for (std::int64_t i = 0; i < size; ++i) {
    graded[i] = std::pow(0.7, i), crowded[i] = i % 3 + 1e-15 * i;
    element[i * size + i] = std::abs(i % 21 - 10) / 10.0;
    if (i > 0) element[i * size + i - 1] = element[(i - 1) * size + i] = i % 21 == 0 ? 1e-9 : 0.1;
  }
  const auto with_values = [&](const std::vector<double>& values) {
    return matmul(turn * Matrix::from(values, 1, size), turn.t());
  };
  for (const Matrix& a : {glued, with_values(graded), with_values(crowded), glued * 0}) {
    const Matrix expected = eigh(a).values;
    for (const std::int64_t count : {size, size / 5}) {
      const Eigenpairs pairs = leading_eigenpairs(a.to(GetParam()), count);
      const Matrix values = pairs.values.to(Device::cpu()), vectors = pairs.vectors.to(Device::cpu());
      EXPECT_LT(largest(values - expected), 1e-13);
      EXPECT_LT(largest(matmul(a, vectors) - vectors * values.slice_cols(size - count, size)), 1e-13);
      EXPECT_LT(largest(matmul(vectors.t(), vectors) - Matrix::identity(count, DType::float64)), 1e-13);
    }
  }
}

TEST_P(Learners, CandidatesAreDrawnByTheirSharesAndTheBestAreChosen) {
  constexpr std::int64_t rows = 2500, count = 3, each = 5;
  const Matrix weights = abs(normal(1, rows, DType::float64)),
               shares = maximum(normal(1, rows, DType::float64, 1), 0);
  const Matrix distances = abs(normal(count * each, rows, DType::float64, 2));
  const Matrix own_weights = weights.to(GetParam());
  for (const double factor : {0, 1}) {
    const Matrix drawn = draw_candidates((shares * factor).to(GetParam()), own_weights, count * each, 7, 1);
    const std::vector<int> candidates = drawn.to_vector<int>();
    const Matrix used = factor == 0 ? weights / sum(weights) : shares / sum(shares);
    for (std::int64_t i = 0; i < count * each; ++i) {
      EXPECT_LE(sum(used.slice_cols(0, candidates[i])).item(), uniform_at(7, 1, i));
      EXPECT_GT(sum(used.slice_cols(0, candidates[i] + 1)).item(), uniform_at(7, 1, i));
    }
    Matrix expected = Matrix::full(1, rows, HUGE_VAL, DType::float64);
    const Matrix closest = expected.copy().to(GetParam()),
                 seeds = Matrix::empty(count, 1, DType::int64, GetParam());
    choose_candidates(drawn, distances.to(GetParam()), own_weights, closest, seeds);
    for (std::int64_t i = 0; i < count; ++i) {
      const Matrix outcomes = minimum(distances.slice_rows(i * each, (i + 1) * each), expected);
      const auto best = static_cast<std::int64_t>(argmin(matmul(outcomes, weights.t())).item());
      EXPECT_EQ(seeds.to_vector<int>()[i], candidates[i * each + best]);
      expected = outcomes.slice_rows(best, best + 1);
    }
    EXPECT_EQ(closest.to_vector<double>(), expected.to_vector<double>());
  }
}

TEST_P(Learners, ASearchThatRemembersAgreesWithThePlainOne) {
  for (const std::int64_t cols : {2, 33}) {
    const Matrix x = normal(300, cols, DType::float32).to(GetParam()), values = x.slice_rows(0, 70).copy();
    SearchMemory memory;
    for (int round = 0; round < 5; ++round) {
      const Centres centres(values, mean(x, Axis::rows), false);
      EXPECT_EQ(nearest(x, centres, &memory).to_vector<int>(), nearest_plain(x, centres).to_vector<int>());
      values += normal(70, cols, DType::float32, round + 1).to(GetParam()) * (round % 2 == 0 ? 0.02 : 0.3);
    }
  }
}

/// Gives its rows out in blocks, as if from files.
class Streamed final : public io::Source {
 public:
  explicit Streamed(const io::Samples& samples, const io::Schema& schema)
      : whole_(io::source_of(samples, schema)), extent_(whole_->extent()) {
    extent_.blocks.assign(4, samples.rows() / 4);
    extent_.is_in_memory = false;
  }

  const io::Schema& schema() const override { return whole_->schema(); }
  const Extent& extent() const override { return extent_; }
  std::string identity() override { return whole_->identity(); }
  io::Samples read(std::size_t block) override {
    const std::int64_t rows = extent_.blocks[block];
    return whole_->read(0).slice_rows(rows * block, rows * (block + 1));
  }

 private:
  std::unique_ptr<io::Source> whole_;
  Extent extent_;
};

/// Cancels the fit at its nth report.
class Killer final : public Progress {
 public:
  explicit Killer(int reports) : left_(reports) {}
  int shown = 0;

 protected:
  void show(std::string_view stage, double /*fraction*/, std::string_view /*detail*/) override {
    if (stage == "Fitting" && ++shown == left_) cancel();
  }

 private:
  int left_;
};

struct Job {
  Job(const LearnerKind& kind, bool has_minibatches) : model(kind.make()) {
    for (const Field& field : model->fields()) {
      const std::string_view name = field.name;
      if (name == "n_components") field.set(std::int64_t{3});
      // Or these would be done at once.
      if (name == "n_init") field.set(std::int64_t{1});
      if (name == "alpha") field.set(1.0);
      if (name == "l1_ratio") field.set(0.5);
      if (name == "batch_size" && has_minibatches) field.set(std::int64_t{30});
      if (name == "solver" && has_minibatches) field.set(std::string("adam"));
    }
    model->max_iter = 4;
    const Matrix x = square(normal(160, 700, DType::float64)) * square(normal(1, 700, DType::float64, 1));
    const Matrix y = argmax(x.slice_cols(0, 3) / mean(x.slice_cols(0, 3), Axis::rows), Axis::cols);
    samples = {model->kind() == "PCA" || model->kind() == "TruncatedSVD" ? x : x.slice_cols(0, 12)};
    if (model->target() == io::Target::values) samples.y = y.astype(DType::float64);
    if (model->target() == io::Target::classes)
      samples.y = y.astype(DType::int32), schema.classes = {"a", "b", "c"};
  }

  double quality() const {
    Progress silent;
    return model->score(*io::source_of(samples, schema), silent).back().second;
  }

  std::unique_ptr<Learner> model;
  io::Samples samples;
  io::Schema schema;
};

TEST_P(Learners, AStreamedFitIsThatOfDataInMemory) {
  for (const LearnerKind& kind : learner_kinds()) {
    SCOPED_TRACE(kind.kind);
    const Job in_memory(kind, false), streamed(kind, false);
    Progress silent;
    Streamed source(streamed.samples, streamed.schema);
    in_memory.model->fit(*io::source_of(in_memory.samples, in_memory.schema), silent, {.device = GetParam()});
    streamed.model->fit(source, silent, {.device = GetParam()});
    // Streamed NMF solves for each row afresh.
    EXPECT_NEAR(streamed.quality() / in_memory.quality(), 1,
                std::string_view(kind.kind) == "NMF" ? 0.1 : 1e-6);
  }
}

TEST_P(Learners, AKilledFitResumesToTheSameModel) {
  const std::filesystem::path file = std::filesystem::temp_directory_path() /
                                     ("learner-" + std::to_string(std::random_device()()) + ".checkpoint");
  for (const LearnerKind& kind : learner_kinds()) {
    for (const bool has_minibatches : {false, true}) {
      SCOPED_TRACE(std::string(kind.kind) + (has_minibatches ? " with minibatches" : ""));
      std::filesystem::remove(file);
      const Settings settings{.device = GetParam(), .checkpoint = {file, 0}};
      const Job whole(kind, has_minibatches), killed(kind, has_minibatches), resumed(kind, has_minibatches);
      Streamed source(whole.samples, whole.schema);
      Killer counter(-1), rest(-1);
      whole.model->fit(source, counter, {.device = GetParam()});
      Killer killer(counter.shown * 2 / 3);
      EXPECT_THROW(killed.model->fit(source, killer, settings), Cancelled);
      EXPECT_EQ(killed.model->n_features_in, 0);
      resumed.model->fit(source, rest, settings);
      EXPECT_LT(rest.shown, counter.shown);
      // A GPU keeps these rows, and so NMF's factors for them, which a checkpoint leaves out.
      const bool solves_again = std::string_view(kind.kind) == "NMF" && !GetParam().is_cpu();
      EXPECT_NEAR(resumed.quality() / whole.quality(), 1, solves_again ? 1e-3 : 1e-9);
    }
  }
  std::filesystem::remove(file);
}

TEST_P(Learners, TheShortCallsFitAndPredictWhereTheDataIs) {
  const Matrix x = normal(50, 3, DType::float32).to(GetParam()),
               y = (x.slice_cols(0, 1) > 0).astype(DType::int32);
  LogisticRegression model;
  model.c = 1e4;
  model.fit(x, y);
  EXPECT_EQ(model.predict(x).device(), GetParam());
  EXPECT_EQ(model.predict(x).to_vector<int>(), y.to_vector<int>());
  EXPECT_EQ(model.score(x, y).front(), Metrics::value_type("accuracy", 1));
  EXPECT_THROW(model.transform(x), InvalidArgument);
}

}  // namespace
}  // namespace anymat::learn
