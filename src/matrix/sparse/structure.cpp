#include "matrix/sparse/structure.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "matrix/checks.h"
#include "matrix/sparse/backend.h"
#include "runtime/fail.h"
#include "runtime/sizes.h"

namespace anymat::sparse {

Structure::Structure(std::int64_t cols, Matrix offsets, Matrix columns, Matrix host_offsets)
    : cols_(cols),
      offsets_(std::move(offsets)),
      columns_(std::move(columns)),
      host_offsets_(std::move(host_offsets)) {}

const Matrix& Structure::host_offsets() const {
  const std::scoped_lock lock(mutex_);
  if (is_omitted(host_offsets_)) host_offsets_ = offsets_.to(Device::cpu());
  return host_offsets_;
}

const Structure::Transpose& Structure::transpose() const {
  const std::scoped_lock lock(mutex_);
  if (!transpose_.structure) {
    const Groups groups{.offsets = Matrix::empty(1, cols_ + 1, DType::int64, device()),
                        .rows = Matrix::empty(1, nnz(), DType::int32, device()),
                        .order = Matrix::empty(1, nnz(), place_type(nnz()), device())};
    backend_of(device()).group(columns_, offsets_, groups);
    transpose_ = {std::make_shared<Structure>(rows(), groups.offsets, groups.rows), groups.order};
  }
  return transpose_;
}

const Structure::ByLength& Structure::by_length() const {
  const std::int64_t* const offsets = host_offsets().host_data<std::int64_t>();
  const std::scoped_lock lock(mutex_);
  if (!is_omitted(by_length_.rows)) return by_length_;
  // A counting sort, after which only the few longest rows are left to compare.
  constexpr std::int64_t longest_counted = 1024;
  const auto length = [&](int row) { return offsets[row + 1] - offsets[row]; };
  const auto group = [&](int row) { return std::max<std::int64_t>(longest_counted - length(row), 0); };
  std::vector<int> starts(longest_counted + 2);
  const auto count = static_cast<int>(rows());
  for (int row = 0; row < count; ++row) ++starts[group(row) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Matrix host = Matrix::empty(1, count, DType::int32);
  int* const order = host.host_data<int>();
  for (int row = 0; row < count; ++row) order[starts[group(row)]++] = row;
  std::ranges::sort(order, order + starts[0], std::greater(), length);
  return by_length_ = {host, host.to(device())};
}

std::int64_t Structure::rows_longer_than(std::int64_t length) const {
  const std::int64_t* const offsets = host_offsets().host_data<std::int64_t>();
  const int* const order = by_length().host.host_data<int>();
  return std::partition_point(order, order + rows(),
                              [&](int row) { return offsets[row + 1] - offsets[row] > length; }) -
         order;
}

const Pieces& Structure::pieces() const {
  const std::scoped_lock lock(mutex_);
  if (pieces_.offsets != nullptr) return pieces_;
  const Backend& backend = backend_of(device());
  const int chunk_bits = backend.chunk_bits(nnz());
  const std::int64_t chunks = divide_up(nnz(), std::int64_t{1} << chunk_bits);
  const auto per_chunk = [&] { return Matrix::empty(1, chunks, DType::int32, device()); };
  const Matrix keys = per_chunk();
  chunk_rows_ = per_chunk();
  Pieces pieces{.offsets = address_of<std::int64_t>(offsets_),
                .columns = address_of<int>(columns_),
                .chunk_rows = address_of<int>(chunk_rows_),
                .schedule = nullptr,
                .scheduled = nullptr,
                .chunks = static_cast<int>(chunks),
                .chunk_bits = chunk_bits};
  backend.mark_chunks(pieces, rows(), cols_, chunk_rows_, keys);
  // Tails that read the same rows of the dense operand then follow one another, and find them in a cache.
  if (rereads()) {
    schedule_ = per_chunk();
    schedule_offsets_ = Matrix::empty(1, column_ranges + 2, DType::int64, device());
    backend.group(keys, {}, {.offsets = schedule_offsets_, .rows = schedule_, .order = {}});
    pieces.schedule = address_of<int>(schedule_);
    pieces.scheduled = address_of<std::int64_t>(schedule_offsets_) + column_ranges;
  }
  pieces_ = pieces;
  return pieces_;
}

Matrix as_row(std::string_view call, std::string_view name, const Matrix& given, std::int64_t size) {
  if (given.rows() > 1 && given.cols() > 1)
    fail<InvalidArgument>("{}: the {} must be one row or column, not {}", call, name, given.describe());
  if (size >= 0 && given.size() != size)
    fail<InvalidArgument>("{}: needs {} {}, but got {}", call, size, name, given.size());
  return given.reshape(1, given.size());
}

Matrix as_index_row(std::string_view call, std::string_view name, const Matrix& given, std::int64_t size) {
  if (given.size() > 0 && (is_float(given.dtype()) || given.dtype() == DType::boolean))
    fail<WrongType>("{}: the {} must be integers, not {}", call, name, given.describe());
  return as_row(call, name, given, size);
}

Matrix packed(const Matrix& x, DType dtype) {
  if (x.is_contiguous() && x.dtype() == dtype) return x;
  Matrix copy = Matrix::empty(x.rows(), x.cols(), dtype, x.device());
  copy.assign(x);
  return copy;
}

void require_shape(std::string_view call, std::int64_t rows, std::int64_t cols) {
  if (rows < 0 || cols < 0 || rows > longest_side || cols > longest_side) {
    fail<InvalidArgument>("{}: a sparse matrix cannot be {} x {}; each side runs from 0 to {}", call, rows,
                          cols, longest_side);
  }
}

}  // namespace anymat::sparse
