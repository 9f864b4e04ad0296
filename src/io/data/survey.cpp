#include "io/data/survey.h"

#include <algorithm>
#include <cmath>

#include "io/data/numbers.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

/// A rank's survey as the others see it. Texts go as Names, which need not be UTF-8.
Record report_of(const Survey& survey, const Reading& reading) {
  Record report;
  try {
    if (survey.failure) std::rethrow_exception(survey.failure);
    const Findings& found = survey.findings;
    const ReadOptions& options = reading.options;
    const bool wants_one_label = options.schema && !options.schema->many_labels;
    const auto place = [](const Place& where, bool is_needed) {
      return !where ? Names() : Names{is_needed ? where() : ""};
    };
    report["rows"] = survey.rows;
    report["hash"] = static_cast<std::int64_t>(survey.hash);
    report["outline"] = static_cast<std::int64_t>(std::hash<std::string>()(survey.outline));
    report["width"] = found.width;
    report["zero_index"] = place(
        found.zero_index, options.first_index == 1 || (options.schema && options.schema->first_index == 1));
    report["no_label"] =
        place(found.no_label, !reading.takes_all && (wants_one_label || !found.several_labels));
    report["several_labels"] = place(found.several_labels, wants_one_label);
    report["classes"] = reading.classes.names();
    report["users"] = reading.users.names();
    report["items"] = reading.items.names();
  } catch (const std::exception& error) {
    if (reading.options.ranks->size() == 1) throw;
    const char* const kind = dynamic_cast<const BadData*>(&error) != nullptr           ? "data"
                             : dynamic_cast<const InvalidArgument*>(&error) != nullptr ? "call"
                             : dynamic_cast<const Cancelled*>(&error) != nullptr       ? "cancelled"
                                                                                       : "other";
    report = {{"failure", Names{kind, error.what()}}};
  }
  return report;
}

std::vector<Record> gather(Record report, Ranks& ranks) {
  std::vector<Record> reports;
  if (ranks.size() == 1) {
    reports.push_back(std::move(report));
    return reports;
  }
  for (const std::string& bytes : ranks.gather(pack_record(report))) {
    reports.push_back(unpack_record(bytes));
    if (!reports.back().contains("failure")) continue;
    const Names& failure = value_in<Names>(reports.back(), "failure");
    if (failure[0] == "data") throw BadData(failure[1]);
    if (failure[0] == "call") throw InvalidArgument(failure[1]);
    if (failure[0] == "cancelled") throw Cancelled();
    throw Error(failure[1]);
  }
  return reports;
}

/// The first rank's that has one.
const std::string* first_place(const std::vector<Record>& reports, std::string_view name) {
  for (const Record& report : reports) {
    if (const Names& place = value_in<Names>(report, name); !place.empty()) return place.data();
  }
  return nullptr;
}

std::optional<double> value_of(std::string_view name) {
  return to_number(name, name.find(',') != std::string_view::npos ? ',' : '.');
}

/// Names that are told apart by their text, or with `by_value` by their value where a double holds that.
class NameSet {
 public:
  explicit NameSet(bool by_value) : by_value_(by_value) {}

  std::int32_t find(const std::string& name) const { return keys_.find(key_of(name)); }

  void add(const Names& names) {
    for (const std::string& name : names) {
      if (keys_.insert(key_of(name)) == std::ssize(names_)) names_.push_back(&name);
    }
  }

  /// By their values if all are numbers, else by their bytes.
  Names sorted() const {
    std::vector<std::pair<double, const std::string*>> order;
    order.reserve(names_.size());
    bool are_numbers = true;
    for (const std::string* name : names_) {
      const auto value = are_numbers ? value_of(*name) : std::nullopt;
      are_numbers = value.has_value();
      order.emplace_back(value.value_or(0), name);
    }
    std::ranges::sort(order, [&](const auto& a, const auto& b) {
      return are_numbers && a.first != b.first ? a.first < b.first : *a.second < *b.second;
    });
    Names names;
    names.reserve(order.size());
    for (const auto& [value, name] : order) names.push_back(*name);
    return names;
  }

