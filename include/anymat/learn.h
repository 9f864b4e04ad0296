#pragma once

#include "anymat/learner.h"

// The models, with scikit-learn's names; results lack its final _. Each one's fields() explain its options.

/// Each model that can be made by name: as `anymat fit` calls it, its class, and what it is for.
#define ANYMAT_LEARNERS(ROW)                                                                  \
  ROW("kmeans", KMeans, "Clusters, by k-means")                                               \
  ROW("minibatch-kmeans", MiniBatchKMeans, "Clusters from minibatches: rougher, and quicker") \
  ROW("logistic", LogisticRegression, "A classifier with probabilities")                      \
  ROW("linear", LinearRegression, "Least squares")                                            \
  ROW("svm", LinearSVC, "A linear support vector classifier")                                 \
  ROW("nmf", NMF, "Non-negative factors")                                                     \
  ROW("minibatch-nmf", MiniBatchNMF, "Non-negative factors from minibatches")                 \
  ROW("lda", LatentDirichletAllocation, "Topics in word counts")                              \
  ROW("svd", TruncatedSVD, "The leading singular vectors")                                    \
  ROW("pca", PCA, "Principal components")                                                     \
  ROW("als", ALS, "Recommendations from ratings or implicit feedback")

/// Declares what Learner asks of a model.
#define ANYMAT_LEARNER(Class)                                                          \
 public:                                                                               \
  std::string_view kind() const override { return #Class; }                            \
                                                                                       \
 protected:                                                                            \
  std::vector<Field> model_fields() override;                                          \
  train::Needs needs(const io::Schema& data, bool partial) const override;             \
  std::unique_ptr<train::Training> training(train::Loop& loop, bool partial) override; \
  void check_shapes(bool continues) const override;                                    \
  Predictor predictor(Output output, const train::Batches& data) const override;       \
  Metrics measure(train::Batches& data) const override

namespace anymat::learn {

class ANYMAT_API KMeans : public Learner {
 public:
  std::int64_t n_clusters = 8;
  std::string init = "k-means++";
  /// If given, the start: clusters x features.
  Matrix init_centers{};
  std::optional<std::int64_t> n_init{};
  double tol = 1e-4;

  Matrix cluster_centers{};
  double inertia = 0;
  /// A column for this rank's rows, if they were in memory. It is not saved.
  Matrix labels{};

  Output usual_output() const override { return Output::predictions; }
  Record to_record() const override;
  ANYMAT_LEARNER(KMeans);
};

class ANYMAT_API MiniBatchKMeans : public KMeans {
 public:
  std::optional<std::int64_t> batch_size{};
  std::int64_t max_no_improvement = 10;
  bool compute_labels = true;

  std::string_view kind() const override { return "MiniBatchKMeans"; }

 protected:
  double usual_passes() const override { return 10; }
  std::vector<Field> model_fields() override;
  train::Needs needs(const io::Schema& data, bool partial) const override;
  std::unique_ptr<train::Training> training(train::Loop& loop, bool partial) override;
};

/// A weighted sum of the features for each target, with a loss and a penalty.
class ANYMAT_API LinearModel : public Learner {
 public:
  enum class Loss : std::uint8_t { squared, logistic, hinge, squared_hinge };

  double l1_ratio = 0;
  bool fit_intercept = true;
  std::string solver = "lbfgs";
  double tol = 1e-4;
  std::optional<double> learning_rate{};
  std::optional<std::int64_t> batch_size{};

  /// Targets x features, and a row. Two classes are one target: the second.
  Matrix coef{}, intercept{};

  virtual Loss loss_function() const = 0;
  /// The factor of l1_ratio |w| + (1 - l1_ratio) w^2 / 2, beside the sum of the samples' losses.
  virtual double penalty() const = 0;

  io::Target target() const override { return io::Target::classes; }
  Output usual_output() const override { return Output::predictions; }
  ANYMAT_LEARNER(LinearModel);
};

class ANYMAT_API LogisticRegression : public LinearModel {
 public:
  double alpha = 1;
  /// If given, 1 / alpha.
  std::optional<double> c{};

  std::string_view kind() const override { return "LogisticRegression"; }
  Loss loss_function() const override { return Loss::logistic; }
  double penalty() const override { return c ? 1 / *c : alpha; }

 protected:
  std::vector<Field> model_fields() override;
};

class ANYMAT_API LinearSVC : public LinearModel {
 public:
  double c = 1;
  std::string loss = "squared_hinge";

  std::string_view kind() const override { return "LinearSVC"; }
  Loss loss_function() const override { return loss == "hinge" ? Loss::hinge : Loss::squared_hinge; }
  double penalty() const override { return 1 / c; }

 protected:
  std::vector<Field> model_fields() override;
};

class ANYMAT_API LinearRegression : public LinearModel {
 public:
  double alpha = 0;

  LinearRegression() { tol = 1e-6; }
  std::string_view kind() const override { return "LinearRegression"; }
  io::Target target() const override { return io::Target::values; }
  Loss loss_function() const override { return Loss::squared; }
  double penalty() const override { return alpha; }

 protected:
  std::vector<Field> model_fields() override;
};

class ANYMAT_API NMF : public Learner {
 public:
  /// Default: as many as the features, up to 256.
  std::optional<std::int64_t> n_components{};
  std::string init = "random";
  double tol = 1e-4, alpha_w = 0, l1_ratio = 0;
  /// Default: alpha_w.
  std::optional<double> alpha_h{};

  Matrix components{};
  double reconstruction_err = 0;

  ANYMAT_LEARNER(NMF);
};

class ANYMAT_API MiniBatchNMF : public NMF {
 public:
  std::optional<std::int64_t> batch_size{};
  double forget_factor = 0.7;

  std::string_view kind() const override { return "MiniBatchNMF"; }

 protected:
  std::vector<Field> model_fields() override;
  train::Needs needs(const io::Schema& data, bool partial) const override;
  std::unique_ptr<train::Training> training(train::Loop& loop, bool partial) override;
};

class ANYMAT_API LatentDirichletAllocation : public Learner {
 public:
  std::int64_t n_components = 10;
  std::optional<double> doc_topic_prior{}, topic_word_prior{};
  std::string learning_method = "auto";
  double learning_decay = 0.5, learning_offset = 2;
  std::optional<std::int64_t> batch_size{};
  double total_samples = 1e6, mean_change_tol = 1e-3;
  std::int64_t max_doc_update_iter = 100;

  /// Topics x words: each row is the parameter of a Dirichlet distribution.
  Matrix components{};

  ANYMAT_LEARNER(LatentDirichletAllocation);
};

class ANYMAT_API TruncatedSVD : public Learner {
 public:
  /// Default: 2, and for PCA all.
  std::optional<std::int64_t> n_components{};
  std::string svd_solver = "auto";
  std::int64_t n_oversamples = 10;

  /// Components x features; the others are rows.
  Matrix components{}, singular_values{}, explained_variance{}, explained_variance_ratio{}, mean{};

  virtual bool centres() const { return false; }
  ANYMAT_LEARNER(TruncatedSVD);
  double usual_passes() const override { return 10; }
};

class ANYMAT_API PCA : public TruncatedSVD {
 public:
  /// If given, as many components are kept as explain more than this share of the variance.
  std::optional<double> variance_share{};
  bool whiten = false;

  double noise_variance = 0;

  std::string_view kind() const override { return "PCA"; }
  bool centres() const override { return true; }

 protected:
  std::vector<Field> model_fields() override;
};

/// Its data is ratings from a file, or users x items, whose stored entries are the ratings. A pair gets its
/// rating. A row is a new user, who gets factors, scores for all items, or the best new one.
class ANYMAT_API ALS : public Learner {
 public:
  struct Recommendations {
    /// Users x count, the best first. Where a user has too few unseen items, the rest are -1.
    Matrix items, scores;
    Device device = Device::cpu();
  };

  std::int64_t n_components = 32;
  bool implicit = false;
  std::optional<double> regularization{};
  double alpha = 1;
  std::int64_t cg_steps = 3;

  /// Users x components, items x components, and columns.
  Matrix user_factors{}, item_factors{}, user_biases{}, item_biases{};
  double mean = 0, lowest = 0, highest = 0;

  using Learner::predict;
  /// For rows or columns of codes. An unknown user or item is -1.
  Matrix predict(const Matrix& users, const Matrix& items) const;
  /// Leaves out what each user rated in the fit, unless `repeats`.
  Recommendations recommend(const Matrix& users, std::int64_t count, bool repeats, Progress& progress,
                            const Settings& settings = {}) const;

  io::Target target() const override { return io::Target::ratings; }
  Output usual_output() const override { return Output::predictions; }
  /// Without ids, it names the users and items by their numbers, so that files can refer to them.
  Record to_record() const override;
  ANYMAT_LEARNER(ALS);
  void check_width(const io::Source& data) const override;
};

}  // namespace anymat::learn

#undef ANYMAT_LEARNER
