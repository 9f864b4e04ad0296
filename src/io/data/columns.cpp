#include "io/data/columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "io/text.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

class Planner {
 public:
  Planner(const Heading& heading, const Reading& reading)
      : heading_(heading), reading_(reading), options_(reading.options), roles_(heading.count, 'x') {
    if (heading.has_index) roles_[0] = '-';
  }

  /// The roles, and the column of each feature.
  std::pair<std::string, std::vector<std::int64_t>> plan() {
    const Schema* const schema = options_.schema ? &*options_.schema : nullptr;
    std::vector<std::int64_t> features;
    if (options_.target == Target::ratings) {
      plan_ratings();
    } else if (schema != nullptr && !schema->feature_names.empty() && !heading_.names.empty()) {
      features = match_names(*schema);
    } else {
      if (schema == nullptr || left() != schema->features) apply_options();
      if (schema != nullptr) fit_to(*schema);
      if (schema == nullptr && !has('y') && heading_.likely_label >= 0) take_likely_label();
      for (std::int64_t column = 0; column < heading_.count; ++column) {
        if (roles_[column] == 'x') features.push_back(column);
      }
    }
    return {roles_, features};
  }

 private:
  std::int64_t left() const { return std::ranges::count(roles_, 'x'); }
  bool has(char role) const { return roles_.find(role) != std::string::npos; }

  std::int64_t named(std::string_view name) const {
    const auto found = std::ranges::find(heading_.names, name);
    return found != heading_.names.end() ? found - heading_.names.begin() : -1;
  }

  std::int64_t find(std::string_view text) const {
    if (named(text) >= 0) return named(text);
    if (text == "first" || text == "last")
      return text == "last" ? heading_.count - 1 : heading_.has_index ? 1 : 0;
    const std::int64_t number =
        parse_number<std::int32_t>(text.substr(text.starts_with('#') ? 1 : 0)).value_or(0);
    if (number == 0 || std::abs(number) > heading_.count) return -1;
    return number > 0 ? number - 1 : heading_.count + number;
  }

  void give(char role, std::string_view option, const std::string& text, bool must_exist = true) {
    if (text.empty()) return;
    const std::int64_t column = find(text);
    if (column >= 0 && column < heading_.count) {
      if (roles_[column] == 'y' || roles_[column] == 'w')
        fail<InvalidArgument>("{} names column {} of {}, which has another use; name another", option,
                              column + 1, heading_.file);
      roles_[column] = role;
    } else if (must_exist) {
      fail<InvalidArgument>(
          "{} has no column {} for {}; give {}its number, from 1 to {}", heading_.file, shown(text), option,
          heading_.names.empty() ? "" : format_text("one of {}, or ", some_names()), heading_.count);
    }
  }

  std::string some_names() const {
    Names some;
    for (std::size_t i = 0; i < std::min<std::size_t>(heading_.names.size(), 12); ++i)
      some.push_back(shown(heading_.names[i]));
    return format_text("{}{}", fmt::join(some, ", "), some.size() < heading_.names.size() ? ", ..." : "");
  }

  void apply_options() {
    give('y', "--label", options_.label, !options_.schema || reading_.needs_labels());
    give('w', "--weight", options_.weight);
    for (const std::string& name : options_.ignore) give('-', "--ignore", name, !options_.schema);
  }

  void take_likely_label() {
    const std::size_t column = roles_.rfind('x', heading_.likely_label);
    if (column != std::string::npos && left() > 1 &&
        (reading_.needs_labels() || roles_[heading_.likely_label] == 'x'))
      roles_[column] = 'y';
  }

  std::vector<std::int64_t> match_names(const Schema& schema) {
    const std::vector<std::int64_t> features = places_of(schema.feature_names, heading_.names);
    if (const auto lost = std::ranges::find(features, -1); lost != features.end()) {
      fail<BadData>(
          "{} has no column {}, which the model was fitted on; its columns are {}; add it, or rename it",
          heading_.file, shown(schema.feature_names[lost - features.begin()]), some_names());
    }
    apply_options();
    // What the model takes for a feature is one, whatever the options say.
    for (const std::int64_t column : features) roles_[column] = '-';
    if (!has('y') && !schema.label_name.empty() && named(schema.label_name) >= 0)
      roles_[named(schema.label_name)] = 'y';
    if (!has('y') && left() == 1 && std::ranges::count(schema.roles, 'x') + 1 >= std::ssize(schema.roles))
      roles_[roles_.find('x')] = 'y';
    std::ranges::replace(roles_, 'x', '-');
    for (const std::int64_t column : features) roles_[column] = 'x';
    return features;
  }

