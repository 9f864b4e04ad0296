#include <utility>

#include "anymat/ops.h"
#include "anymat/sparse.h"
#include "matrix/checks.h"
#include "matrix/sparse/backend.h"
#include "matrix/sparse/structure.h"
#include "runtime/fail.h"

namespace anymat {
namespace {

using sparse::Structure;

Matrix gathered(const Matrix& from, const Matrix& places) {
  Matrix out = Matrix::empty(1, places.cols(), from.dtype(), from.device());
  sparse::backend_of(from.device()).gather(from, places, out);
  return out;
}

void require_floats(std::string_view call, DType dtype) {
  if (!is_float(dtype))
    fail<WrongType>("{}: a sparse matrix holds float32 or float64, not {}", call, name_of(dtype));
}

SparseMatrix scaled(std::string_view call, const SparseMatrix& x, const Matrix& factors, std::int64_t count,
                    const Matrix& places) {
  require_same_device(call, x.values(), factors);
  const Matrix each =
      gathered(sparse::packed(sparse::as_row(call, "factors", factors, count), x.dtype()), places);
  return x.with_values(multiply(x.values(), each, each));
}

}  // namespace

SparseMatrix::SparseMatrix()
    : SparseMatrix(std::make_shared<Structure>(0, Matrix::full(1, 1, 0, DType::int64),
                                               Matrix::empty(1, 0, DType::int32)),
                   Matrix::empty(1, 0, DType::float32)) {}

SparseMatrix::SparseMatrix(std::shared_ptr<const Structure> structure, Matrix values)
    : structure_(std::move(structure)), values_(std::move(values)) {}

SparseMatrix SparseMatrix::from_csr_unchecked(std::int64_t cols, const Matrix& offsets, const Matrix& columns,
                                              const Matrix& values) {
  constexpr std::string_view call = "from_csr_unchecked";
  sparse::require_shape(call, offsets.size() - 1, cols);
  require_same_device(call, offsets, columns);
  const auto row = [&](std::string_view name, const Matrix& given, DType dtype) {
    return sparse::packed(sparse::as_index_row(call, name, given), dtype);
  };
  const auto structure = std::make_shared<Structure>(cols, row("offsets", offsets, DType::int64),
                                                     row("columns", columns, DType::int32));
  return SparseMatrix(structure, {}).with_values(values);
}

std::int64_t SparseMatrix::rows() const { return structure_->rows(); }
std::int64_t SparseMatrix::cols() const { return structure_->cols(); }
const Matrix& SparseMatrix::offsets() const { return structure_->offsets(); }
const Matrix& SparseMatrix::columns() const { return structure_->columns(); }

std::string SparseMatrix::describe() const {
  return format_text("{} x {} {} with {} nonzeros on {}", rows(), cols(), name_of(dtype()), nnz(),
                     device().name());
}

Matrix SparseMatrix::row_indices() const {
  Matrix out = Matrix::empty(1, nnz(), DType::int32, device());
  sparse::backend_of(device()).find_rows(offsets(), out);
  return out;
}

SparseMatrix SparseMatrix::slice_rows(std::int64_t begin, std::int64_t end) const {
  if (begin < 0 || begin > end || end > rows())
    fail<OutOfRange>("slice: {}:{} is no range within 0:{}", begin, end, rows());
  if (end - begin == rows()) return *this;
  const Matrix& host = structure_->host_offsets();
  const std::int64_t first = host.host_data<std::int64_t>()[begin],
                     last = host.host_data<std::int64_t>()[end];
  const Matrix own = host.slice_cols(begin, end + 1) - first;
  return {std::make_shared<Structure>(cols(),
                                      device().is_cpu() ? own : offsets().slice_cols(begin, end + 1) - first,
                                      columns().slice_cols(first, last), own),
          values_.slice_cols(first, last)};
}

SparseMatrix SparseMatrix::take_rows(const Matrix& indices) const {
  const Matrix chosen =
      sparse::packed(sparse::as_index_row("take_rows", "indices", indices).to(Device::cpu()), DType::int64);
  const std::int64_t count = chosen.size();
  sparse::require_shape("take_rows", count, cols());
  // One matrix, so that one copy takes both to a GPU.
  const Matrix host = Matrix::empty(1, 2 * count + 1, DType::int64);
  const std::int64_t *const index = chosen.host_data<std::int64_t>(), *const old =
                                                                          structure_->host_offsets()
                                                                              .host_data<std::int64_t>();
  std::int64_t *const starts = host.host_data<std::int64_t>(), *const ends = starts + count;
  ends[0] = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    if (index[i] < -rows() || index[i] >= rows())
      fail<OutOfRange>("take_rows: index {} is out of range for {} rows", index[i], rows());
    const std::int64_t row = index[i] < 0 ? index[i] + rows() : index[i];
    starts[i] = old[row];
    ends[i + 1] = ends[i] + old[row + 1] - old[row];
  }
  const Matrix both = host.to(device()), new_offsets = both.slice_cols(count, both.cols());
  const auto copied = [&](const Matrix& from) {
    Matrix out = Matrix::empty(1, ends[count], from.dtype(), device());
    sparse::backend_of(device()).copy_rows(from, both.slice_cols(0, count), new_offsets, out);
    return out;
  };
  return {std::make_shared<Structure>(cols(), new_offsets, copied(columns()),
                                      host.slice_cols(count, host.cols())),
          copied(values_)};
}

SparseMatrix SparseMatrix::with_values(const Matrix& values) const {
  require_floats("with_values", values.dtype());
  require_same_device("with_values", columns(), values);
  return {structure_,
          sparse::packed(sparse::as_row("with_values", "values", values, structure_->nnz()), values.dtype())};
}

SparseMatrix SparseMatrix::t() const {
  const Structure::Transpose& transpose = structure_->transpose();
  return {transpose.structure, gathered(values_, transpose.order)};
}

SparseMatrix SparseMatrix::scale_rows(const Matrix& factors) const {
  return scaled("scale_rows", *this, factors, rows(), row_indices());
}

SparseMatrix SparseMatrix::scale_cols(const Matrix& factors) const {
  return scaled("scale_cols", *this, factors, cols(), columns());
}

SparseMatrix SparseMatrix::astype(DType dtype) const {
  require_floats("astype", dtype);
  return {structure_, values_.astype(dtype)};
}

SparseMatrix SparseMatrix::to(Device device) const {
  if (device == this->device()) return *this;
  const Matrix& host = structure_->host_offsets();
  return {std::make_shared<Structure>(cols(), host.to(device), columns().to(device), host),
          values_.to(device)};
}

Matrix SparseMatrix::to_dense() const {
  Matrix dense = Matrix::full(rows(), cols(), 0, dtype(), device());
  if (nnz() > 0) sparse::backend_of(device()).expand(*structure_, values_, dense);
  return dense;
}

}  // namespace anymat
