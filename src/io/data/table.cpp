// Tables of text: CSV, TSV, columns between blanks, and ratings.

#include <algorithm>
#include <cmath>

#include "io/data/dialect.h"
#include "io/data/known_formats.h"
#include "io/text.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

/// As R, pandas and spreadsheets mark a label that is missing. "None" is often a class.
bool is_missing_label(const Field& field) {
  const std::string_view text = field.text;
  if (text.empty() || field.is_quoted || is_digit(text[0])) return text.empty();
  return text == "?" || text == "NA" || text == "N/A" || text == "#N/A" || text == "NaN" || text == "nan";
}

/// Gives each delimiter and line end in turn. They are found 64 letters ahead, so that the processor can
/// start on a field before it has finished the last.
class FieldEnds {
 public:
  FieldEnds(const char* text, char delimiter)
      : first_(text), delimiter_(delimiter), marks_(marks_at(text, delimiter)) {}

  /// There must be one.
  const char* next() {
    while (marks_ == 0) marks_ = marks_at(first_ += 64, delimiter_);
    const int place = std::countr_zero(marks_);
    marks_ &= marks_ - 1;
    return first_ + place;
  }

  /// Leaves out those before `text`, after next() has given `last`.
  void skip_to(const char* last, const char* text) {
    if (text == last + 1) return;
    if (text > last && text - first_ < 64) {
      marks_ &= ~std::uint64_t{0} << (text - first_);
    } else {
      *this = {text, delimiter_};
    }
  }

 private:
  static std::uint64_t marks_at(const char* text, char delimiter) {
    char is_end[64];
    for (int i = 0; i < 64; ++i) is_end[i] = static_cast<char>((text[i] == delimiter) | (text[i] == '\n'));
    std::uint64_t marks = 0;
    for (int i = 0; i < 64; i += 8) marks |= word_from(is_end + i) * 0x0102040810204080 >> 56 << i;
    return marks;
  }

  const char* first_;
  char delimiter_;
  std::uint64_t marks_;
};

class Parser {
 public:
  Parser(const Reading& reading, const Shape& shape, const Dialect& dialect, const Columns& columns,
         std::int64_t width, const Chunk& chunk, Piece& piece)
      : reading_(reading),
        shape_(shape),
        dialect_(dialect),
        columns_(columns),
        width_(width),
        chunk_(chunk),
        piece_(piece) {}

  void parse() {
    // Text in the first column may start with '#'.
    const bool has_comments = columns_.uses[0].role == Role::feature;
    for (const char* next = chunk_.bytes.begin(); next != chunk_.bytes.end();) {
      if (!is_digit(*next) &&
          (dialect_.is_empty(next) || (is_comment(next) && (has_comments || next[1] == ' ')))) {
        next = skip_line(next);
        ends_.skip_to(ends_.next(), next);
      } else {
        next = parse_row(next);
        ++piece_.rows;
      }
    }
    if (shape_.has_ids && shape_.target == Target::values && piece_.targets.size() == 0)
      std::fill_n(piece_.targets.extend(piece_.rows), piece_.rows, 1);
  }

 private:
  std::int64_t at(const char* next) const { return chunk_.first + (next - chunk_.bytes.data()); }

  [[noreturn]] void refuse(const char* next, std::size_t column, const std::string& cause) const {
    throw Fault(at(next), format_text("{}: {}", columns_.describe(column), cause));
  }

