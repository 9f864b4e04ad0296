// Lines of `label token token...`, and CoNLL's columns.

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "anymat/nets_text.h"
#include "io/text.h"
#include "nets/text/lines.h"
#include "nets/text/vocabulary.h"
#include "runtime/fail.h"

namespace anymat::nets {
namespace {

using Use = TextModel::Use;
constexpr std::size_t none = std::string_view::npos;

std::string_view shortened(std::string_view word) { return word.substr(0, 40); }

/// Whether the lines start with the model's labels. One that is also a word may just start a sentence, so a
/// prediction leaves it out only if there is no doubt.
bool has_known_labels(Lines& lines, const TextModel& model, Use use, Progress& progress) {
  constexpr std::int64_t convincing_lines = 20;
  const std::set<std::string_view> classes(model.classes.begin(), model.classes.end());
  std::set<std::string_view> found;
  std::int64_t count = 0, known = 0;
  while (lines.next()) {
    if (lines.words().empty()) continue;
    ++count;
    if (!classes.contains(lines.words().front())) continue;
    ++known;
    found.insert(lines.words().front());
  }
  lines.rewind();
  if (2 * known < count) return false;
  if (use == Use::scoring || (known >= convincing_lines && 10 * known >= 9 * count)) return true;
  const std::set<std::string_view> words(model.words.begin(), model.words.end());
  if (!std::ranges::all_of(found, [&](std::string_view label) { return words.contains(word_of(label)); }))
    return true;
  if (count == 0) return false;
  progress.warn(
      format_text("{}: first words such as '{}' may be labels or text, and are read as text; remove them if "
                  "they are labels",
                  lines.name(), shortened(*found.begin())));
  return false;
}

void warn_of_lone_label(const std::string& place, std::string_view label, Progress& progress) {
  progress.warn(
      format_text("{}: only this line has the label '{}'; if it is a heading or a mistake, remove it", place,
                  shortened(label)));
}

/// The results would not line up with the file.
void warn_of_empty_lines(Lines& lines, Progress& progress) {
  std::string first_empty;
  while (lines.next()) {
    if (lines.words().empty() && first_empty.empty()) first_empty = lines.where();
    if (lines.words().empty() || first_empty.empty()) continue;
    progress.warn(
        format_text("{} is empty, and empty lines get no prediction; remove them to keep the lines in step",
                    first_empty));
    break;
  }
  lines.rewind();
}

/// A table, or a text without labels, would otherwise be learnt with its first words as the labels.
void require_labels_first(Lines& lines, Progress& progress) {
  struct Label {
    std::int64_t count = 0;
    std::string first_place;
  };
  std::map<std::string_view, Label> labels;
  std::vector<std::string_view> in_order;
  std::string_view joined;
  std::int64_t count = 0, joined_count = 0, late_tabs = 0, lone = 0;
  while (lines.next()) {
    if (lines.words().empty()) continue;
    const std::string_view word = lines.words().front();
    ++count;
    if (labels[word].count++ == 0) labels[in_order.emplace_back(word)].first_place = lines.where();
    if (word.find_first_of(",;|") != none && joined_count++ == 0) joined = word;
    if (const std::size_t tab = io::trim(lines.line(), blanks).find('\t');
        tab != none && tab > word.size() + 1)
      ++late_tabs;
  }
  lines.rewind();
  constexpr const char* form = "each line must be a label, a blank or a tab, and the words";
  if (2 * joined_count > count)
    fail<BadData>("{}: '{}' looks like fields of a table; {}", labels[joined].first_place, shortened(joined),
                  form);
  if (2 * late_tabs > count)
    fail<BadData>("{}: most lines have several words before a tab; {}", lines.name(), form);
  for (const auto& [name, label] : labels) lone += label.count == 1 ? 1 : 0;
  if (lone > 20 && 2 * lone > std::ssize(labels)) {
    fail<BadData>("{}: {} of the {} first words occur only once, so they are no labels; {}", lines.name(),
                  lone, labels.size(), form);
  }
  const auto stray =
      std::ranges::find(in_order, 1, [&](std::string_view name) { return labels[name].count; });
  if (count > 2 * std::ssize(labels) && stray != in_order.end())
    warn_of_lone_label(labels[*stray].first_place, *stray, progress);
}

/// In a table with tabs, "very good" would be the label "very" and a telltale word, and a line without a
/// label would get its first word.
void require_labels_of_one_word(Lines& lines) {
  std::string problem;
  bool is_table = true, has_a_label = false;
  while (is_table && lines.next()) {
    if (lines.words().size() < 2) continue;
    const std::string_view line = io::trim(lines.line(), blanks);
    const std::size_t tab = line.find('\t');
    const std::string_view field = io::trim(line.substr(0, tab), blanks);
    is_table = tab != none || lines.line().starts_with('\t');
    has_a_label = has_a_label || tab != none;
    if (field.size() == lines.words().front().size() || !problem.empty()) continue;
    problem = tab == none ? format_text("{} has no label before its tab; give it one, or remove the line",
                                        lines.where())
                          : format_text("{}: the label '{}' holds a blank; join its words, as with _",
                                        lines.where(), shortened(field));
  }
  lines.rewind();
  if (is_table && has_a_label && !problem.empty()) fail<BadData>("{}", problem);
}

void read_sentences(Lines& lines, const TextModel& model, Use use, Texts& texts,
                    std::vector<std::int64_t>& ends, Progress& progress) {
  lines.unify_blanks();
  const bool is_labelled = use == Use::training || has_known_labels(lines, model, use, progress);
  if (use == Use::training) require_labels_first(lines, progress);
  if (use == Use::scoring && !is_labelled) {
    fail<BadData>(
        "{}: most lines do not start with one of the model's labels, such as '{}'; a score needs them",
        lines.name(), model.classes.front());
  }
  use == Use::predicting ? warn_of_empty_lines(lines, progress) : require_labels_of_one_word(lines);
  while (lines.next()) {
    const auto& words = lines.words();
    if (words.empty()) continue;
    if (use != Use::predicting) texts.labels.emplace_back(words.front());
    texts.fields.insert(texts.fields.end(), words.begin() + (is_labelled ? 1 : 0), words.end());
    ends.push_back(std::ssize(texts.fields));
  }
}

/// CoNLL-U and its forerunners number the tokens of a sentence, and keep the tag in the middle.
void require_words_first(Lines& lines) {
  std::int64_t tokens = 0, counted = 0, last = 0;
  while (tokens < 200 && lines.next()) {
    const auto& words = lines.words();
    if (words.empty() || words.front().starts_with('#')) continue;
    const std::int64_t number = io::parse_number<std::int32_t>(words.front()).value_or(-2);
    ++tokens;
    if (words.size() > 2 && number == last + 1) ++counted;
    last = number;
  }
  lines.rewind();
  if (counted > 2 && 2 * counted > tokens) {
    fail<BadData>(
        "{}: the first column numbers the tokens, but the word must come first and the tag last; keep only "
        "those, as for CoNLL-U with: grep -v '^#' FILE | cut -f 2,4",
        lines.name());
  }
}

void read_columns(Lines& lines, Use use, Texts& texts, std::vector<std::int64_t>& ends, Progress& progress) {
  if (use == Use::training) require_words_first(lines);
  constexpr std::int64_t longest_likely_sentence = 2000;
  const std::int64_t first_token = ends.back(), first_sentence = std::ssize(ends);
  std::int64_t width = 0, tokens = ends.back();
  std::string first_place;
  for (bool goes_on = true; goes_on;) {
    goes_on = lines.next();
    const auto& words = lines.words();
    const bool is_between = tokens == ends.back();
    if (!goes_on || words.empty() || words.front() == "-DOCSTART-") {
      if (!is_between) ends.push_back(tokens);
      continue;
    }
    // Remarks such as "# text = ...". The token # has its other columns instead.
    if (is_between && words.front() == "#" && words.size() > 2 && words[2] == "=") continue;
    if (width == 0) {
      width = std::ssize(words);
      first_place = lines.where();
      if (use == Use::training && texts.fields.empty()) texts.columns = std::max<std::int64_t>(1, width - 1);
      if (width != texts.columns + 1 && (use != Use::predicting || width != texts.columns)) {
        fail<BadData>(
            "{}: there are {} columns, but a token needs {}, {}; put each token on a line of its own, with "
            "blanks or tabs between its columns",
            first_place, width, texts.columns + (use == Use::predicting ? 0 : 1),
            use == Use::predicting ? "and may have a tag" : "of which the last is its tag");
      }
    }
    if (std::ssize(words) != width) {
      fail<BadData>(
          "{}: there are {} columns, but {} has {}; each token needs the same columns, and none may hold a "
          "blank",
          lines.where(), words.size(), first_place, width);
    }
    texts.fields.insert(texts.fields.end(), words.begin(), words.begin() + texts.columns);
    if (use != Use::predicting) texts.labels.emplace_back(words.back());
    ++tokens;
  }
  if (std::ssize(ends) == first_sentence + 1 && tokens - first_token > longest_likely_sentence) {
    progress.warn(format_text("{}: all {} tokens make one sentence; put an empty line after each sentence",
                              lines.name(), tokens - first_token));
  }
  if (use != Use::training) return;
  const auto tags = std::span(texts.labels).subspan(first_token);
  if (tags.size() > 2 * std::set<std::string_view>(tags.begin(), tags.end()).size() &&
      std::ranges::count(tags, tags.front()) == 1)
    warn_of_lone_label(first_place, tags.front(), progress);
}

}  // namespace

Texts TextModel::read(const std::vector<std::filesystem::path>& files, Use use, Progress& progress) const {
  if (use != Use::training && classes.empty()) fail<InvalidArgument>("this {} has not been fitted", kind());
  Texts texts{.columns = use == Use::training ? 1 : n_columns};
  std::vector<std::int64_t> ends{0};
  for (const std::filesystem::path& file : files) {
    progress.throw_if_cancelled();
    Lines lines(file);
    const std::size_t before = ends.size();
    tags_tokens() ? read_columns(lines, use, texts, ends, progress)
                  : read_sentences(lines, *this, use, texts, ends, progress);
    if (ends.size() == before) fail<BadData>("{} holds no text", lines.name());
  }
  texts.sentences = Sequences(std::move(ends));
  return texts;
}

}  // namespace anymat::nets
