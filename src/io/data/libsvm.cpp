// Lines of a label and index:value pairs, as LIBSVM and SVMlight write them.

#include <algorithm>
#include <cmath>

#include "anymat/terminal.h"
#include "io/data/known_formats.h"
#include "io/data/numbers.h"
#include "io/data/text_file.h"
#include "io/text.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

constexpr std::size_t none = std::string_view::npos;

/// Calls visit(words, is_indented) for the first lines that are not blank, without their comments and
/// queries.
template <class Visit>
void for_first_lines(std::string_view text, const Visit& visit) {
  std::vector<std::string_view> words;
  for (int lines = 0; lines < 64 && !text.empty(); words.clear()) {
    const std::string_view line = take_until(text, '\n');
    for (const char* next = skip_blanks(start_of(line)); *next != '\n' && *next != '#' && words.size() < 8;) {
      const std::string_view word = word_at(next);
      if (!word.starts_with("qid:")) words.push_back(word.substr(0, word.find('#')));
      if (word.find('#') != none) break;
      next = skip_blanks(next + word.size());
    }
    if (words.empty()) continue;
    visit(words, is_blank(line[0]));
    ++lines;
  }
}

/// Of a word such as "3:0.5".
std::optional<std::int64_t> index_in(std::string_view word) {
  const std::size_t colon = word.find(':');
  if (colon == none || !is_digit(word[0]) || word.find_first_of(":,;", colon + 1) != none) return {};
  return parse_number<std::int64_t>(word.substr(0, colon));
}

/// What the first words of the first lines show. "1:0.5" can be a label and its weight, or a feature.
struct FirstWords {
  explicit FirstWords(std::string_view text) {
    bool are_sorted = true, starts_high = false, has_lists = false;
    for_first_lines(text, [&](const std::vector<std::string_view>& words, bool is_indented) {
      const std::size_t colon = words[0].find(':');
      const std::string_view label = words[0].substr(0, colon);
      for (std::size_t i = 2; i < words.size(); ++i)
        are_sorted = are_sorted && index_in(words[i - 1]) < index_in(words[i]);
      has_lists = has_lists || label.find(',') != none;
      const double number = to_number(label).value_or(0);
      has_fractions = has_fractions || number != std::trunc(number);
      has_labels = has_labels || colon == none;
      if (colon == none || is_indented) return;
      has_pairs = true;
      const auto index = index_in(words[0]);
      has_weights = has_weights || !index;
      starts_high = starts_high || (words.size() > 1 && index >= index_in(words[1]));
      pairs_seen |= index == 0 ? 1 : index == 1 ? 2 : 4;
    });
    has_weights = has_weights || (starts_high && are_sorted) || (has_pairs && has_labels && !has_lists);
    has_fractions = has_fractions && !has_lists;
  }

  bool has_labels = false, has_pairs = false, has_weights = false, has_fractions = false;
  /// A bit each for the indices 0, 1 and higher.
  int pairs_seen = 0;
};

class Parser {
 public:
  Parser(const Reading& reading, const Shape& shape, bool has_weights, const Chunk& chunk, Piece& piece)
      : reading_(reading), shape_(shape), has_weights_(has_weights), chunk_(chunk), piece_(piece) {}

  void parse() {
    // No pair is shorter than "1:1 ".
    piece_.columns.room(chunk_.bytes.size() / 4 + 1);
    piece_.values.room(chunk_.bytes.size() / 4 + 1);
    for (const char* line = chunk_.bytes.begin(); line != chunk_.bytes.end();) {
      const char* next = skip_blanks(line);
      if (*next != '\n' && *next != '#') {
        next = parse_pairs(parse_label(next, next != line));
        ++piece_.rows;
      }
      line = skip_line(next);
    }
  }

 private:
  std::int64_t at(const char* next) const { return chunk_.first + (next - chunk_.bytes.data()); }
  [[noreturn]] void refuse(const char* next, const std::string& cause) const {
    throw Fault(at(next), ": " + cause);
  }

