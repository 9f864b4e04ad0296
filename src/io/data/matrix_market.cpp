// Matrix Market. Entries come in any order, or by columns, so a file is loaded whole.

#include <cmath>

#include "anymat/device.h"
#include "io/data/known_formats.h"
#include "io/data/numbers.h"
#include "io/data/text_file.h"
#include "io/text.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

constexpr std::string_view banner = "%%matrixmarket";

bool has_banner(std::string_view start) {
  const std::string first =
      lower_case(start.substr(std::min(start.find_first_not_of(" \t\r\n"), start.size()), banner.size()));
  // Some writers leave out a '%'.
  return first == banner || first.starts_with(banner.substr(1));
}

Names words_of(std::string_view line) {
  Names words;
  for (const char* next = skip_blanks(start_of(line)); *next != '\n' && words.size() < 8;) {
    words.push_back(lower_case(word_at(next)));
    next = skip_blanks(next + words.back().size());
  }
  return words;
}

struct Header {
  Header(const TextStart& start, const std::string& name) {
    std::string_view rest = start.text();
    const Names words = has_banner(rest) ? words_of(rest.substr(rest.find('%'))) : Names();
    const auto is_any = [&](std::size_t place, std::initializer_list<std::string_view> known) {
      return place < words.size() && std::ranges::count(known, words[place]) > 0;
    };
    if (is_any(3, {"complex"}))
      fail<BadData>("{} holds complex numbers; save their real and imaginary parts as columns", name);
    if (!is_any(1, {"matrix"}) || !is_any(2, {"coordinate", "array"}) ||
        !is_any(3, {"real", "double", "integer", "unsigned-integer",
                    is_any(2, {"array"}) ? "real" : "pattern"}) ||
        !is_any(4, {"general", "symmetric", "skew-symmetric", "hermitian"})) {
      fail<BadData>(
          "{} line 1: the banner is not valid; write it as in '%%MatrixMarket matrix coordinate real "
          "general'",
          name);
    }
    is_sparse = words[2] == "coordinate";
    has_values = words[3] != "pattern";
    mirror = words[4] == "general" ? 0 : words[4] == "skew-symmetric" ? -1 : 1;
    Names sizes;
    int line = 0;
    for (; !rest.empty() && (sizes.empty() || sizes[0].starts_with('%')); ++line)
      sizes = words_of(take_until(rest, '\n'));
    offset = start.offset + std::ssize(start.text()) - std::ssize(rest);
    const auto size_at = [&](std::size_t place) {
      return sizes.size() == (is_sparse ? 3U : 2U) ? parse_number<std::int64_t>(sizes[place]).value_or(-1)
                                                   : -1;
    };
    rows = size_at(0);
    cols = size_at(1);
    if (rows < 0 || cols < (is_sparse ? 0 : 1) || (is_sparse && size_at(2) < 0) ||
        (mirror != 0 && rows != cols)) {
      fail<BadData>("{} line {}: the sizes are not valid; give the numbers of rows{}{}", name, line,
                    is_sparse ? ", columns and entries" : " and columns",
                    mirror != 0 ? ", of a square matrix" : "");
    }
    if (std::max(rows, cols) > most_features)
      fail<BadData>("{} line {}: the matrix is {} x {}, and the limit is {} a side; split it", name, line,
                    rows, cols, most_features);
    entries = is_sparse ? size_at(2) : mirror == 0 ? rows * cols : rows * (rows + mirror) / 2;
  }

  bool is_sparse, has_values;
  /// The factor of an entry's mirror image, or 0.
  int mirror;
  std::int64_t rows, cols, entries, offset;
};

/// Its pieces have an entry a row: their `ends` are the entries' rows.
class Entries final : public TextFile {
 public:
  Entries(Content content, char line_end, const Header& header, const Reading& reading)
      : TextFile(std::move(content), line_end, header.offset, {0, std::int64_t{1} << 62}),
        header_(header),
        reading_(reading) {}

  void parse(const Chunk& chunk, Piece& piece) const override {
    const SafeRange safe = reading_.safe_range();
    for (const char* next = chunk.bytes.begin(); next != chunk.bytes.end(); next = skip_line(next)) {
      const std::int64_t at = chunk.first + (next - chunk.bytes.data());
      next = skip_blanks(next);
      if (*next == '\n' || *next == '%') continue;
      if (header_.is_sparse) {
        piece.ends.push_back(take_index(next, header_.rows, "row", at));
        piece.columns.push_back(static_cast<std::int32_t>(take_index(next, header_.cols, "column", at)));
      }
      double value = 1;
      if (header_.has_values) {
        const char* const end = scan_number(next, value);
        const bool is_plain = end != nullptr && (*end == '\n' || is_blank(*end)) && safe.holds(value);
        next = skip_blanks(is_plain ? end : take_odd_value(next, value, at, piece));
      }
      if (*next != '\n' && *next != '%')
        throw Fault(at, format_text(": {} follows the entry; remove it, or correct the banner",
                                    shown(word_at(next))));
      piece.values.push_back(value);
    }
  }

