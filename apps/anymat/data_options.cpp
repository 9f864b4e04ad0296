#include "data_options.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "numbers.h"

namespace anymat::app {

void DataOptions::add_data_to(CLI::App& parser) {
  parser.add_option("DATA", data, "A file, a folder, a glob, or numbered shards such as part%02d.svm")
      ->required()
      ->type_name("FILES");
}

void DataOptions::add_options_to(CLI::App& parser) {
  const auto add = [&](const char* name, auto& value, const char* type, const std::string& help) {
    return parser.add_option(name, value, help)->type_name(type)->group("Reading");
  };
  add("--label", reading.label, "COLUMN",
      "A table's labels, by name or number from 1 (default, if the model needs any: the last)");
  add("--labels", reading.labels, "FILES", "Labels that are in files of their own");
  add("--weight", reading.weight, "COLUMN", "A table's sample weights");
  add("--ignore", reading.ignore, "COLUMNS", "A table's columns to pass over, such as id,date")
      ->delimiter(',')
      ->allow_extra_args(false);
  add("--format", reading.format, "NAME",
      fmt::format("{} (default: by the content)", fmt::join(io::format_names(), ", ")));
  add_number(parser, "--first-index", reading.first_index,
             "Of libsvm features (default: 0 if any file has that index)")
      ->type_name("0|1")
      ->group("Reading");
  add("--memory", reading.memory, "SIZE", "More data than this is streamed (default: 256M)")
      ->transform(CLI::AsSizeValue(false).description(""));
  parser
      .add_flag_function(
          "--header,!--no-header", [this](std::int64_t count) { reading.header = count > 0; },
          "Whether a table's first line names its columns (default: by the content)")
      ->group("Reading");
  parser.add_flag("--float64", is_float64, "Compute in float64, not float32")->group("Reading");
}

std::vector<std::filesystem::path> DataOptions::files() const {
  std::vector<std::filesystem::path> all;
  for (const std::string& name : data) {
    const std::vector<std::filesystem::path> found = io::find_files(name);
    all.insert(all.end(), found.begin(), found.end());
  }
  return all;
}

io::ReadOptions DataOptions::options_for(const learn::Learner& model, const Session& session) const {
  io::ReadOptions options = reading;
  options.target = model.target();
  options.non_negative = model.needs_non_negative();
  options.dtype = is_float64 ? DType::float64 : DType::float32;
  options.ranks = session.ranks;
  return options;
}

std::unique_ptr<io::Source> DataOptions::open(const learn::Learner& model, bool needs_labels,
                                              Session& session) const {
  io::ReadOptions options = options_for(model, session);
  options.schema = model.schema;
  options.needs_labels = needs_labels;
  if (model.computes_in_float64()) options.dtype = DType::float64;
  return io::open(files(), options, session.progress);
}

Json json_of(const learn::Metrics& metrics) {
  Json json = Json::object();
  for (const auto& [name, value] : metrics) json[name] = value;
  return json;
}

}  // namespace anymat::app