  const char* parse_row(const char* const line) {
    double* const row = piece_.values.extend(width_);
    const Columns::Use* const uses = columns_.uses.data();
    const std::size_t last = columns_.uses.size() - 1;
    const char delimiter = dialect_.delimiter;
    const char* next = line;
    FieldEnds ends = ends_;
    for (std::size_t column = 0;; ++column) {
      const char* end = ends.next();
      // Blanks that align columns.
      while (end == next && *end == ' ' && delimiter == ' ') {
        ++next;
        end = ends.next();
      }
      if (column < last && *end != '\n' && (delimiter != ':' || end[1] == ':')) [[likely]] {
        if (use_if_plain(next, end, uses[column], row)) [[likely]] {
          next = (delimiter == ':' ? ends.next() : end) + 1;
          continue;
        }
      } else if (column == last && *end == '\n' &&
                 use_if_plain(next, end != next && end[-1] == '\r' ? end - 1 : end, uses[column], row)) {
        ends_ = ends;
        return end + 1;
      }
      const char* const start = next;
      const Field field = take_field(next);
      if (delimiter == ' ' && *skip_blanks(start) == '\n') refuse_width(line, column);
      if (field.is_last && column < last) refuse_width(line, column + 1);
      use(field, start, column, row);
      if (column == last && !field.is_last) next = take_empty_fields(line, next);
      ends.skip_to(end, next);
      if (column == last) {
        ends_ = ends;
        return next;
      }
    }
  }

  /// The common fields, which have no quotes and nothing wrong with them.
  [[gnu::always_inline]] bool use_if_plain(const char* first, const char* end, Columns::Use use,
                                           double* row) {
    if (use.role == Role::feature) [[likely]]
      return is_plain_number(first, end, row[use.place]);
    const std::string_view text(first, end);
    if (text.empty() || *first <= '"' || end[-1] <= ' ' ||
        (dialect_.delimiter == ' ' && text.find_first_of("\t\r") != std::string_view::npos))
      return false;
    if (use.role == Role::user) piece_.users.add_padded(text);
    if (use.role == Role::item) piece_.items.add_padded(text);
    if (use.role != Role::label) return use.role != Role::weight;
    double value = 0;
    if (shape_.target != Target::values || !is_plain_number(first, end, value)) return false;
    piece_.targets.push_back(value);
    return true;
  }

  [[gnu::always_inline]] bool is_plain_number(const char* first, const char* end, double& value) const {
    const bool is_short = static_cast<std::uint64_t>(end - first - 1) < 8;
    return ((is_short && scan_short_number(first, end - first, value, point_)) ||
            scan_number(first + (*first == ' ' ? 1 : 0), value, point_) == end) &&
           safe_.holds(value);
  }

  Field take_field(const char*& next) {
    const char* const start = next;
    const Field field = dialect_.take_field(next, chunk_.bytes.end(), scratch_);
    if (field.is_unclosed) [[unlikely]]
      throw Fault(at(start), ": a quote opens here and does not close; close it, or remove it");
    return field;
  }

  const char* take_empty_fields(const char* line, const char* next) {
    std::size_t count = columns_.uses.size(), filled = count;
    for (bool is_last = false; !is_last; ++count) {
      const Field field = take_field(next);
      is_last = field.is_last;
      if (!field.text.empty()) filled = count + 1;
    }
    if (filled > columns_.uses.size()) refuse_width(line, filled);
    return next;
  }

  [[noreturn]] void refuse_width(const char* line, std::size_t count) const {
    throw Fault(at(line),
                format_text(": the row has {} column{}, but the table has {}; {}", count,
                            count == 1 ? "" : "s", columns_.uses.size(),
                            count < columns_.uses.size()
                                ? "complete it, or remove it"
                                : "put quotes round text that holds the separator, or remove the row"));
  }

  void use(const Field& field, const char* start, std::size_t column, double* row) {
    const Columns::Use use = columns_.uses[column];
    if (use.role == Role::feature) {
      row[use.place] = number_in(field, start, column);
    } else if (use.role == Role::user || use.role == Role::item) {
      if (field.text.empty()) refuse(start, column, "the id is missing; fill it in, or remove the row");
      use.role == Role::user ? piece_.users.add(field.text) : piece_.items.add(field.text);
    } else if (use.role == Role::label && shape_.target == Target::classes) {
      add_class(field, start, column);
    } else if (use.role == Role::label) {
      piece_.targets.push_back(number_in(field, start, column));
    } else if (use.role == Role::weight) {
      const double weight = number_in(field, start, column);
      if (weight < 0) refuse(start, column, reading_.fault_of_weight(weight, at(start), piece_));
      piece_.weights.push_back(weight);
    }
  }

