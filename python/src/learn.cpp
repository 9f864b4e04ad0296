// A model lives in Python as a dict, and is rebuilt around its arrays for each call. So it can be copied,
// pickled and edited like any other object, and holds no GPU memory between calls.

#include "anymat/learn.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "anymat/dataset.h"
#include "anymat/memory_source.h"
#include "anymat/terminal.h"
#include "bindings.h"
#include "conversion.h"
#include "devices.h"
#include "host_array.h"
#include "long_work.h"
#include "ranks.h"
#include "record.h"
#include "sparse.h"

namespace anymat::python {
namespace {

/// What Python knows as _Data.
struct Data {
  explicit Data(const Anything& given) : ranks(std::make_unique<PythonRanks>(given)) {}

  learn::Settings settings(const DeviceName& device) const {
    const bool stays = device.is_none() && !source->extent().layout.x.device().is_cpu();
    return {.device = stays ? std::nullopt : requested_device(device), .ranks = ranks.get()};
  }

  std::unique_ptr<PythonRanks> ranks;
  std::unique_ptr<io::Source> source;
};

std::unique_ptr<learn::Learner> to_learner(const RecordDict& values) {
  const Record record = to_record(values);
  const std::string& kind = value_in<std::string>(record, "model");
  std::unique_ptr<learn::Learner> learner = learn::make_learner(kind);
  if (!learner) throw Error("this anymat has no learner " + kind + "; upgrade it");
  learner->restore(record);
  return learner;
}

Features to_features(nb::handle value) {
  if (value.is_none()) return {};
  if (const SparseMatrix* const sparse = sparse_in(value)) return *sparse;
  return borrow_array(value).matrix;
}

/// The model as it is, without the changes that are made for a file.
RecordDict record_of(const learn::Learner& learner) { return to_dict(learner.Learner::to_record()); }

RecordDict dict_of(const learn::Metrics& metrics) {
  nb::dict values;
  for (const auto& [name, value] : metrics) values[name.c_str()] = value;
  return values;
}

Data in_memory(const Anything& x, const Anything& y, const Anything& weights, const RecordDict& schema,
               const Anything& ranks) {
  Record described;
  io::Schema().store(described);
  for (auto& [name, value] : to_record(schema)) described[name] = std::move(value);
  const io::Samples samples{to_features(x), to_features(y), to_features(weights).values()};
  Data data(ranks);
  data.source =
      run_job([&](Progress&) { return io::source_of(samples, io::Schema::from(described), *data.ranks); });
  return data;
}

Data in_files(const std::filesystem::path& name, const RecordDict& model, const std::string& label,
              const std::string& labels, bool needs_labels, const Anything& ranks) {
  const std::unique_ptr<learn::Learner> learner = to_learner(model);
  Data data(ranks);
  io::ReadOptions options{.target = learner->target(),
                          .label = label,
                          .labels = labels,
                          .needs_labels = needs_labels,
                          .ranks = data.ranks.get(),
                          .non_negative = learner->needs_non_negative()};
  // As in the model's file, which gives the users and items of a matrix their numbers as ids.
  if (learner->schema.features > 0) options.schema = io::Schema::from(learner->to_record());
  if (learner->computes_in_float64()) options.dtype = DType::float64;
  data.source =
      run_job([&](Progress& progress) { return io::open(io::find_files(to_utf8(name)), options, progress); });
  return data;
}

RecordDict fit(const RecordDict& model, Data& data, bool partial, const DeviceName& device, Data* validation,
               double holdout, const std::optional<std::filesystem::path>& checkpoint,
               double checkpoint_seconds, bool verbose) {
  const std::unique_ptr<learn::Learner> learner = to_learner(model);
  learn::Settings settings = data.settings(device);
  settings.validation = validation != nullptr ? validation->source.get() : nullptr;
  settings.holdout = holdout;
  settings.checkpoint = {checkpoint.value_or(""), checkpoint_seconds};
  const learn::FitReport report = run_job(
      [&](Progress& progress) {
        return partial ? learner->partial_fit(*data.source, progress, settings)
                       : learner->fit(*data.source, progress, settings);
      },
      verbose);
  RecordDict result = record_of(*learner);
  result["device_"] = report.device.name();
  result["held_out_"] = dict_of(report.held_out);
  return result;
}

/// On the device of the data.
MatrixObject apply(const RecordDict& model, Data& data, int output, const DeviceName& device) {
  const std::unique_ptr<learn::Learner> learner = to_learner(model);
  const learn::Settings settings = data.settings(device);
  return to_python({run_job([&](Progress& progress) {
    std::vector<Features> parts;
    const auto keep = [&](const Matrix& part) {
      parts.emplace_back(part.to(data.source->extent().layout.x.device()));
    };
    learner->apply(static_cast<learn::Output>(output), *data.source, keep, progress, settings);
    Matrix all = Features::stack(parts).values();
    flush(all.device());
    return all;
  })});
}

RecordDict score(const RecordDict& model, Data& data, const DeviceName& device) {
  const std::unique_ptr<learn::Learner> learner = to_learner(model);
  const learn::Settings settings = data.settings(device);
  return dict_of(
      run_job([&](Progress& progress) { return learner->score(*data.source, progress, settings); }));
}

void bind_ratings(nb::module_& module) {
  module.def("_predict_ratings", [](const RecordDict& model, const ArrayLike& users, const ArrayLike& items) {
    const std::unique_ptr<learn::Learner> learner = to_learner(model);
    const Matrix rows = borrow_array(users).matrix, cols = borrow_array(items).matrix;
    return to_python(
        {run_job([&](Progress&) { return dynamic_cast<learn::ALS&>(*learner).predict(rows, cols).t(); }), 1});
  });
  module.def(
      "_recommend",
      [](const RecordDict& model, const ArrayLike& users, std::int64_t count, bool repeats,
         const DeviceName& device) {
        const std::unique_ptr<learn::Learner> learner = to_learner(model);
        const Matrix rows = borrow_array(users).matrix;
        const learn::Settings settings{.device = requested_device(device)};
        const auto best = run_job([&](Progress& progress) {
          return dynamic_cast<learn::ALS&>(*learner).recommend(rows, count, repeats, progress, settings);
        });
        return to_dict(Record{{"items", best.items}, {"scores", best.scores}});
      },
      "model"_a, "users"_a, "count"_a, "repeats"_a, "device"_a.none());
}

}  // namespace

void bind_learn(nb::module_& module) {
  nb::class_<Data>(module, "_Data")
      .def_static("in_memory", in_memory, "x"_a, "y"_a.none(), "weights"_a.none(), "schema"_a,
                  "ranks"_a.none())
      .def_static("in_files", in_files, "name"_a, "model"_a, "label"_a, "labels"_a, "needs_labels"_a,
                  "ranks"_a.none())
      .def("schema", [](const Data& data) {
        Record record;
        data.source->schema().store(record);
        return to_dict(record);
      });
  module.def("_fit", fit, "model"_a, "data"_a, "partial"_a, "device"_a.none(), "validation"_a.none(),
             "holdout"_a, "checkpoint"_a.none(), "checkpoint_seconds"_a, "verbose"_a);
  module.def("_apply", apply, "model"_a, "data"_a, "output"_a, "device"_a.none());
  module.def("_score", score, "model"_a, "data"_a, "device"_a.none());
  module.def("_complete", [](const RecordDict& model) { return record_of(*to_learner(model)); });
  module.def("_save", [](const RecordDict& model, const std::filesystem::path& path) {
    const std::unique_ptr<learn::Learner> learner = to_learner(model);
    run_job([&](Progress&) { return learner->save(path), true; });
  });
  bind_ratings(module);
}

}  // namespace anymat::python
