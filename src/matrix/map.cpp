#include <algorithm>

#include "anymat/ops.h"
#include "matrix/checks.h"
#include "matrix/op_info.h"
#include "matrix/queue.h"
#include "runtime/fail.h"

namespace anymat {
namespace {

bool same_elements(const Matrix& a, const Matrix& b) {
  const View x = view_of(a), y = view_of(b);
  return x.address == y.address && x.row_stride == y.row_stride && x.col_stride == y.col_stride &&
         a.rows() == b.rows() && a.cols() == b.cols();
}

/// Turns the work so that columns run along memory, and joins the rows into one where no view has gaps.
void straighten(MapWork& work) {
  if (work.cols == 1 || (work.rows > 1 && work.out.row_stride < work.out.col_stride)) {
    std::swap(work.rows, work.cols);
    work.out = work.out.transposed();
    for (View& view : work.in) view = view.transposed();
  }
  const auto joins = [&](const View& view) { return view.row_stride == work.cols * view.col_stride; };
  if (joins(work.out) && std::ranges::all_of(work.in, joins)) {
    work.cols *= work.rows;
    work.rows = 1;
  }
}

}  // namespace

Matrix apply(Op op, std::initializer_list<Operand> operands, const Matrix& out) {
  const auto& [name, operand_count] = op_infos[static_cast<std::size_t>(op)];
  if (operands.size() != operand_count) {
    fail<InvalidArgument>("{}: takes {} operands, not {}", name, operand_count, operands.size());
  }
  std::array<const Matrix*, 3> read{};
  std::ranges::transform(operands, read.begin(), &Operand::matrix);

  // The shape and the layout come from `out`, or else from the largest operand.
  const Matrix* model = is_omitted(out) ? nullptr : &out;
  std::int64_t rows = model != nullptr ? out.rows() : 1, cols = model != nullptr ? out.cols() : 1;
  bool any_read = false, any_double = false;
  for (const Matrix* matrix : read) {
    if (matrix == nullptr) continue;
    if (model != nullptr) require_same_device(name, *model, *matrix);
    const auto broadcast = [&](std::int64_t& size, std::int64_t other) {
      if (size == 1 && is_omitted(out)) size = other;
      if (other != 1 && other != size) {
        fail<InvalidArgument>("{}: {} does not broadcast to {} x {}", name, matrix->describe(), rows, cols);
      }
    };
    broadcast(rows, matrix->rows());
    broadcast(cols, matrix->cols());
    if (model == nullptr || (model != &out && matrix->size() > model->size())) model = matrix;
    any_read = true;
    any_double = any_double || matrix->dtype() == DType::float64;
  }
  if (model == nullptr) fail<InvalidArgument>("{}: needs a matrix, as an operand or as out", name);
  const bool in_double = any_read ? any_double : out.dtype() == DType::float64;

  Matrix result = out;
  if (is_omitted(out)) {
    const DType dtype = in_double ? DType::float64 : DType::float32;
    result = model->row_stride() < model->col_stride() ? Matrix::empty(cols, rows, dtype, model->device()).t()
                                                       : Matrix::empty(rows, cols, dtype, model->device());
  }
  if (result.size() == 0) return result;

  MapWork work{.op = static_cast<int>(op),
               .in_double = in_double,
               .rows = rows,
               .cols = cols,
               .out = view_of(result),
               .in = {}};
  std::array<Matrix, 3> copies;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (read[i] != nullptr && may_overlap(*read[i], result) && !same_elements(*read[i], result)) {
      read[i] = &(copies[i] = read[i]->copy());
    }
    work.in[i].scalar = operands.begin()[i].scalar();
    if (read[i] != nullptr) work.in[i] = view_of(*read[i]);
  }
  straighten(work);
  Queue::of(result.device()).push(work, {&result, read[0], read[1], read[2]});
  return result;
}

}  // namespace anymat
