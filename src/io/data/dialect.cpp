#include "io/data/dialect.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "io/text.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

constexpr std::size_t none = std::string_view::npos, sample_rows = 24;

bool is_any_number(std::string_view text) {
  return to_number(text) || (text.find(',') != none && to_number(text, ','));
}
bool is_text(std::string_view text) { return !is_any_number(text) && !word_to_number(text); }

/// A number, or a word for one that is not missing.
bool is_value(std::string_view text) {
  return is_any_number(text) || !std::isnan(word_to_number(text).value_or(NAN));
}

bool any_in(std::span<const SampleRow> rows, std::size_t column, bool (*test)(std::string_view)) {
  return std::ranges::any_of(
      rows, [&](const SampleRow& row) { return column < row.fields.size() && test(row.fields[column]); });
}

bool has_rising_numbers(const Names& fields) {
  std::vector<double> numbers;
  for (const std::string& field : fields) {
    if (const auto number = to_number(field)) numbers.push_back(*number);
  }
  return numbers.size() > 2 && std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
}

/// Those that the options or the model have, or the usual one for users.
bool has_known_names(const Names& fields, const Reading& reading) {
  const ReadOptions& options = reading.options;
  const auto is_there = [&](const std::string& name) {
    return is_text(name) && std::ranges::count(fields, name) > 0;
  };
  if (is_there(options.label) || is_there(options.weight) || std::ranges::any_of(options.ignore, is_there))
    return true;
  if (options.target == Target::ratings)
    return std::ranges::any_of(fields,
                               [](const std::string& field) { return is_named_for(field, "user"); }) &&
           std::ranges::none_of(fields, is_any_number);
  return options.schema && !reading.is_of_labels && options.schema->feature_names.size() > 1 &&
         std::ranges::count(places_of(options.schema->feature_names, fields), -1) == 0;
}

/// Without the empty fields at its end.
std::size_t width_of(const SampleRow& row) {
  std::size_t width = row.fields.size();
  while (width > 0 && row.fields[width - 1].empty()) --width;
  return width;
}

/// As "ann;film;4" and "5" are what commas leave of a row with a decimal comma.
bool is_cut_number(std::string_view before, std::string_view after) {
  const auto is_digits = [](std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, is_digit);
  };
  const std::size_t mark = before.find_last_of(";\t|");
  return mark != none && is_digits(trim(before.substr(mark + 1), " -")) && is_digits(after);
}

/// Numbers speak for a delimiter and text against it, over the rows of one width. Nothing if it splits too
/// few.
std::optional<std::int64_t> merit_of(const std::vector<SampleRow>& rows, char delimiter, bool needs_numbers) {
  std::map<std::size_t, std::pair<std::size_t, std::int64_t>> by_width;
  for (const SampleRow& row : rows) {
    auto& [count, merit] = by_width[row.fields.size()];
    ++count;
    std::int64_t numbers = 0, texts = 0;
    std::string_view before;
    for (const std::string& field : row.fields) {
      const bool is_cut = delimiter == ',' && is_cut_number(std::exchange(before, field), field);
      const bool is_number = !is_cut && is_any_number(field);
      numbers += is_number ? 1 : 0;
      texts += is_number || word_to_number(field) ? 0 : 1;
    }
    // Titles and headers have no say.
    if (numbers > 0) merit += 4 * numbers - texts;
  }
  std::optional<std::int64_t> best;
  const std::size_t unsplit = by_width.contains(1) ? by_width[1].first : 0;
  for (const auto& [width, found] : by_width) {
    const auto [count, merit] = found;
    if (width > 1 && 2 * count >= unsplit &&
        (!needs_numbers || merit > 2 * static_cast<std::int64_t>(width * count)))
      best = std::max(best.value_or(merit), merit);
  }
  return best;
}

/// Whether spaces are rather part of ids, as in "bob,film 7": they would leave `other` inside most rows'
/// text.
bool are_spaces_in_ids(const std::vector<SampleRow>& by_spaces, char other) {
  const auto is_cut_id = [&](const std::string& field) {
    // Spaces as a delimiter take in tabs.
    return is_text(field) && (other == '\t' || field.find(other) != none);
  };
  const auto has_one = [&](const SampleRow& row) { return std::ranges::any_of(row.fields, is_cut_id); };
  return other != ':' && 2 * std::ranges::count_if(by_spaces, has_one) > std::ssize(by_spaces);
}