 private:
  static std::int64_t take_index(const char*& next, std::int64_t count, const char* what, std::int64_t at) {
    std::uint64_t index = 0;
    const char* const end = scan_digits(next, index);
    if (end - next > 18 || index - 1 >= static_cast<std::uint64_t>(count) ||
        (*end != '\n' && !is_blank(*end))) [[unlikely]]
      throw Fault(
          at, format_text(": the {} is {}, but must be from 1 to {}; correct it, or the line of sizes", what,
                          shown(word_at(next)), count));
    next = skip_blanks(end);
    return static_cast<std::int64_t>(index - 1);
  }

  const char* take_odd_value(const char* next, double& value, std::int64_t at, Piece& piece) const {
    const std::string_view word = word_at(next);
    if (word.empty()) throw Fault(at, ": the entry has no value; add it, or say 'pattern' in the banner");
    std::string text = lower_case(word);
    // Fortran's exponent.
    std::ranges::replace(text, 'd', 'e');
    const auto number = to_number(text) ? to_number(text) : word_to_number(word);
    if (!number) throw Fault(at, format_text(": {} is not a number; correct it", shown(word)));
    if (const std::string fault = reading_.fault_of(*number, at, piece); !fault.empty())
      throw Fault(at, ": " + fault);
    value = *number;
    return next + word.size();
  }

  const Header& header_;
  const Reading& reading_;
};

class MarketFile final : public MatrixFile {
 public:
  explicit MarketFile(Content content)
      : content_(std::move(content)), start_(content_), header_(start_, content_.name()) {
    size = {header_.rows, header_.cols, header_.is_sparse, 1, true};
    // No entry is shorter than "1\n", and nothing packs better than gzip's 1032 to 1.
    if (header_.entries > (content_.file_size() / 2) * (content_.is_compressed() ? 1032 : 1))
      refuse_count("fewer");
    // Each row takes memory, even an empty one.
    if (constexpr std::int64_t rows_an_entry = 64;
        header_.rows > (1 << 22) + rows_an_entry * header_.entries) {
      fail<BadData>(
          "{} claims {} rows for {} entries, and the limit is {} rows an entry; number its rows without gaps",
          content_.name(), header_.rows, header_.entries, rows_an_entry);
    }
  }

  std::int64_t rows_from(std::int64_t row, const Reading& reading, const Progress& progress) override {
    if (row == 0) load_all(reading, progress);
    if (!size.is_sparse) return std::clamp<std::int64_t>(chunk_numbers / size.cols, 1, size.rows - row);
    const std::int64_t* const first = offsets_ + row;
    return std::lower_bound(first + 1, first + std::min(chunk_numbers, size.rows - row),
                            *first + chunk_numbers) -
           first;
  }

  void load(Chunk& /*chunk*/) override {}

  void decode(const Chunk& chunk, Piece& piece) const override {
    size.is_sparse ? copy_sparse_rows(chunk, piece) : copy_dense_rows(chunk, piece);
    piece.hash = hash_of(piece.values, hash_of(piece.columns, hash_of(piece.ends)));
  }

 private:
  void copy_dense_rows(const Chunk& chunk, Piece& piece) const {
    for (std::int64_t row = chunk.first; row < chunk.first + chunk.rows; ++row) {
      for (std::int64_t col = 0; col < size.cols; ++col) piece.values.push_back(element(row, col));
    }
  }

  void copy_sparse_rows(const Chunk& chunk, Piece& piece) const {
    const std::int64_t* const offsets = offsets_ + chunk.first;
    const std::int64_t first = offsets[0], count = offsets[chunk.rows] - first;
    for (std::int64_t row = 1; row <= chunk.rows; ++row) piece.ends.push_back(offsets[row] - first);
    piece.columns.append(static_cast<const std::int32_t*>(sparse_.columns().address()) + first, count);
    piece.values.append(static_cast<const double*>(sparse_.values().address()) + first, count);
  }

  [[noreturn]] void refuse_count(std::string_view found) const {
    fail<BadData>(
        "{} has {} entries than the {} that its line of sizes promises; copy it again, or correct that line",
        name_, found, header_.entries);
  }

