// What the numbers of a stored matrix stand for: features, some other columns, ratings or labels.

#include <algorithm>
#include <cmath>

#include "io/data/columns.h"
#include "io/data/matrix_file.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

class MatrixFormat final : public Format {
 public:
  MatrixFormat(OpenMatrix open, Content content, Reading& reading)
      : open_(open), reading_(reading), first_name_(content.name()) {
    first_ = size_of(*open(std::move(content)));
    shape.loads_whole_files = first_.is_loaded_whole;
    if (reading.is_of_labels) {
      shape_labels(reading, first_name_, first_.cols, first_.is_sparse, shape);
    } else if (!first_.is_sparse) {
      if (first_.cols > most_dense_columns)
        fail<BadData>("{} has {} values a sample, and the limit is {}; samples must be its rows", first_name_,
                      first_.cols, most_dense_columns);
      if (reading.options.target == Target::ratings && first_.cols > 4 && reading.options.label.empty())
        fail<BadData>(
            "{} is a dense matrix of {} columns, not ratings; give rows of user, item and rating, or a "
            "sparse matrix",
            first_name_, first_.cols);
      columns_.emplace(Heading{first_name_, first_.cols}, reading, shape);
    } else {
      refuse_column_options(reading, first_name_);
      shape.has_ids = reading.options.target == Target::ratings;
      shape.is_sparse = !shape.has_ids;
      shape.target = reading.needed_target();
      shape.schema.features = shape.has_ids ? 2 : 0;
      if (!shape.has_ids && reading.needs_labels()) refuse_for_lack_of_labels(first_name_);
    }
  }

  std::unique_ptr<FileReader> open(Content content, Stretch stretch,
                                   const Progress& progress) const override {
    return std::make_unique<File>(*this, std::move(content), stretch, progress);
  }

 private:
  class File final : public FileReader {
   public:
    File(const MatrixFormat& format, Content content, Stretch stretch, const Progress& progress)
        : format_(format),
          progress_(progress),
          name_(content.name()),
          bytes_(content.file_size()),
          stretch_(stretch),
          matrix_(format.open_(std::move(content))) {
      const MatrixFile::Size size = format.size_of(*matrix_), &first = format.first_;
      if (size.is_sparse != first.is_sparse ||
          (size.cols != first.cols && (!size.is_sparse || format.reading_.is_of_labels))) {
        fail<BadData>("{} has {} {} columns, but {} has {} {} ones; give shards of one kind and width", name_,
                      size.cols, size.is_sparse ? "sparse" : "dense", format.first_name_, first.cols,
                      first.is_sparse ? "sparse" : "dense");
      }
      cols_ = size.cols;
    }

    bool fetch(Chunk& chunk) override {
      while (next_ < matrix_->size.rows && place_of(next_) < stretch_.to) {
        chunk.first = next_;
        chunk.rows = matrix_->rows_from(next_, format_.reading_, progress_);
        next_ += chunk.rows;
        if (place_of(chunk.first) < stretch_.from) continue;
        chunk.end_place = place_of(next_);
        chunk.bytes.clear();
        matrix_->load(chunk);
        return true;
      }
      return false;
    }

    void parse(const Chunk& chunk, Piece& piece) const override {
      matrix_->decode(chunk, piece);
      piece.rows = matrix_->size.is_sparse ? chunk.rows : piece.values.size() / cols_;
      format_.interpret(chunk.first, cols_, matrix_->size.origin, piece);
    }

    Place place(std::int64_t at) const override {
      return [name = name_, at] { return format_text("{} row {}", name, at + 1); };
    }

   private:
    std::int64_t place_of(std::int64_t row) const {
      return std::min(static_cast<std::int64_t>(static_cast<double>(bytes_) * row / matrix_->size.rows),
                      bytes_ - 1);
    }

    const MatrixFormat& format_;
    const Progress& progress_;
    std::string name_;
    std::int64_t bytes_, cols_ = 0, next_ = 0;
    Stretch stretch_;
    std::unique_ptr<MatrixFile> matrix_;
  };