char find_delimiter(const TextStart& start, const Reading& reading) {
  const std::string_view text = start.text();
  // Excel's hint.
  if (text.starts_with("sep=") && std::string_view(",;\t|").find(text[4]) != none) return text[4];
  const std::string& asked = reading.options.format;
  if (asked == "tsv") return '\t';
  char best = '\n';
  std::optional<std::int64_t> best_merit;
  for (const char delimiter : std::string_view(asked == "csv" ? ";," : ":\t;,| ")) {
    if (text.find(delimiter) == none && (delimiter != ' ' || text.find('\t') == none)) continue;
    const std::vector<SampleRow> rows = first_rows(start, {delimiter}, sample_rows);
    if (delimiter == ' ' && reading.options.target == Target::ratings && are_spaces_in_ids(rows, best))
      continue;
    // A label may be several words.
    const auto merit = merit_of(rows, delimiter, reading.is_of_labels && delimiter == ' ');
    if (merit > best_merit) std::tie(best, best_merit) = std::pair(delimiter, merit);
  }
  return best;
}

/// Such as "1,234", which may be a thousand or so.
bool may_be_grouped(std::string_view text) {
  text = trim(text, "+-");
  return text.size() <= 7 && text.size() >= 5 && text[text.size() - 4] == ',' && text[0] != '0';
}

void find_point(const std::vector<SampleRow>& rows, Dialect& dialect) {
  bool has_dots = false, has_commas = false;
  for (const SampleRow& row : rows) {
    for (const std::string& field : row.fields) {
      has_dots = has_dots || (field.find('.') != none && to_number(field));
      has_commas = has_commas || (field.find(',') != none && to_number(field, ',') &&
                                  (dialect.delimiter == ';' || !may_be_grouped(field)));
    }
  }
  dialect.allows_comma = !has_dots && (has_commas || dialect.delimiter == ';');
  if (has_commas && !has_dots && dialect.delimiter != ',') dialect.point = ',';
}

}  // namespace

Field Dialect::take_quoted(const char*& next, const char* end, std::string& scratch) const {
  const std::string_view rest(next, end);
  const std::size_t after = after_closing_quote(rest, 0);
  if (after == none) {
    next = end;
    return {.text = rest, .is_last = true, .is_unclosed = true};
  }
  next = end_of_field(next + after);
  Field field{.text = trim(rest.substr(0, next - rest.data()), " \t\r")};
  field.is_last = take_delimiter(next);
  // With more after its closing quote, a field is taken as it stands.
  if (field.text.size() > after) return field;
  field.text = rest.substr(1, after - 2);
  field.is_quoted = true;
  if (field.text.find_first_of("\"\r") == none) return field;
  scratch.clear();
  for (std::size_t i = 0; i < field.text.size(); i += field.text[i] == '"' ? 2 : 1) {
    if (field.text.substr(i, 2) != "\r\n") scratch += field.text[i];
  }
  field.text = scratch;
  return field;
}

std::optional<double> Dialect::number_in(std::string_view text) const {
  text = trim(text);
  auto number = to_number(text, point);
  if (!number && allows_comma) number = to_number(text, ',');
  return number ? number : word_to_number(text);
}

