// Arrays of binary numbers: what .npy, IDX and BIDMat's dense files share, and the first of them.

#include <fmt/ranges.h>

#include "io/data/known_formats.h"
#include "io/npy.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

class DenseFile final : public MatrixFile {
 public:
  DenseFile(Content content, const DenseLayout& layout) : content_(std::move(content)), layout_(layout) {
    const std::vector<std::int64_t>& shape = layout.shape;
    double elements = 1;
    for (const std::int64_t length : shape) elements *= length > 0 ? static_cast<double>(length) : 1;
    if (shape.empty() || elements > 0x1p56 || *std::ranges::min_element(shape) < 0 ||
        std::count(shape.begin() + 1, shape.end(), 0) > 0) {
      fail<BadData>(
          "{} claims the shape ({}), which is not that of samples and their features; save it again",
          content_.name(), fmt::join(shape, ", "));
    }
    if (layout.is_column_major && shape.size() > 2)
      fail<BadData>("{} has {} dimensions in Fortran order; save numpy.ascontiguousarray() of it",
                    content_.name(), shape.size());
    size = {.rows = shape[0], .cols = 1};
    for (std::size_t axis = 1; axis < shape.size(); ++axis) size.cols *= shape[axis];
    end_ = layout.first_byte + size.rows * size.cols * layout.element_bytes;
    content_.check_size_quickly(end_);
  }

  std::int64_t rows_from(std::int64_t row, const Reading& /*reading*/,
                         const Progress& /*progress*/) override {
    // By columns, each read should take enough to be worth a system call.
    const std::int64_t numbers = layout_.is_column_major
                                     ? std::clamp(1024 * size.cols, chunk_numbers, 16 * chunk_numbers)
                                     : chunk_numbers;
    return std::clamp<std::int64_t>(numbers / size.cols, 1, size.rows - row);
  }

  void load(Chunk& chunk) override {
    const std::int64_t bytes = layout_.element_bytes, first = layout_.first_byte;
    if (!layout_.is_column_major) {
      content_.read(chunk.bytes, first + chunk.first * size.cols * bytes, chunk.rows * size.cols * bytes);
    } else {
      if (content_.is_compressed() && whole_.size() == 0) content_.read(whole_, first, end_ - first);
      for (std::int64_t column = 0; column < size.cols; ++column) {
        const std::int64_t offset = (column * size.rows + chunk.first) * bytes;
        content_.is_compressed() ? chunk.bytes.append(whole_.data() + offset, chunk.rows * bytes)
                                 : content_.read(chunk.bytes, first + offset, chunk.rows * bytes);
      }
    }
    if (chunk.first + chunk.rows == size.rows) content_.check_size(end_);
  }

  void decode(const Chunk& chunk, Piece& piece) const override {
    const std::int64_t bytes = layout_.element_bytes, cols = size.cols;
    double* const values = piece.values.extend(chunk.rows * cols);
    if (!layout_.is_column_major)
      return layout_.decoder(chunk.bytes.data(), bytes, chunk.rows * cols, values);
    for (std::int64_t row = 0; row < chunk.rows; ++row)
      layout_.decoder(chunk.bytes.data() + row * bytes, chunk.rows * bytes, cols, values + row * cols);
  }

 private:
  Content content_;
  DenseLayout layout_;
  std::int64_t end_ = 0;
  /// Of a compressed file that is stored by columns.
  Array<char> whole_;
};

}  // namespace

std::unique_ptr<MatrixFile> open_dense(Content content, const DenseLayout& layout) {
  return std::make_unique<DenseFile>(std::move(content), layout);
}

std::unique_ptr<MatrixFile> open_npy_rows(Content content) {
  const NpyArray array = read_npy_header(
      content.name(), [&](auto offset, auto count) { return content.read_some(offset, count); });
  if (array.type.starts_with('c'))
    fail<BadData>("{} holds complex numbers; save their real and imaginary parts as columns", content.name());
  return open_dense(std::move(content), {array.shape, array.first_byte, array.element_bytes, array.decoder,
                                         array.is_column_major});
}

}  // namespace anymat::io