  void add_class(const Field& field, const char* start, std::size_t column) {
    if (!is_missing_label(field)) {
      piece_.labels.add(field.text);
    } else if (!reading_.takes_all) {
      refuse(start, column,
             format_text("the label is missing; fill it in, or remove the row{}",
                         field.text.empty() ? ""
                                            : format_text("; if {} is a class, put it in double quotes",
                                                          shown(field.text))));
    }
    piece_.end_labels(at(start));
  }

  double number_in(const Field& field, const char* start, std::size_t column) {
    double value = 0;
    if (field.is_quoted ||
        scan_number(start_of(field.text), value, dialect_.point) != field.text.data() + field.text.size()) {
      const auto number = dialect_.number_in(field.text);
      if (!number)
        refuse(start, column,
               format_text("{} is not a number; {}", shown(field.text), cure_for_text(field.text, column)));
      value = *number;
    }
    if (!reading_.safe_range().holds(value)) {
      if (const std::string fault = reading_.fault_of(value, at(start), piece_); !fault.empty())
        refuse(start, column, fault);
    }
    return value;
  }

  bool is_first_row_of_file() const {
    return chunk_.first < 1024 && piece_.rows == 0 && columns_.names.empty();
  }

  std::string cure_for_text(std::string_view text, std::size_t column) const {
    if (text.find_first_not_of("0123456789+-.,' ") == std::string_view::npos &&
        text.find_first_of(".,' ") != std::string_view::npos)
      return format_text("write numbers with '{}' as the decimal mark, and no separator of thousands",
                         dialect_.point);
    const Role role = columns_.uses[column].role;
    if (role == Role::weight || shape_.has_ids) return "correct it";
    if (role == Role::label || reading_.is_of_labels)
      return "correct it, or name another column with --label; to learn classes, fit a classifier";
    // A name that needs quotes would need others in each shell.
    const auto is_plain = [](char letter) {
      return letter == '_' || ((letter | ' ') >= 'a' && (letter | ' ') <= 'z');
    };
    std::string name = column < columns_.names.size() ? columns_.names[column] : "";
    if (name.empty() || name.size() > 40 || !std::ranges::all_of(name, is_plain))
      name = std::to_string(column + 1);
    return format_text(
        "if the column holds labels, give --label {0}; else correct it, code it as numbers, or give --ignore "
        "{0}{1}",
        name, is_first_row_of_file() ? "; if the line is a header, give --header" : "");
  }

  const Reading& reading_;
  const Shape& shape_;
  const Dialect& dialect_;
  const Columns& columns_;
  std::int64_t width_;
  const Chunk& chunk_;
  Piece& piece_;
  SafeRange safe_ = reading_.safe_range();
  char point_ = dialect_.point;
  FieldEnds ends_{chunk_.bytes.data(), dialect_.delimiter};
  std::string scratch_;
};

class Table final : public Format {
 public:
  Table(const TextStart& text, const std::string& name, Reading& reading)
      : reading_(reading), start_(text, name, reading), columns_(plan(reading)) {
    shape.warnings.insert(shape.warnings.end(), start_.warnings.begin(), start_.warnings.end());
  }

  std::unique_ptr<FileReader> open(Content content, Stretch stretch,
                                   const Progress& /*progress*/) const override {
    const TextStart text(content);
    Columns columns = columns_;
    const std::int64_t offset =
        content.name() == start_.heading.file ? start_.offset : find_rows(text, columns);
    return std::make_unique<File>(*this, std::move(columns), std::move(content), text.line_end, offset,
                                  stretch);
  }