  /// By position: the model's table, or that table without some of what is not a feature.
  void fit_to(const Schema& schema) {
    if (left() == schema.features) return;
    for (const std::string_view dropped : {"", "w", "wy", "w-"}) {
      std::string pattern = schema.roles;
      std::erase_if(pattern, [&](char role) { return dropped.find(role) != std::string_view::npos; });
      if (std::ssize(pattern) != left() || std::ranges::count(pattern, 'x') != schema.features ||
          (reading_.needs_labels() && !has('y') && pattern.find('y') == std::string::npos))
        continue;
      const bool has_label = has('y');
      auto next = pattern.begin();
      for (char& role : roles_) {
        if (role != 'x') continue;
        role = *next == 'x' || (*next == 'y' && !has_label) ? *next : '-';
        ++next;
      }
      return;
    }
    const bool has_target = options_.target != Target::none || !schema.classes.empty();
    if (has_target && !has('y') && left() == schema.features + 1) {
      roles_[roles_.rfind('x')] = 'y';
      return;
    }
    fail<BadData>("{} has {} columns of features, but the model was fitted on {}; {}", heading_.file, left(),
                  schema.features,
                  left() > schema.features ? "name the label's with --label, and any others with --ignore"
                                           : "give it the same columns");
  }

  void give_by_name(char role, std::string_view word) {
    for (std::size_t column = 0; column < heading_.names.size() && !has(role); ++column) {
      if (roles_[column] == 'x' && is_named_for(heading_.names[column], word)) roles_[column] = role;
    }
  }

  void plan_ratings() {
    apply_options();
    give_by_name('u', "user");
    give_by_name('i', "item");
    give_by_name('y', "rating");
    const bool is_guess = !has('i') && !has('y') && options_.format != "ratings";
    for (const char role : {'u', 'i', 'y'}) {
      if (!has(role) && has('x')) roles_[roles_.find('x')] = role;
    }
    if (!has('u') || !has('i'))
      fail<BadData>("{} has too few columns for ratings; give lines of user, item and rating", heading_.file);
    // A time and a remark often follow the rating.
    if (is_guess && left() > 2) {
      fail<BadData>(
          "{} has {} columns, as if one for each item; give lines of user, item and rating, or if those are "
          "its first columns, --format ratings",
          heading_.file, heading_.count);
    }
    std::ranges::replace(roles_, 'x', '-');
  }

  const Heading& heading_;
  const Reading& reading_;
  const ReadOptions& options_;
  std::string roles_;
};

}  // namespace

Columns::Columns(const Heading& heading, const Reading& reading, Shape& shape) : names(heading.names) {
  const auto [roles, features] = Planner(heading, reading).plan();
  const std::size_t label = roles.find('y');
  const bool has_label = label != std::string::npos;
  shape.has_ids = reading.options.target == Target::ratings;
  shape.target = has_label && reading.takes_any_labels() ? Target::values : reading.needed_target();
  shape.has_weights = roles.find('w') != std::string::npos;
  if (!has_label && reading.needs_labels()) {
    if (!shape.has_ids) refuse_for_lack_of_labels(heading.file, ", or their column with --label");
    shape.warnings.push_back(
        format_text("{} has users and items but no ratings, so each pair counts as 1", heading.file));
  }
  for (const char role : roles)
    uses.push_back({role == 'y' && shape.target == Target::none ? Role::none : Role{role}, 0});
  Schema& schema = shape.schema;
  schema.features = shape.has_ids ? 2 : std::ssize(features);
  for (std::int32_t place = 0; place < std::ssize(features); ++place) {
    uses[features[place]].place = place;
    if (!names.empty()) schema.feature_names.push_back(names[features[place]]);
  }
  if (!shape.has_ids) schema.roles = roles.substr(heading.has_index && roles[0] == '-' ? 1 : 0);
  if (has_label && !names.empty()) schema.label_name = names[label];
}

std::string Columns::describe(std::size_t column) const {
  return format_text(", column {}{}", column + 1,
                     column < names.size() ? format_text(" ({})", shown(names[column])) : "");
}

bool is_named_for(std::string_view name, std::string_view word) {
  const std::string text = lower_case(name);
  if (!text.starts_with(word)) return false;
  const std::string_view rest = trim(std::string_view(text).substr(word.size()), " _-.");
  return rest.empty() || rest == "id" || rest == "s";
}

std::vector<std::int64_t> places_of(const Names& wanted, const Names& names) {
  std::multimap<std::string_view, std::int64_t> unused;
  for (std::int64_t place = 0; place < std::ssize(names); ++place) unused.emplace(names[place], place);
  std::vector<std::int64_t> places;
  for (const std::string& name : wanted) {
    const auto found = unused.lower_bound(name);
    const bool is_there = found != unused.end() && found->first == name;
    places.push_back(is_there ? found->second : -1);
    if (is_there) unused.erase(found);
  }
  return places;
}

}  // namespace anymat::io