  const char* parse_label(const char* next, bool is_indented) {
    const char *end = next, *colon = nullptr;
    for (; !is_blank(*end) && *end != '\n' && *end != '#'; ++end) colon = *end == ':' ? end : colon;
    if (colon != nullptr && (!has_weights_ || is_indented || std::string_view(next, colon) == "qid")) {
      end = next;
      colon = nullptr;
    }
    std::string_view label(next, colon != nullptr ? colon : end);
    if (shape_.has_weights) {
      const auto weight = colon != nullptr ? to_number({colon + 1, end}) : 1.0;
      if (!weight) refuse(next, shown({next, end}) + " is not label:weight; give the weight as a number");
      check(next, reading_.fault_of_weight(*weight, at(next), piece_));
      piece_.weights.push_back(*weight);
    }
    if (shape_.target == Target::classes) {
      while (!label.empty()) {
        if (const std::string_view one = take_until(label, ','); !one.empty()) piece_.labels.add_padded(one);
      }
      piece_.end_labels(at(next));
    } else if (shape_.target == Target::values) {
      piece_.targets.push_back(target_of(next, label));
    }
    return end;
  }

  double target_of(const char* next, std::string_view label) const {
    double value = 0;
    if (scan_number(next, value) != next + label.size()) {
      const auto word = word_to_number(label);
      if (!word)
        refuse(next,
               format_text("the label {} is not a number; to learn classes, fit a classifier", shown(label)));
      if (label.empty() && !reading_.takes_all)
        refuse(next, "the row has no label; add one, or remove the row");
      value = *word;
    }
    if (!reading_.safe_range().holds(value)) check(next, reading_.fault_of(value, at(next), piece_));
    return value;
  }

  void check(const char* next, const std::string& fault) const {
    if (!fault.empty()) refuse(next, fault);
  }

  const char* parse_pairs(const char* next) {
    std::int32_t* const columns = piece_.columns.end();
    double* const values = piece_.values.end();
    const SafeRange safe = reading_.safe_range();
    std::int64_t count = 0, previous = -1;
    bool rises = true;
    for (next = skip_blanks(next); *next != '\n' && *next != '#';) {
      std::uint64_t index = 0;
      double value = 1;
      const char* const colon = scan_digits(next, index);
      const char* end = nullptr;
      if (*colon == ':' && colon != next && colon - next < 10) [[likely]]
        end = colon[1] == '1' && colon[2] == ' ' ? colon + 2 : scan_number(colon + 1, value);
      if (end == nullptr || (*end != ' ' && *end != '\n' && *end != '\r') || !safe.holds(value))
          [[unlikely]] {
        const Pair pair = parse_odd_pair(next);
        end = pair.end;
        if (pair.index < 0) {
          next = skip_blanks(end);
          continue;
        }
        index = pair.index;
        value = pair.value;
      }
      rises &= static_cast<std::int64_t>(index) > previous;
      previous = static_cast<std::int64_t>(index);
      columns[count] = static_cast<std::int32_t>(index - 1);
      values[count++] = value;
      next = *end == ' ' && is_digit(end[1]) ? end + 1 : skip_blanks(end);
    }
    if (!rises) {
      count = tidy_row(columns, values, count);
      for (const double sum : std::span(values, count)) {
        if (!safe.holds(sum)) check(next, reading_.fault_of(sum, at(next), piece_));
      }
    }
    if (count > 0) {
      if (columns[0] < 0 && piece_.zero_index < 0) piece_.zero_index = at(next);
      piece_.width = std::max<std::int64_t>(piece_.width, columns[count - 1] + 1);
    }
    piece_.columns.extend(count);
    piece_.values.extend(count);
    piece_.ends.push_back(piece_.values.size());
    return next;
  }

  struct Pair {
    const char* end;
    /// -1 for a query's number.
    std::int64_t index = -1;
    double value = 0;
  };

