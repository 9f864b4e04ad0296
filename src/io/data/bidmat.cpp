// BIDMat's files: little-endian int32 of the type and the sizes, then the elements by columns. A column is a
// sample, so they are read as the rows of the transpose.

#include <cstring>

#include "io/data/known_formats.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

constexpr std::int64_t header_bytes = 16;

struct StoredType {
  int bytes;
  Decoder decoder;
};

/// By the tens of a file's type.
constexpr StoredType stored_types[] = {{1, decode<std::uint8_t>},
                                       {4, decode<std::int32_t>},
                                       {8, decode<std::int64_t>},
                                       {4, decode<float>},
                                       {8, decode<double>}};

std::int32_t integer_at(const char* bytes, std::int64_t place) {
  static_assert(std::endian::native == std::endian::little);
  std::int32_t number = 0;
  std::memcpy(&number, bytes + 4 * place, 4);
  return number;
}

/// The hundreds are 1 for a dense matrix, 2 for a sparse one, 3 for one without rows, or 3 more than the
/// dimensions.
bool is_known(std::int32_t type) {
  const int kind = type / 100;
  return kind >= 1 && kind <= 11 && type / 10 % 10 <= 4 && type % 10 == (kind == 2 || kind == 3 ? 1 : 0);
}

/// Offsets, rows and values follow one another, so each has a reader of its own.
class SparseFile final : public MatrixFile {
 public:
  SparseFile(Content content, const char* header)
      : offsets_(std::move(content)),
        type_(stored_types[integer_at(header, 0) / 10 % 10]),
        index_bytes_(integer_at(header, 0) / 100 == 2 ? 4 : 0),
        entries_(integer_at(header, 3)) {
    size = {.rows = integer_at(header, 2), .cols = integer_at(header, 1), .is_sparse = true};
    if (size.rows < 0 || size.cols < 0 || entries_ < 0) refuse("its header has a negative size");
    first_index_ = header_bytes + 4 * (size.rows + 1);
    first_value_ = first_index_ + index_bytes_ * entries_;
    offsets_.check_size_quickly(first_value_ + type_.bytes * entries_);
  }

  std::int64_t rows_from(std::int64_t row, const Reading& /*reading*/,
                         const Progress& /*progress*/) override {
    if (row == 0 || row == first_ahead_ + std::ssize(ahead_) - 1) read_offsets(row);
    const auto first = ahead_.begin() + (row - first_ahead_);
    return std::lower_bound(first + 1, ahead_.end() - 1, *first + chunk_numbers) - first;
  }

  void load(Chunk& chunk) override {
    if (!values_) {
      indices_.emplace(offsets_.path());
      values_.emplace(offsets_.path());
    }
    const std::int32_t* const offsets = &ahead_[chunk.first - first_ahead_];
    const std::int64_t first = offsets[0], count = offsets[chunk.rows] - first;
    chunk.bytes.append(reinterpret_cast<const char*>(offsets), 4 * (chunk.rows + 1));
    if (index_bytes_ > 0)
      indices_->read(chunk.bytes, first_index_ + first * index_bytes_, count * index_bytes_);
    values_->read(chunk.bytes, first_value_ + first * type_.bytes, count * type_.bytes);
    if (chunk.first + chunk.rows == size.rows) values_->check_size(first_value_ + type_.bytes * entries_);
  }

  void decode(const Chunk& chunk, Piece& piece) const override {
    const char *const offsets = chunk.bytes.data(), *const indices = offsets + 4 * (chunk.rows + 1);
    const std::int64_t first = integer_at(offsets, 0), count = integer_at(offsets, chunk.rows) - first;
    std::int32_t* const columns = piece.columns.room(count + 1);
    double* const values = piece.values.room(count + 1);
    type_.decoder(indices + count * index_bytes_, type_.bytes, count, values);
    std::int64_t kept = 0;
    for (std::int64_t row = 0; row < chunk.rows; ++row) {
      const std::int64_t begin = integer_at(offsets, row) - first;
      std::int64_t length = integer_at(offsets, row + 1) - first - begin, previous = -1;
      bool rises = true;
      for (std::int64_t i = 0; i < length; ++i) {
        const std::int64_t column = index_bytes_ > 0 ? integer_at(indices, begin + i) : i;
        if (column < 0 || column >= size.cols)
          throw Fault(
              chunk.first + row,
              format_text(": it has the index {}, but there are {} features; copy or save the file again",
                          column, size.cols));
        rises &= column > previous;
        previous = columns[kept + i] = static_cast<std::int32_t>(column);
        values[kept + i] = values[begin + i];
      }
      if (!rises) length = tidy_row(columns + kept, values + kept, length);
      piece.ends.push_back(kept += length);
    }
    piece.columns.extend(kept);
    piece.values.extend(kept);
  }

 private:
  void read_offsets(std::int64_t row) {
    const std::int64_t count = std::min(chunk_numbers, size.rows - row), known = row > 0 ? 1 : 0;
    Array<char> bytes;
    offsets_.read(bytes, header_bytes + 4 * (row + known), 4 * (count + 1 - known));
    ahead_.erase(ahead_.begin(), ahead_.end() - known);
    ahead_.resize(count + 1);
    std::memcpy(&ahead_[known], bytes.data(), bytes.size());
    first_ahead_ = row;
    if (!std::ranges::is_sorted(ahead_) || (row == 0 && ahead_[0] != 0) || ahead_.back() > entries_ ||
        (row + count == size.rows && ahead_.back() != entries_))
      refuse("its offsets do not rise from 0 to the number of nonzeros");
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail<BadData>("{} is damaged: {}; copy or save it again", offsets_.name(), cause);
  }

  Content offsets_;
  std::optional<Content> indices_, values_;
  StoredType type_;
  std::int64_t index_bytes_, entries_, first_index_ = 0, first_value_ = 0;
  /// The offsets from row `first_ahead_` on.
  std::vector<std::int32_t> ahead_;
  std::int64_t first_ahead_ = 0;
};

}  // namespace

bool looks_like_bidmat(std::string_view start) {
  return start.size() >= 12 && is_known(integer_at(&start.front(), 0));
}

std::unique_ptr<MatrixFile> open_bidmat(Content content) {
  if (!looks_like_bidmat(content.read_some(0, 12)))
    fail<BadData>("{} is not a BIDMat file; give files of one format, or check --format", content.name());
  Array<char> header;
  content.read(header, 0, 4);
  const int type = integer_at(header.data(), 0), kind = type / 100, dimensions = kind > 3 ? kind - 3 : 2;
  content.read(header, 4, 4 * (dimensions + 1));
  if (kind == 2 || kind == 3) return std::make_unique<SparseFile>(std::move(content), header.data());
  const StoredType& stored = stored_types[type / 10 % 10];
  DenseLayout layout{{}, header.size(), stored.bytes, stored.decoder};
  for (int axis = dimensions; axis > 0; --axis) layout.shape.push_back(integer_at(header.data(), axis));
  return open_dense(std::move(content), layout);
}

}  // namespace anymat::io
