#include <algorithm>
#include <bit>
#include <cmath>

#include "anymat/ops.h"
#include "matrix/checks.h"
#include "matrix/map.h"
#include "matrix/queue.h"
#include "runtime/fail.h"

namespace anymat {
namespace {

using Operands = std::span<const Operand>;

/// Boolean, integer, float.
int rank_of(DType dtype) { return dtype == DType::boolean ? 0 : is_float(dtype) ? 2 : 1; }

bool fits_int32(const Operand& x) {
  return x.kind() != DType::int64 || x.integer() == static_cast<std::int32_t>(x.integer());
}

/// What the operation computes in.
DType type_for(Op op, Operands operands, const Matrix& out) {
  const OpInfo& info = info_of(op);
  if (std::ssize(operands) != info.operands) {
    fail<InvalidArgument>("{}: takes {} operands, not {}", info.name, info.operands, operands.size());
  }
  if (op == Op::where) operands = operands.subspan(1);
  DType type = DType::boolean, scalars = DType::boolean;
  bool any_matrix = false;
  for (const Operand& x : operands) {
    any_matrix = any_matrix || x.matrix() != nullptr;
    x.matrix() != nullptr ? type = promote(type, x.matrix()->dtype()) : scalars = promote(scalars, x.kind());
  }
  if (!any_matrix && !is_omitted(out)) type = out.dtype();
  if (rank_of(scalars) > rank_of(type)) type = scalars;
  if (is_float(type)) return type;

  if (info.result == OpResult::real) return DType::float64;
  if (type == DType::boolean && (op == Op::negative || op == Op::subtract)) {
    fail<WrongType>("{}: booleans have no sign; use logical_not or logical_xor, or convert them", info.name);
  }
  if (op == Op::power && operands[1].matrix() == nullptr && operands[1].integer() < 0) {
    fail<InvalidArgument>("power: integers have no negative powers; convert them to floats");
  }
  if (type == DType::int32 && !std::ranges::all_of(operands, fits_int32)) {
    if (info.result == OpResult::test) return DType::int64;
    fail<InvalidArgument>("{}: a scalar does not fit int32; convert the matrix to int64", info.name);
  }
  return type;
}

DType result_type(Op op, DType type) { return info_of(op).result == OpResult::test ? DType::boolean : type; }

View scalar_view(const Operand& x, DType type) {
  return {nullptr, 0, 0, is_float(type) ? std::bit_cast<std::int64_t>(x.real()) : x.integer(), type};
}

[[noreturn]] void fail_to_broadcast(Op op, const Matrix& a, const Matrix& b) {
  fail<InvalidArgument>("{}: the shapes of {} and {} do not fit each other", info_of(op).name, a.describe(),
                        b.describe());
}

bool same_elements(const Matrix& a, const Matrix& b) {
  const View x = view_of(a), y = view_of(b);
  return x.address == y.address && x.row_stride == y.row_stride && x.col_stride == y.col_stride &&
         x.dtype == y.dtype && a.rows() == b.rows() && a.cols() == b.cols();
}

void record(const Matrix& out, Op op, Operands operands, DType type);

/// Records the call with one operand replaced.
void record_with(const Matrix& out, Op op, Operands operands, DType type, std::size_t index,
                 const Operand& other) {
  std::array<Operand, 3> changed{0, 0, 0};
  std::ranges::copy(operands, changed.begin());
  changed[index] = other;
  record(out, op, std::span(changed).first(operands.size()), type);
}

void record(const Matrix& out, Op op, Operands operands, DType type) {
  if (op == Op::where) {
    // Converted to `type`, a small condition could become 0.
    const Matrix* condition = operands[0].matrix();
    if (condition == nullptr && operands[0].kind() != DType::boolean)
      return record_with(out, op, operands, type, 0, operands[0].real() != 0);
    if (condition != nullptr && condition->dtype() != type && condition->dtype() != DType::boolean) {
      return record_with(out, op, operands, type, 0, not_equal(*condition, 0));
    }
  } else if (op == Op::power && is_float(type) && operands[1].matrix() == nullptr) {
    const double exponent = operands[1].real();
    const Op cheaper = exponent == 2     ? Op::square
                       : exponent == 0.5 ? Op::sqrt
                       : exponent == -1  ? Op::reciprocal
                       : exponent == 1   ? Op::positive
                                         : op;
    if (cheaper != op) return record(out, cheaper, operands.first(1), type);
  }

  Call call{.action = {.kind = Kind::map, .type = type, .op = op},
            .rows = out.rows(),
            .cols = out.cols(),
            .views = {view_of(out)}};
  Touched touched{&out};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Matrix* x = touched[i + 1] = operands[i].matrix();
    call.views[i + 1] = x == nullptr ? scalar_view(operands[i], type) : view_of(*x);
    if (x == nullptr || x == &out) continue;
    if (x->device() != out.device()) require_same_device(info_of(op).name, *x, out);
    if ((x->rows() != out.rows() && x->rows() != 1) || (x->cols() != out.cols() && x->cols() != 1))
      fail_to_broadcast(op, *x, out);
    if (may_overlap(*x, out) && !same_elements(*x, out))
      return record_with(out, op, operands, type, i, x->copy());
  }
  if (out.size() == 0) return;
  if (!runs_along_rows(out)) call.transpose();
  Queue::of(out.device()).push(call, touched);
}

/// A float is rounded toward 0 first.
void require_in_range(const Operand& scalar, DType integers) {
  const double whole = std::trunc(scalar.real()), limit = integers == DType::int32 ? 0x1p31 : 0x1p63;
  if (whole >= -limit && whole < limit) return;
  // The largest integers round up to the limit.
  if (scalar.kind() == integers) return;
  fail<InvalidArgument>("assign: the scalar {} does not fit {}", scalar.real(), name_of(integers));
}

}  // namespace

void convert_into(const Matrix& out, const Operand& source) {
  require_writable("assign", out);
  if (source.matrix() == nullptr && rank_of(out.dtype()) == 1) require_in_range(source, out.dtype());
  record(out, Op::positive, {&source, 1}, type_for(Op::positive, {&source, 1}, out));
}

void apply_into(const Matrix& out, Op op, Operands operands) {
  const DType type = type_for(op, operands, out);
  if (rank_of(result_type(op, type)) > rank_of(out.dtype())) {
    fail<WrongType>("{}: a {} result cannot go into {}; convert it with astype", info_of(op).name,
                    name_of(type), out.describe());
  }
  if (!out.is_writable()) require_writable(info_of(op).name, out);
  record(out, op, operands, type);
}

Matrix apply(Op op, Operands operands, const Matrix& out) {
  if (!is_omitted(out)) {
    apply_into(out, op, operands);
    return out;
  }
  const DType type = type_for(op, operands, out);
  // The result lies in memory as the largest operand does.
  const Matrix* model = nullptr;
  std::int64_t rows = 1, cols = 1;
  for (const Operand& operand : operands) {
    const Matrix* x = operand.matrix();
    if (x == nullptr) continue;
    if (rows == 1) rows = x->rows();
    if (cols == 1) cols = x->cols();
    if ((x->rows() != 1 && x->rows() != rows) || (x->cols() != 1 && x->cols() != cols))
      fail_to_broadcast(op, *model, *x);
    if (model == nullptr || x->size() > model->size()) model = x;
  }
  if (model == nullptr)
    fail<InvalidArgument>("{}: needs a matrix, as an operand or as out", info_of(op).name);
  Matrix result = empty_like(*model, rows, cols, result_type(op, type));
  record(result, op, operands, type);
  return result;
}

}  // namespace anymat