bool is_comment(const char* line) {
  if (*line != '#') return false;
  const std::string_view word = word_at(line);
  return std::ranges::none_of(std::array{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"},
                              [&](const char* error) { return word.starts_with(error); });
}

std::vector<SampleRow> first_rows(const TextStart& start, const Dialect& dialect, std::size_t most) {
  std::vector<SampleRow> rows;
  std::string scratch;
  const char *const first = start.text().data(), *const end = first + start.text().size();
  for (const char* next = first; next != end && rows.size() < most;) {
    if (dialect.is_empty(next) || is_comment(next) || (next == first && start.text().starts_with("sep="))) {
      next = skip_line(next);
      continue;
    }
    SampleRow row{{}, start.offset + (next - first), 0};
    Field field;
    do {
      field = dialect.take_field(next, end, scratch);
      row.fields.emplace_back(field.text);
      row.has_quotes = row.has_quotes || field.is_quoted;
    } while (!field.is_last && std::ssize(row.fields) <= most_dense_columns);
    if (field.is_unclosed && !rows.empty()) break;
    row.end = start.offset + (next - first);
    rows.push_back(std::move(row));
    if (!field.is_last) break;
  }
  return rows;
}

TableStart::TableStart(const TextStart& start, const std::string& name, const Reading& reading)
    : dialect{find_delimiter(start, reading)}, heading{name}, rows(first_rows(start, dialect, sample_rows)) {
  if (rows.empty()) fail<BadData>("{} holds no rows; check that it is the right file", name);
  find_point(rows, dialect);
  // Titles are a lone text above rows that have more.
  const auto is_title = [&](const SampleRow& row) { return width_of(row) == 1 && is_text(row.fields[0]); };
  if (const auto table = std::ranges::find_if_not(rows, is_title);
      table != rows.end() && width_of(*table) > 1)
    rows.erase(rows.begin(), table);
  offset = rows[0].offset;
  if (reading.options.header ? *reading.options.header : starts_with_header(reading)) {
    for (const std::string& field : rows[0].fields) heading.names.push_back(as_utf8(trim(field)));
    offset = rows[0].end;
    rows.erase(rows.begin());
  }
  find_columns(reading);
}

void TableStart::find_columns(const Reading& reading) {
  Names& names = heading.names;
  // A line may end with a delimiter.
  std::size_t filled = 0;
  for (const SampleRow& row : rows) filled = std::max(filled, width_of(row));
  while (names.size() > filled && names.back().empty()) names.pop_back();
  if (!names.empty() && has_row_names()) names.insert(names.begin(), "");
  heading.count = static_cast<std::int64_t>(
      names.empty() && !rows.empty() ? std::min(filled, rows[0].fields.size()) : names.size());
  if (heading.count == 0 || heading.count > most_dense_columns) {
    fail<BadData>("{} has {} columns; a table has 1 to {}, and wider data needs a sparse format",
                  heading.file, heading.count, most_dense_columns);
  }
  heading.has_index = names.size() > 1 && (names[0].empty() || names[0] == "Unnamed: 0");
  const std::int64_t first = heading.has_index ? 1 : 0, last = heading.count - 1;
  if (reading.is_of_labels) return;
  if (reading.needs_labels()) {
    heading.likely_label = last;
  } else if (reading.takes_any_labels() && holds_text(first) != holds_text(last)) {
    heading.likely_label = holds_text(last) ? last : first;
  }
}

/// R gives its row names no place in the header.
bool TableStart::has_row_names() const {
  const bool are_names = holds_text(0);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (width_of(rows[i]) != heading.names.size() + 1 ||
        !(are_names || rows[i].has_quotes || rows[i].fields[0] == std::to_string(i + 1)))
      return false;
  }
  return !rows.empty();
}

bool TableStart::starts_with_header(const Reading& reading) {
  const Names& top = rows[0].fields;
  if (has_known_names(top, reading)) return true;
  const std::span<const SampleRow> below = std::span(rows).subspan(1);
  const bool has_numbers = std::ranges::any_of(top, is_any_number);
  if (below.empty()) return !has_numbers && top.size() > 1 && std::ranges::any_of(top, is_text);
  int texts_over_numbers = 0;
  for (std::size_t column = 0; column < top.size() && texts_over_numbers < 2; ++column) {
    if (is_text(top[column]) && any_in(below, column, is_value) && !any_in(below, column, is_text))
      ++texts_over_numbers;
  }
  if (!has_numbers) return texts_over_numbers > 0;
  // Ids may mix text with numbers.
  if (reading.options.target == Target::ratings) return false;
  if (texts_over_numbers > 1) return true;

  // pandas numbers the columns that have no names, after an empty name for its index.
  const std::size_t first = top[0].empty() ? 1 : 0;
  std::size_t end = first;
  while (end < top.size() && top[end] == std::to_string(end - first)) ++end;
  const auto warn = [&](std::string_view as) {
    warnings.push_back(format_text(
        "the first line of {} could be a header or a row, and is read as {}; give --header or --no-header",
        heading.file, as));
  };
  if (end >= 2 && std::all_of(top.begin() + end, top.end(), is_text)) {
    const auto is_whole = [](std::string_view field) { return field.find_first_of(".,") == none; };
    bool differs = first > 0 || texts_over_numbers > 0;
    for (std::size_t column = 0; column < end && (end > 2 || below.size() > 2); ++column)
      differs = differs || !any_in(below, column, is_whole);
    if (!differs && end >= 4) warn("a row");
    return differs;
  }
  // Years and wavelengths rise. Other numbers beside text are rather a row with a mistake.
  if (texts_over_numbers == 0 || !has_rising_numbers(top)) return false;
  warn("a header");
  return true;
}

bool TableStart::holds_text(std::size_t column) const {
  return any_in(rows, column, is_text) && !any_in(rows, column, is_any_number);
}

bool TableStart::holds_fractions(std::size_t column) const {
  bool found = false;
  for (const SampleRow& row : rows) {
    const auto number = column < row.fields.size() ? dialect.number_in(row.fields[column]) : 0;
    if (!number) return false;
    found = found || (*number != std::trunc(*number) && !std::isnan(*number));
  }
  return found;
}

}  // namespace anymat::io