 private:
  class File final : public TextFile {
   public:
    File(const Table& table, Columns columns, Content content, char line_end, std::int64_t offset,
         Stretch stretch)
        : TextFile(std::move(content), line_end, offset, stretch,
                   table.start_.dialect.has_quotes() ? table.start_.dialect.delimiter : '\0'),
          table_(table),
          columns_(std::move(columns)) {}

    void parse(const Chunk& chunk, Piece& piece) const override {
      Parser(table_.reading_, table_.shape, table_.start_.dialect, columns_, table_.width_, chunk, piece)
          .parse();
      if (table_.reading_.is_of_labels && table_.width_ > 0)
        turn_into_labels(table_.shape, table_.width_, chunk.first, 0, piece);
    }

   private:
    const Table& table_;
    Columns columns_;
  };

  Columns plan(Reading& reading) {
    ReadOptions& options = reading.options;
    const Heading& heading = start_.heading;
    if (start_.dialect.delimiter == ':' && options.format.empty() && options.label.empty() &&
        options.target != Target::ratings) {
      if (!reading.takes_any_labels()) {
        fail<BadData>(
            "{} holds ratings, which 'als' learns from; to read it as a table of numbers, give --format "
            "table",
            heading.file);
      }
      options.target = Target::ratings;
    }
    Columns columns = reading.is_of_labels ? plan_labels(reading) : Columns(heading, reading, shape);
    if (!reading.is_of_labels) width_ = shape.has_ids ? 0 : shape.schema.features;
    const auto label = std::ranges::find(columns.uses, Role::label, &Columns::Use::role);
    if (label != columns.uses.end() && reading.takes_any_labels() &&
        !start_.holds_fractions(label - columns.uses.begin()))
      shape.target = Target::classes;
    return columns;
  }

  /// One column of labels, or several of numbers.
  Columns plan_labels(Reading& reading) {
    Shape unused;
    Columns columns(start_.heading, Reading{}, unused);
    const std::int64_t count = unused.schema.features;
    shape_labels(reading, start_.heading.file, count, false, shape);
    if (count == 1) columns.uses.back().role = Role::label;
    width_ = count > 1 ? count : 0;
    for (std::size_t column = 0; column < columns.uses.size(); ++column) {
      if (columns.uses[column].role == Role::feature && start_.holds_text(column))
        fail<BadData>("{} has {} columns, and text in column {}; give one label a line", start_.heading.file,
                      count, column + 1);
    }
    return columns;
  }

  /// In a later shard, which may repeat the header, also in another order.
  std::int64_t find_rows(const TextStart& text, Columns& columns) const {
    const Names& names = start_.heading.names;
    const std::vector<SampleRow> rows = first_rows(text, start_.dialect, names.empty() ? 1 : 4);
    for (const SampleRow& row : rows) {
      Names own;
      for (const std::string& field : row.fields) own.push_back(as_utf8(trim(field)));
      while (own.size() > names.size() && own.back().empty()) own.pop_back();
      if (own.size() + 1 == names.size() && start_.heading.has_index) own.insert(own.begin(), names[0]);
      const std::vector<std::int64_t> places = places_of(own, names);
      if (names.empty() || own.size() != names.size() || std::ranges::count(places, -1) > 0) continue;
      for (std::size_t column = 0; column < own.size(); ++column)
        columns.uses[column] = columns_.uses[places[column]];
      columns.names = own;
      return row.end;
    }
    return rows.empty() ? text.offset + std::ssize(text.text()) : rows[0].offset;
  }

  const Reading& reading_;
  TableStart start_;
  /// Of the rows of numbers that the parser writes.
  std::int64_t width_ = 0;
  Columns columns_;
};

}  // namespace

std::unique_ptr<Format> table_format(const TextStart& start, Content& content, Reading& reading) {
  return std::make_unique<Table>(start, content.name(), reading);
}

}  // namespace anymat::io
