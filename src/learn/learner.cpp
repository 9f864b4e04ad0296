#include "anymat/learner.h"

#include <algorithm>
#include <cmath>

#include "anymat/interruptible.h"
#include "anymat/memory_source.h"
#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "learn/als/ratings.h"
#include "runtime/fail.h"
#include "train/agreement.h"
#include "train/holdout.h"
#include "train/loop.h"

// scikit-learn's checks look for some of the words in this file's messages.

namespace anymat::learn {
namespace {

void check_size(std::string_view kind, const io::Source& data) {
  const std::int64_t rows = data.extent().total_rows, cols = data.extent().layout.x.cols();
  if (rows == 0 || cols == 0) {
    fail<BadData>("{}: the data has 0 {}(s) (shape=({}, {})) while a minimum of 1 is required.", kind,
                  rows == 0 ? "sample" : "feature", rows, cols);
  }
}

/// With rows held out, they would not be those of the user's rows.
void forget_labels(Learner& model) {
  for (const Field& field : model.fields()) {
    if (field.name == std::string_view("labels_")) field.set({});
  }
}

void check_results(Learner& model) {
  for (const Field& field : model.fields()) {
    const Value value = field.get();
    const auto* result = std::get_if<Matrix>(&value);
    if (result != nullptr && result->size() > 0 && all(isfinite(*result)).item() == 0)
      fail<BadData>("{}: the fit overflowed in {}; scale the data down, or use float64", model.kind(),
                    field.name);
  }
}

/// Throws unless the model knows every class, user and item, which takes a pass if the data has any.
void check_codes(const Learner& model, train::Batches& data) {
  const bool has_pairs = holds_pairs(data.layout().x);
  if (!has_pairs && (model.target() != io::Target::classes || model.schema.many_labels)) return;
  data.for_each([&](const train::Batch& batch) {
    const Matrix& codes = has_pairs ? batch.x.values() : batch.y.values();
    if (min(codes).item() >= 0 && (has_pairs || max(codes).item() < std::ssize(model.schema.classes))) return;
    fail<BadData>(
        "{}: the data has {} that the model lacks, and partial_fit adds none; call fit on all the data",
        model.kind(), has_pairs ? "a user or an item" : "a class");
  });
}

}  // namespace

std::vector<Field> Learner::fields() {
  std::vector<Field> all = model_fields();
  all.insert(all.end(),
             {{"max_iter", &max_iter, "The most iterations, each about a pass over the data", 1},
              {"random_state", &random_state, "The same seed, data and device give the same model"},
              {"n_features_in_", &n_features_in},
              {"n_iter_", &n_iter},
              {"converged_", &converged}});
  return all;
}

Record Learner::to_record() const {
  Record record = Model::to_record();
  record.insert(state.begin(), state.end());
  schema.store(record);
  return record;
}

void Learner::restore(const Record& record) {
  Model::restore(record);
  schema = record.contains("data.features") ? io::Schema::from(record) : io::Schema();
  state = Record(record.lower_bound("_"), record.lower_bound("`"));
}

bool Learner::computes_in_float64() const {
  return std::ranges::any_of(own_fields(), [](const Field& field) {
    const auto* const result = std::get_if<Matrix*>(&field.place);
    return result != nullptr && !field.is_option() && (*result)->dtype() == DType::float64;
  });
}

Device Learner::choose(const io::Source& data, double passes, Progress& progress,
                       const Settings& settings) const {
  const Device there = data.extent().layout.x.device();
  if (!settings.device && !there.is_cpu()) return there;
  // A core streams about 5 GB a second, and multiplies 25 billion dense numbers or 5 billion sparse ones.
  const double bytes = static_cast<double>(data.extent().bytes), width = needs(data.schema(), false).width;
  const double products = data.extent().layout.x.is_sparse() ? bytes / 8 / 5e9 : bytes / 4 / 25e9;
  const double seconds = passes * (bytes / 5e9 + width * products) / thread_count();
  return choose_device(settings.device, settings.ranks->sum_of(seconds) / settings.ranks->size(), progress);
}

Device Learner::device_for(const io::Source& data, Progress& progress, const Settings& settings) const {
  return choose(data, 1, progress, settings);
}

FitReport Learner::run(io::Source& data, Progress& progress, const Settings& settings, bool partial) {
  check_options();
  train::agree_on_options(*this, *settings.ranks);
  check_size(kind(), data);
  const bool continues = partial && n_features_in > 0;
  if (continues) check_width(data);
  check_labels(data);
  if (settings.holdout != 0 && target() == io::Target::ratings && is_float(data.extent().layout.x.dtype())) {
    fail<InvalidArgument>(
        "{}: a row of users x items is a whole user, who cannot be held out; give the held-out ratings as "
        "validation",
        kind());
  }
  const train::Split split = settings.holdout != 0 ? train::hold_out(data, settings.holdout) : train::Split();
  io::Source& source = split.training ? *split.training : data;
  io::Source* const other = settings.validation != nullptr ? settings.validation : split.held_out.get();

  const double passes =
      partial ? 2 : std::min(2 * static_cast<double>(max_iter.value_or(1000)), usual_passes());
  FitReport report{choose(source, passes, progress, settings)};
  const Interruptible interruptible(progress);
  const train::Needs wanted = needs(source.schema(), partial);
  train::Batches batches(source, report.device, wanted, *settings.ranks, progress);
  if (continues) {
    check_shapes(true);
    check_codes(*this, batches);
  }
  std::optional<train::Batches> held_out;
  train::Checkpoints checkpoints(
      partial ? Checkpointing() : settings.checkpoint, *this, [&] { return source.identity(); },
      *settings.ranks, progress);
  train::Loop loop(*this, batches, checkpoints, random_state);
  const auto validate = [&] {
    if (!held_out) {
      check_fitted(*other);
      check_labels(*other);
      held_out.emplace(*other, report.device, wanted, *settings.ranks, progress);
    }
    try {
      report.held_out = measure(*held_out);
    } catch (const BadData& error) {
      if (other != settings.validation) throw;
      fail<BadData>("in the validation data, {}", error.what());
    }
    return format_text("{} {:.4g}", report.held_out.front().first, report.held_out.front().second);
  };
  if (other != nullptr) loop.validate = validate;

  const Record before = Learner::to_record();
  const char* cure = nullptr;
  try {
    if (!continues) state.clear();
    // A matrix of the same users keeps their ids.
    const bool has_new_ids =
        target() == io::Target::ratings &&
        (!source.schema().users.empty() || source.extent().total_rows != std::ssize(schema.users));
    if (!continues || has_new_ids) schema = source.schema();
    n_features_in = batches.features();
    const std::unique_ptr<train::Training> method = training(loop, partial);
    cure = method->cure();
    const auto outcome = loop.run(*method, partial ? 1 : max_iter.value_or(0), continues);
    // A checkpoint of the same numbers may have had other names for them.
    if (!continues) schema = source.schema();
    if (split.training) forget_labels(*this);
    n_iter = (continues ? n_iter : 0) + outcome.iterations;
    converged = outcome.has_converged;
    check_results(*this);
    if (other != nullptr) validate();
  } catch (...) {
    restore(before);
    throw;
  }
  if (!converged && !partial)
    progress.warn(format_text("{} has not converged in {} iterations; {}", kind(), n_iter, cure));
  return report;
}

FitReport Learner::fit(io::Source& data, Progress& progress, const Settings& settings) {
  return run(data, progress, settings, false);
}

FitReport Learner::partial_fit(io::Source& data, Progress& progress, const Settings& settings) {
  return run(data, progress, settings, true);
}

bool Learner::needs_non_negative() const { return needs(schema, false).non_negative; }

void Learner::check_width(const io::Source& data) const {
  if (const std::int64_t cols = data.extent().layout.x.cols(); cols != n_features_in)
    fail<BadData>("X has {} features, but {} is expecting {} features as input", cols, kind(), n_features_in);
}

void Learner::check_labels(const io::Source& data) const {
  if (data.extent().layout.y.cols() == 0 &&
      (target() == io::Target::classes || target() == io::Target::values))
    fail<InvalidArgument>("{} requires y to be passed, but the target y is None", kind());
}

void Learner::check_fitted(const io::Source& data) const {
  if (n_features_in == 0) fail<InvalidArgument>("this {} is not fitted yet; call fit first", kind());
  check_options();
  check_size(kind(), data);
  check_width(data);
  check_shapes(false);
}

void Learner::check_shape(std::string_view name, const Matrix& result, std::int64_t rows,
                          std::int64_t cols) const {
  if (result.rows() == rows && result.cols() == cols) return;
  fail<InvalidArgument>(
      "{}: {} is {} x {}, but the rest of the model needs {} x {}; undo the change, or call fit", kind(),
      name, result.rows(), result.cols(), rows, cols);
}

void Learner::check_table(std::string_view name, const Matrix& table,
                          std::optional<std::int64_t> rows) const {
  check_shape(name, table, rows.value_or(std::max<std::int64_t>(table.rows(), 1)), n_features_in);
}

Device Learner::apply(Output output, io::Source& data, const std::function<void(const Matrix&)>& use,
                      Progress& progress, const Settings& settings) const {
  check_fitted(data);
  const Interruptible interruptible(progress);
  train::Needs wanted = needs(schema, false);
  if (output != Output::predictions) wanted.works_in_slices = false;
  train::Batches batches(data, device_for(data, progress, settings), wanted, *settings.ranks, progress);
  const Predictor compute = predictor(output, batches);
  constexpr const char* names[] = {"predictions", "factors", "scores", "probabilities"};
  if (!compute) fail<InvalidArgument>("{} gives no {}", kind(), names[static_cast<int>(output)]);
  batches.on_batch = [&](double share) { progress.update("Predicting", share); };
  batches.for_each([&](const train::Batch& batch) { use(compute(batch.x)); });
  return batches.device();
}

Metrics Learner::score(io::Source& data, Progress& progress, const Settings& settings) const {
  check_fitted(data);
  check_labels(data);
  const Interruptible interruptible(progress);
  train::Batches batches(data, device_for(data, progress, settings), needs(schema, false), *settings.ranks,
                         progress);
  batches.on_batch = [&](double share) { progress.update("Scoring", share); };
  return measure(batches);
}

std::unique_ptr<io::Source> Learner::in_memory(const Features& x, const Features& y, const Matrix& weights,
                                               bool is_known) const {
  io::Schema described = is_known && target() == io::Target::classes ? schema : io::Schema();
  if (target() != io::Target::classes || y.values().size() == 0)
    return io::source_of({x, y, weights}, described);
  if (y.cols() == 1 && (is_float(y.dtype()) || min(y.values()).item() < 0))
    fail<InvalidArgument>("{}: y must hold integers from 0 on, but is {}", kind(), y.values().describe());
  if (!is_known) {
    described.many_labels = y.cols() > 1;
    const double count = y.cols() > 1 ? y.cols() : max(y.values()).item() + 1;
    if (y.cols() == 1 && count > std::max<double>(y.rows(), 1 << 16))
      fail<InvalidArgument>("{}: number the classes from 0 without gaps; y holds {}", kind(), count - 1);
    for (int code = 0; code < count; ++code) described.classes.push_back(std::to_string(code));
  }
  return io::source_of({x, y.cols() == 1 ? y.to(DType::int32) : y, weights}, described);
}

void Learner::fit(const Features& x, const Features& y, const Matrix& weights) {
  Progress silent;
  fit(*in_memory(x, y, weights, false), silent, {.device = parse_device("")});
}

void Learner::partial_fit(const Features& x, const Features& y, const Matrix& weights) {
  Progress silent;
  partial_fit(*in_memory(x, y, weights, !schema.classes.empty()), silent, {.device = parse_device("")});
}

Matrix Learner::apply(Output output, const Features& x) const {
  Progress silent;
  std::vector<Features> parts;
  apply(output, *io::source_of({x}), [&](const Matrix& part) { parts.emplace_back(part); }, silent,
        {.device = x.device()});
  return Features::stack(parts).values();
}

Metrics Learner::score(const Features& x, const Features& y, const Matrix& weights) const {
  Progress silent;
  return score(*in_memory(x, y, weights, true), silent, {.device = x.device()});
}

}  // namespace anymat::learn