 private:
  std::string key_of(const std::string& name) const {
    const auto value = by_value_ ? to_number(name) : std::nullopt;
    if (!value || !(std::abs(*value) < 0x1p53)) return name;
    // No name has a zero byte, and adding 0 makes -0 a 0.
    const auto bytes = std::bit_cast<std::array<char, 8>>(*value + 0.0);
    return '\0' + std::string(bytes.begin(), bytes.end());
  }

  bool by_value_;
  Dictionary keys_;
  std::vector<const std::string*> names_;
};

/// Fills `names`, unless they are a model's, and returns the codes of this rank's.
std::vector<std::int32_t> agree_on_names(const std::vector<Record>& reports, const ReadOptions& options,
                                         std::string_view kind, Names& names) {
  const bool by_value = kind == "classes";
  if (!options.schema) {
    NameSet all(by_value);
    for (const Record& report : reports) all.add(value_in<Names>(report, kind));
    names = all.sorted();
  }
  std::vector<std::int32_t> codes;
  const Names& own = value_in<Names>(reports[options.ranks->rank()], kind);
  if (own.empty()) return codes;
  NameSet agreed(by_value);
  agreed.add(names);
  codes.reserve(own.size());
  for (const std::string& name : own) codes.push_back(agreed.find(name));
  return codes;
}

void warn_of_unknown_ids(const Survey& survey, const Record& own, std::string_view kind,
                         const std::vector<std::int32_t>& codes, Progress& progress) {
  const auto first = std::ranges::find(codes, -1);
  if (first == codes.end()) return;
  progress.warn(
      format_text("{} of the {} {} in {}, such as {}, are new to the model; if they should not be, check the "
                  "order of the columns and the ids' spelling",
                  std::ranges::count(codes, -1), codes.size(), kind, survey.name,
                  shown(value_in<Names>(own, kind)[first - codes.begin()])));
}

void check_classes(const std::string& name, const Names& classes, std::int64_t rows, Progress& progress) {
  const std::int64_t count = std::ssize(classes);
  const auto fraction = std::ranges::find_if(classes, [](const std::string& text) {
    const double value = value_of(text).value_or(0);
    return value != std::trunc(value);
  });
  const bool are_mostly_distinct = 2 * count > rows;
  if (fraction != classes.end() && (count > 100 || (count > 5 && are_mostly_distinct))) {
    fail<BadData>(
        "the labels of {} have {} distinct values in {} rows, such as {}, so they are not classes; to "
        "predict numbers "
        "use regression ('linear'), or name another column with --label",
        name, count, rows, *fraction);
  }
  if (count > 20 && are_mostly_distinct) {
    progress.warn(format_text(
        "the labels of {} make {} classes in {} rows; if they are amounts, use regression ('linear')", name,
        count, rows));
  }
}

void agree_on_labels(const std::vector<Record>& reports, const Survey& survey, const Reading& reading,
                     Agreement& agreed, Progress& progress) {
  const ReadOptions& options = reading.options;
  Schema& schema = agreed.schema;
  agreed.coding.class_codes = agree_on_names(reports, options, "classes", schema.classes);
  const std::string *const several = first_place(reports, "several_labels"), *const none = first_place(
                                                                                 reports, "no_label");
  if (!options.schema) schema.many_labels = several != nullptr;
  if (several != nullptr && !schema.many_labels)
    fail<BadData>(
        "{}: the row does not have exactly one label, but the model was fitted on one a row; give one",
        *several);
  if (none != nullptr && !schema.many_labels && !reading.takes_all)
    fail<BadData>(
        "{}: the row has no label; add one, or remove the row; if lines start with label:weight, give "
        "--format libsvm-weighted",
        *none);
  if (!options.schema && !reading.takes_all && !schema.many_labels)
    check_classes(survey.name, schema.classes, agreed.total_rows, progress);
  if (reading.takes_all && schema.classes.empty()) agreed.coding.shape.target = Target::none;
  agreed.coding.classes = std::ssize(schema.classes);
  agreed.coding.has_many_labels = schema.many_labels;
}

