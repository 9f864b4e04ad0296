#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <map>
#include <nlohmann/json.hpp>

#include "data_options.h"
#include "model_options.h"
#include "numbers.h"

namespace anymat::app {
namespace {

struct FitArguments {
  std::map<const CLI::App*, std::unique_ptr<learn::Learner>> models;
  std::vector<std::string> unknown;
  DataOptions data;
  ModelOutput output;
  std::string validation, validation_labels;
  double holdout = 0;
};

learn::Learner& chosen_model(const FitArguments& arguments) {
  std::string names;
  for (const learn::LearnerKind& kind : learn::learner_kinds())
    names += (names.empty() ? "" : ", ") + std::string(kind.command);
  if (!arguments.unknown.empty())
    throw InvalidArgument(
        fmt::format("'{}' is no model; after 'fit' comes one of {}", arguments.unknown.front(), names));
  for (const auto& [parser, model] : arguments.models) {
    if (parser->parsed()) return *model;
  }
  throw InvalidArgument("name a model: one of " + names);
}

Report report_of(learn::Learner& model, const io::Source& data, const learn::FitReport& fit,
                 const std::string& out, const Session& session) {
  Json fields = {{"model", model.kind()},
                 {"out", out},
                 {"samples", data.extent().total_rows},
                 {"features", model.n_features_in},
                 {"iterations", model.n_iter},
                 {"converged", model.converged}};
  const io::Schema& schema = model.schema;
  std::string text =
      model.target() == io::Target::ratings
          ? fmt::format("{} ratings by {} users of {} items", data.extent().total_rows, schema.users.size(),
                        schema.items.size())
          : fmt::format("{} samples of {} features", data.extent().total_rows, model.n_features_in);
  if (!schema.classes.empty()) {
    fields["classes"] = schema.classes;
    text += fmt::format(" and {} {}", schema.classes.size(), schema.many_labels ? "labels" : "classes");
  }
  text = fmt::format("Wrote {}: {} on {}, in {} iteration{} on {}.\n", out, model.kind(), text, model.n_iter,
                     model.n_iter == 1 ? "" : "s", fit.device.name());
  if (const Record record = model.to_record(); record.contains("inertia_")) {
    fields["inertia"] = value_in<double>(record, "inertia_");
    text += fmt::format("inertia {:.7g}\n", value_in<double>(record, "inertia_"));
  }
  if (!fit.held_out.empty()) fields["held_out"] = json_of(fit.held_out);
  for (const auto& [name, value] : fit.held_out) text += fmt::format("held-out {} {:.7g}\n", name, value);
  return {text, session.json_report(fields, fit.device)};
}

Report run_fit(const FitArguments& arguments, Session& session) {
  learn::Learner& model = chosen_model(arguments);
  model.check_options();
  const std::vector<std::filesystem::path> files = arguments.data.files();
  std::vector<std::filesystem::path> inputs = files;
  for (const std::string& other :
       {arguments.data.reading.labels, arguments.validation, arguments.validation_labels}) {
    if (!other.empty()) std::ranges::copy(io::find_files(other), std::back_inserter(inputs));
  }
  learn::Settings settings{.device = session.device,
                           .ranks = session.ranks,
                           .holdout = arguments.holdout,
                           .checkpoint = arguments.output.prepare(inputs, session)};

  io::ReadOptions reading = arguments.data.options_for(model, session);
  const std::unique_ptr<io::Source> data = io::open(files, reading, session.progress);
  std::unique_ptr<io::Source> validation;
  if (!arguments.validation.empty()) {
    reading.schema = data->schema();
    reading.labels = arguments.validation_labels;
    validation = io::open(io::find_files(arguments.validation), reading, session.progress);
    settings.validation = validation.get();
  }
  const learn::FitReport fit = model.fit(*data, session.progress, settings);
  arguments.output.save(model, session);
  return report_of(model, *data, fit, arguments.output.name(), session);
}

}  // namespace

Command define_fit(CLI::App& parser) {
  parser.description("Fit a model to files of any size");
  parser.footer(
      "Examples:\n  anymat fit logistic train.svm --out model.safetensors\n"
      "  anymat fit kmeans 'part%02d.csv' -k 100 --out clusters.safetensors\n\n"
      "'anymat fit MODEL --help' lists a model's own options.");
  const auto arguments = std::make_shared<FitArguments>();
  parser.require_subcommand(0, 1);
  parser.add_option("UNKNOWN", arguments->unknown)->group("");
  arguments->output.add_to(parser);
  CLI::Option* const validation =
      parser.add_option("--validation", arguments->validation, "Data to score during the fit and after it")
          ->type_name("FILES");
  parser
      .add_option("--validation-labels", arguments->validation_labels,
                  "Its labels, if they are in files of their own")
      ->type_name("FILES")
      ->needs(validation);
  add_number(parser, "--holdout", arguments->holdout,
             "Or score this share of the rows, such as 0.1, and leave them out of the fit")
      ->type_name("SHARE")
      ->excludes(validation);
  arguments->data.add_options_to(parser);
  for (const learn::LearnerKind& kind : learn::learner_kinds()) {
    CLI::App* const own =
        parser.add_subcommand(kind.command, kind.description)->group("Models")->fallthrough();
    own->footer(
        fmt::format("Example:\n  anymat fit {} DATA --out model.safetensors\n\n"
                    "'anymat fit --help' lists the options of all models.",
                    kind.command));
    arguments->data.add_data_to(*own);
    add_model_options(*own, *(arguments->models[own] = kind.make()));
  }
  return [arguments](Session& session) { return run_fit(*arguments, session); };
}

}  // namespace anymat::app