  Pair parse_odd_pair(const char* next) const {
    const char* end = next;
    while (!is_blank(*end) && *end != '\n' && *end != '#') ++end;
    const std::string_view word(next, end);
    if (word.starts_with("qid:")) return {end};
    const std::size_t colon = word.find(':');
    if (colon == none || colon == 0 || word.find_first_not_of("0123456789") != colon) {
      refuse(next, format_text(
                       "{} is not index:value; write each feature as in '3:0.5', with an index of 0 or more",
                       shown(word)));
    }
    const std::int64_t index = parse_number<std::int64_t>(word.substr(0, colon)).value_or(most_features);
    if (index >= most_features) {
      refuse(next,
             format_text("the index in {} is above the limit of {}; number the features from 1, or hash them",
                         shown(word), most_features - 1));
    }
    const std::string_view text = word.substr(colon + 1);
    auto value = to_number(text);
    if (!value && !text.empty()) value = word_to_number(text);
    if (!value)
      refuse(next,
             format_text("the value in {} is not a number; write each feature as in '3:0.5'", shown(word)));
    if (const std::string fault = reading_.fault_of(*value, at(next), piece_); !fault.empty())
      throw Fault(at(next), format_text(", feature {}: {}", index, fault));
    return {end, index, *value};
  }

  const Reading& reading_;
  const Shape& shape_;
  bool has_weights_;
  const Chunk& chunk_;
  Piece& piece_;
};

class Libsvm final : public Format {
 public:
  Libsvm(const TextStart& start, const std::string& name, const Reading& reading) : reading_(reading) {
    refuse_column_options(reading, name);
    if (reading.options.target == Target::ratings)
      fail<BadData>(
          "{} is a libsvm file, not ratings; give lines of user, item and rating, or a Matrix Market file",
          name);
    const FirstWords words(start.text());
    const std::string& asked = reading.options.format;
    has_weights_ = asked.empty() ? words.has_weights : asked == "libsvm-weighted";
    constexpr std::string_view if_weighted =
        "if its lines start with label:weight, give --format libsvm-weighted";
    if (!has_weights_ && !words.has_labels && words.has_pairs) {
      if (reading.needs_labels()) refuse_for_lack_of_labels(name, format_text("; {}", if_weighted));
      if (asked.empty() && words.pairs_seen == 3)
        shape.warnings.push_back(format_text("{} is read as having no labels; {}", name, if_weighted));
    }
    shape.is_sparse = shape.has_indices = true;
    shape.target = !reading.takes_any_labels() ? reading.needed_target()
                   : words.has_fractions       ? Target::values
                                               : Target::classes;
    shape.has_weights = has_weights_;
  }

  std::unique_ptr<FileReader> open(Content content, Stretch stretch,
                                   const Progress& /*progress*/) const override {
    const TextStart start(content);
    return std::make_unique<File>(*this, std::move(content), start, stretch);
  }

 private:
  class File final : public TextFile {
   public:
    File(const Libsvm& format, Content content, const TextStart& start, Stretch stretch)
        : TextFile(std::move(content), start.line_end, start.offset, stretch), format_(format) {}

    void parse(const Chunk& chunk, Piece& piece) const override {
      Parser(format_.reading_, format_.shape, format_.has_weights_, chunk, piece).parse();
    }

   private:
    const Libsvm& format_;
  };

  const Reading& reading_;
  bool has_weights_ = false;
};

}  // namespace

bool looks_like_libsvm(const TextStart& start, const Content& content, const Reading& reading) {
  if (reading.is_of_labels) return false;
  const std::filesystem::path& path = content.path();
  int pairs = 0, others = 0;
  for_first_lines(start.text(), [&](const std::vector<std::string_view>& words, bool /*is_indented*/) {
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (index_in(words[i])) {
        ++pairs;
      } else if (i > 0) {
        ++others;
      }
    }
  });
  const std::string name = lower_case(to_utf8(path.filename()));
  return pairs > 0 ? pairs >= others : name.find(".svm") != none || name.find(".libsvm") != none;
}

std::unique_ptr<Format> libsvm_format(const TextStart& start, Content& content, Reading& reading) {
  return std::make_unique<Libsvm>(start, content.name(), reading);
}

}  // namespace anymat::io
