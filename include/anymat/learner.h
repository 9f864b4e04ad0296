#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "anymat/model.h"
#include "anymat/progress.h"
#include "anymat/ranks.h"
#include "anymat/source.h"

namespace anymat::train {
class Batches;
class Loop;
class Training;
struct Needs;
}  // namespace anymat::train

namespace anymat::learn {

/// Where and how one call runs.
struct Settings {
  /// Default: the data's GPU, else the device that would finish first.
  std::optional<Device> device{};
  Ranks* ranks = &Ranks::alone();

  /// The rest is for a fit. It scores `validation`, or else this share of the rows, which it does not train
  /// on.
  io::Source* validation = nullptr;
  double holdout = 0;
  Checkpointing checkpoint{};
};

/// Measures of quality by name, the chief one first.
using Metrics = std::vector<std::pair<std::string, double>>;

struct FitReport {
  Device device = Device::cpu();
  /// Empty if nothing was held out.
  Metrics held_out{};
};

/// What a fitted model gives for each row.
enum class Output : std::uint8_t {
  /// A class's code or a cluster's number as int32, a bool for each of many labels, or values.
  predictions,
  /// Factors, topics' shares, or the distance to each centre.
  factors,
  /// A linear model's values before its link.
  scores,
  probabilities,
};

/// A model of samples that are rows. It computes in the data's type, float32 or float64.
class ANYMAT_API Learner : public Model {
 public:
  std::int64_t random_state = 0;
  /// The most iterations, each about one pass over the data. The default depends on the model and the data.
  std::optional<std::int64_t> max_iter{};

  std::int64_t n_features_in = 0, n_iter = 0;
  bool converged = false;
  io::Schema schema{};
  /// What partial_fit() goes on from. The names start with _.
  Record state{};

  virtual io::Target target() const { return io::Target::none; }
  /// What `anymat predict` prints.
  virtual Output usual_output() const { return Output::factors; }

  /// Whether it was fitted to such data.
  bool computes_in_float64() const;

  /// If these throw, the model is as it was. partial_fit() makes one pass, from the model's present state.
  FitReport fit(io::Source& data, Progress& progress, const Settings& settings = {});
  FitReport partial_fit(io::Source& data, Progress& progress, const Settings& settings = {});
  /// Calls `use` with each batch's result, in order and on the device that it returns.
  Device apply(Output output, io::Source& data, const std::function<void(const Matrix&)>& use,
               Progress& progress, const Settings& settings = {}) const;
  Metrics score(io::Source& data, Progress& progress, const Settings& settings = {}) const;
  /// The device that apply() and score() would choose.
  Device device_for(const io::Source& data, Progress& progress, const Settings& settings) const;

  /// The same for data in memory. Classes are numbered from 0; results are on the device of x.
  void fit(const Features& x, const Features& y = {}, const Matrix& weights = {});
  void partial_fit(const Features& x, const Features& y = {}, const Matrix& weights = {});
  Matrix apply(Output output, const Features& x) const;
  Matrix predict(const Features& x) const { return apply(Output::predictions, x); }
  Matrix transform(const Features& x) const { return apply(Output::factors, x); }
  Metrics score(const Features& x, const Features& y = {}, const Matrix& weights = {}) const;

  /// Whether it refuses values below 0.
  bool needs_non_negative() const;

  std::vector<Field> fields() final;
  Record to_record() const override;
  void restore(const Record& record) override;

 protected:
  using Predictor = std::function<Matrix(const Features&)>;

  /// What each model defines. With `partial`, its training takes minibatches or can go on from any state.
  virtual std::vector<Field> model_fields() = 0;
  virtual train::Needs needs(const io::Schema& data, bool partial) const = 0;
  virtual std::unique_ptr<train::Training> training(train::Loop& loop, bool partial) = 0;
  /// A user may edit results and options, and the primitives trust their shapes: so this throws unless they
  /// fit the model's features and classes and, where training `continues`, its options.
  virtual void check_shapes(bool continues) const = 0;
  /// For batches like those of `data`. Empty if the model has no such output.
  virtual Predictor predictor(Output output, const train::Batches& data) const = 0;
  virtual Metrics measure(train::Batches& data) const = 0;
  /// Throws unless the fitted model can take such data.
  virtual void check_width(const io::Source& data) const;
  /// About how often a fit goes over the data, for the choice of a device.
  virtual double usual_passes() const { return 40; }

  /// For check_shapes(). A table has a column for each feature and, unless `rows` is given, any rows.
  void check_shape(std::string_view name, const Matrix& result, std::int64_t rows, std::int64_t cols) const;
  void check_table(std::string_view name, const Matrix& table, std::optional<std::int64_t> rows = {}) const;

 private:
  FitReport run(io::Source& data, Progress& progress, const Settings& settings, bool partial);
  Device choose(const io::Source& data, double passes, Progress& progress, const Settings& settings) const;
  void check_fitted(const io::Source& data) const;
  void check_labels(const io::Source& data) const;
  std::unique_ptr<io::Source> in_memory(const Features& x, const Features& y, const Matrix& weights,
                                        bool is_known) const;
};

struct LearnerKind {
  /// As `anymat fit` names it, and the class's name.
  const char *command, *kind;
  const char* description;
  std::unique_ptr<Learner> (*make)();
};

ANYMAT_API const std::vector<LearnerKind>& learner_kinds();
/// By its class's name. Null if there is no such learner.
ANYMAT_API std::unique_ptr<Learner> make_learner(std::string_view kind);
ANYMAT_API std::unique_ptr<Learner> load(const std::filesystem::path& path);

}  // namespace anymat::learn