  /// Labels may lie in one row as well as in one column.
  MatrixFile::Size size_of(const MatrixFile& matrix) const {
    MatrixFile::Size size = matrix.size;
    if (reading_.is_of_labels && !size.is_sparse && size.rows == 1 && first_.cols <= 1)
      std::swap(size.rows, size.cols);
    return size;
  }

  void interpret(std::int64_t first, std::int64_t cols, int origin, Piece& piece) const {
    if (columns_ && shape.schema.features < cols + (shape.has_ids ? 1 : 0))
      return split_columns(first, cols, piece);
    check_values(first, cols, piece);
    if (reading_.is_of_labels) return turn_into_labels(shape, cols, first, 1, piece);
    if (shape.has_ids) return turn_into_ratings(first + origin, origin, piece);
    piece.width = cols;
  }

  void check(double value, std::int64_t row, std::int64_t column, Piece& piece) const {
    if (const std::string fault = reading_.fault_of(value, row, piece); !fault.empty())
      throw Fault(row, format_text(", column {}: {}", column + 1, fault));
  }

  void check_values(std::int64_t first, std::int64_t cols, Piece& piece) const {
    const SafeRange safe = reading_.safe_range();
    if (reading_.takes_all && reading_.options.dtype == DType::float64) return;
    double odd = 0;
    // A form that the compiler vectorises.
    for (const double value : piece.values) odd = safe.holds(value) ? odd : 1;
    for (std::int64_t i = 0, row = 0; odd != 0 && i < piece.values.size(); ++i) {
      if (safe.holds(piece.values[i])) continue;
      if (!first_.is_sparse) row = i / cols;
      while (first_.is_sparse && piece.ends[row] <= i) ++row;
      check(piece.values[i], first + row, first_.is_sparse ? piece.columns[i] : i % cols, piece);
    }
  }

  void split_columns(std::int64_t first, std::int64_t cols, Piece& piece) const {
    const SafeRange safe = reading_.safe_range();
    std::int64_t kept = 0;
    for (std::int64_t row = 0; row < piece.rows; ++row) {
      for (std::int64_t column = 0; column < cols; ++column) {
        const double value = piece.values[row * cols + column];
        const Role role = columns_->uses[column].role;
        const bool is_name = role == Role::user || role == Role::item ||
                             (role == Role::label && shape.target == Target::classes);
        if (role != Role::none && !(is_name ? std::isfinite(value) : safe.holds(value)))
          check(value, first + row, column, piece);
        if (role == Role::feature) {
          piece.values[kept++] = value;
        } else if (role == Role::user || role == Role::item) {
          role == Role::user ? piece.users.add_number(value) : piece.items.add_number(value);
        } else if (is_name) {
          piece.labels.add_number(value);
          piece.end_labels(first + row);
        } else if (role == Role::label) {
          piece.targets.push_back(value);
        } else if (role == Role::weight) {
          if (value < 0) throw Fault(first + row, ": " + reading_.fault_of_weight(value, first + row, piece));
          piece.weights.push_back(value);
        }
      }
    }
    piece.values.set_size(kept);
    if (shape.has_ids && shape.target == Target::values && piece.targets.size() == 0)
      std::fill_n(piece.targets.extend(piece.rows), piece.rows, 1);
  }

  /// A row is a user, and a column an item.
  void turn_into_ratings(std::int64_t first_user, int first_item, Piece& piece) const {
    for (std::int64_t i = 0, row = 0; i < piece.values.size(); ++i) {
      while (piece.ends[row] <= i) ++row;
      piece.users.add_number(static_cast<double>(first_user + row));
      piece.items.add_number(static_cast<double>(piece.columns[i]) + first_item);
    }
    piece.rows = piece.values.size();
    if (shape.target == Target::values) std::swap(piece.targets, piece.values);
    piece.values.clear();
    piece.columns.clear();
    piece.ends.clear();
  }

  OpenMatrix open_;
  const Reading& reading_;
  std::string first_name_;
  MatrixFile::Size first_;
  std::optional<Columns> columns_;
};

}  // namespace

std::unique_ptr<Format> matrix_format(OpenMatrix open, Content content, Reading& reading) {
  return std::make_unique<MatrixFormat>(open, std::move(content), reading);
}

}  // namespace anymat::io