  /// A symmetric array has its lower triangle by columns, and a skew one lacks the diagonal too.
  double element(std::int64_t row, std::int64_t col) const {
    const auto* const values = static_cast<const double*>(values_.address());
    if (header_.mirror == 0) return values[col * size.rows + row];
    if (row < col) return header_.mirror * element(col, row);
    const int skew = header_.mirror < 0 ? 1 : 0;
    return row == col && skew != 0 ? 0 : values[col * (size.rows - skew) - col * (col + 1) / 2 + row - skew];
  }

  void load_all(const Reading& reading, const Progress& progress) {
    const std::int64_t room = header_.entries * (size.is_sparse && header_.mirror != 0 ? 2 : 1);
    // Pages that are not written cost nothing.
    values_ = Matrix::empty(1, room, DType::float64);
    rows_ = Matrix::empty(1, size.is_sparse ? room : 0, DType::int32);
    cols_ = Matrix::empty(1, size.is_sparse ? room : 0, DType::int32);
    Entries entries(std::move(content_), start_.line_end, header_, reading);
    try {
      read_entries(entries, progress);
    } catch (const Fault& fault) {
      fail<BadData>("{}{}", entries.place(fault.at)(), fault.what());
    }
    if (count_ < header_.entries) refuse_count("fewer");
    if (!size.is_sparse) return;
    if (header_.mirror != 0) add_mirror_images();
    sparse_ = SparseMatrix::from_triples(size.rows, size.cols, rows_.slice_cols(0, count_),
                                         cols_.slice_cols(0, count_), values_.slice_cols(0, count_));
    offsets_ = sparse_.offsets().host_data<std::int64_t>();
    rows_ = cols_ = values_ = {};
  }

  void read_entries(Entries& entries, const Progress& progress) {
    struct Job {
      Chunk chunk;
      Piece piece;
      std::exception_ptr failure;
    };
    std::vector<Job> jobs(thread_count() == 1 ? 1 : 4 * thread_count());
    for (std::int64_t count = std::ssize(jobs); count == std::ssize(jobs);) {
      progress.throw_if_cancelled();
      for (count = 0; count < std::ssize(jobs) && entries.fetch(jobs[count].chunk);) ++count;
      cpu::parallel_for(count, [&](std::int64_t index) {
        Job& job = jobs[index];
        job.piece.clear();
        try {
          entries.parse(job.chunk, job.piece);
        } catch (const Fault&) {
          job.failure = std::current_exception();
        }
      });
      for (const Job& job : std::span(jobs).first(count)) {
        if (job.failure) std::rethrow_exception(job.failure);
        if (count_ + job.piece.values.size() > header_.entries) refuse_count("more");
        std::ranges::copy(job.piece.values, static_cast<double*>(values_.address()) + count_);
        if (size.is_sparse) {
          std::ranges::transform(job.piece.ends, static_cast<std::int32_t*>(rows_.address()) + count_,
                                 [](std::int64_t row) { return static_cast<std::int32_t>(row); });
          std::ranges::copy(job.piece.columns, static_cast<std::int32_t*>(cols_.address()) + count_);
        }
        count_ += job.piece.values.size();
      }
    }
  }

  void add_mirror_images() {
    auto *const rows = static_cast<std::int32_t*>(rows_.address()), *const cols = static_cast<std::int32_t*>(
                                                                        cols_.address());
    auto* const values = static_cast<double*>(values_.address());
    for (std::int64_t i = 0; i < header_.entries; ++i) {
      if (rows[i] == cols[i]) continue;
      rows[count_] = cols[i];
      cols[count_] = rows[i];
      values[count_++] = header_.mirror * values[i];
    }
  }

  Content content_;
  std::string name_ = content_.name();
  TextStart start_;
  Header header_;
  Matrix rows_, cols_, values_;
  std::int64_t count_ = 0;
  SparseMatrix sparse_;
  const std::int64_t* offsets_ = nullptr;
};

}  // namespace

bool looks_like_matrix_market(const TextStart& start, const Content& /*content*/,
                              const Reading& /*reading*/) {
  return has_banner(start.text());
}

std::unique_ptr<Format> matrix_market_format(const TextStart& /*start*/, Content& content, Reading& reading) {
  const OpenMatrix open = [](Content file) -> std::unique_ptr<MatrixFile> {
    return std::make_unique<MarketFile>(std::move(file));
  };
  return matrix_format(open, std::move(content), reading);
}

}  // namespace anymat::io
