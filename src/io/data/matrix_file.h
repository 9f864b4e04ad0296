#pragma once

// Formats that store a matrix of numbers whose size a header tells.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/data/format.h"
#include "io/decoders.h"

namespace anymat::io {

/// One file, of which only the header has been read at first. Samples are its rows.
class MatrixFile {
 public:
  struct Size {
    std::int64_t rows = 0, cols = 0;
    bool is_sparse = false;
    /// The number by which users know the first row and column.
    int origin = 0;
    bool is_loaded_whole = false;
  };

  virtual ~MatrixFile() = default;

  /// How many rows the chunk at `row` has. It is called for each chunk in turn.
  virtual std::int64_t rows_from(std::int64_t row, const Reading& reading, const Progress& progress) = 0;
  /// Appends what decode() needs of the chunk that rows_from() has just measured.
  virtual void load(Chunk& chunk) = 0;
  /// Gives the piece its values and, if sparse, its tidy columns and its ends. On any thread.
  virtual void decode(const Chunk& chunk, Piece& piece) const = 0;

  Size size;
};

/// A chunk has about this many numbers.
constexpr std::int64_t chunk_numbers = 1 << 15;

struct DenseLayout {
  /// The first counts the samples, and the others are flattened.
  std::vector<std::int64_t> shape;
  std::int64_t first_byte, element_bytes;
  Decoder decoder;
  bool is_column_major = false;
};

std::unique_ptr<MatrixFile> open_dense(Content content, const DenseLayout& layout);

using OpenMatrix = std::unique_ptr<MatrixFile> (*)(Content content);
std::unique_ptr<Format> matrix_format(OpenMatrix open, Content content, Reading& reading);

/// For a file of labels with this many columns: several are targets, or tell which classes a sample has.
void shape_labels(Reading& reading, const std::string& name, std::int64_t cols, bool is_sparse, Shape& shape);
/// Makes the piece's values its labels. A row's place is `at` plus `step` times its number.
void turn_into_labels(const Shape& shape, std::int64_t cols, std::int64_t at, int step, Piece& piece);

}  // namespace anymat::io