void agree_on_width(const std::vector<Record>& reports, const ReadOptions& options, Agreement& agreed) {
  Coding& coding = agreed.coding;
  std::int64_t width = 0;
  for (const Record& report : reports) width = std::max(width, value_in<std::int64_t>(report, "width"));
  if (coding.shape.has_indices) {
    const std::string* const zero = first_place(reports, "zero_index");
    const std::int64_t known = options.first_index.value_or(static_cast<int>(agreed.schema.first_index));
    const std::int64_t first = known >= 0 ? known : zero != nullptr ? 0 : 1;
    if (zero != nullptr && first == 1) {
      if (!options.schema)
        fail<BadData>("{}: there is an index 0, but the first index was given as 1; give --first-index 0",
                      *zero);
      if (!options.first_index) {
        fail<BadData>(
            "{} has an index 0, but the model's features count from 1; give --first-index 0 if all of this "
            "file's indices are one lower, or --first-index 1 to leave that feature out",
            *zero);
      }
      coding.drops_columns = true;
    }
    if (options.schema && known < 0 && zero == nullptr && width < agreed.schema.features) {
      fail<BadData>(
          "the data has neither index 0 nor the model's last, and the model was not fitted to such a file, "
          "so its indices may count from 0 or 1; give --first-index");
    }
    if (!options.schema) agreed.schema.first_index = first;
    coding.shift = first == 0 ? 1 : 0;
    width += coding.shift;
  }
  if (!options.schema) agreed.schema.features = options.features.value_or(width);
  coding.drops_columns = coding.drops_columns || width > agreed.schema.features;
}

}  // namespace

Agreement agree(const Survey& survey, const Reading& reading, Progress& progress) {
  const ReadOptions& options = reading.options;
  const std::vector<Record> reports = gather(report_of(survey, reading), *options.ranks);
  const Shape& shape = survey.shape;
  Agreement agreed{options.schema.value_or(shape.schema), {shape}};
  for (int rank = 0; rank < std::ssize(reports); ++rank) {
    if (value_in<std::int64_t>(reports[rank], "outline") != value_in<std::int64_t>(reports[0], "outline")) {
      fail<BadData>(
          "ranks 0 and {} see different data as {}; give all ranks the same files, as each takes a part",
          rank, survey.name);
    }
    if (rank == options.ranks->rank()) agreed.first_row = agreed.total_rows;
    agreed.total_rows += value_in<std::int64_t>(reports[rank], "rows");
    agreed.hash += static_cast<std::uint64_t>(value_in<std::int64_t>(reports[rank], "hash"));
  }
  if (agreed.total_rows == 0)
    fail<BadData>("there are no rows in {}; check that it is the right data", survey.name);
  for (const std::string& warning : shape.warnings) progress.warn(warning);
  if (survey.findings.rounded) {
    progress.warn(
        format_text("{}: float32 rounds whole numbers as large as {}; if they are ids or times, leave them "
                    "out or subtract the first, or use float64",
                    survey.findings.rounded(), survey.findings.rounded_value));
  }
  if (shape.is_sparse) agree_on_width(reports, options, agreed);
  if (shape.target == Target::classes) agree_on_labels(reports, survey, reading, agreed, progress);
  if (shape.has_ids) {
    agreed.coding.user_codes = agree_on_names(reports, options, "users", agreed.schema.users);
    agreed.coding.item_codes = agree_on_names(reports, options, "items", agreed.schema.items);
    const Record& own = reports[options.ranks->rank()];
    warn_of_unknown_ids(survey, own, "users", agreed.coding.user_codes, progress);
    warn_of_unknown_ids(survey, own, "items", agreed.coding.item_codes, progress);
  }
  agreed.coding.features = reading.is_of_labels ? 0 : agreed.schema.features;
  if (agreed.schema.features == 0 && !reading.is_of_labels && !reading.takes_all)
    fail<BadData>("there are no features in {}; check that it is the right data, and not its labels alone",
                  survey.name);
  return agreed;
}

}  // namespace anymat::io
