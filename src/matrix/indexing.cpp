#include "anymat/indexing.h"

#include <utility>

#include "anymat/ops.h"
#include "matrix/checks.h"
#include "matrix/queue.h"
#include "runtime/fail.h"
#include "runtime/memory.h"

namespace anymat {
namespace {

/// The indices are in range for any count above this.
std::int64_t reach_of(const Matrix& indices) {
  return max(maximum(indices, -1 - indices)).to_vector<std::int64_t>()[0];
}

/// For indices on a GPU. Minibatches are slices of one shuffle, so its whole buffer is checked, once.
bool all_in_range(const Matrix& indices, std::int64_t count) {
  Buffer& buffer = *indices.buffer();
  if (!buffer.is_shared() && buffer.index_reach() < 0) {
    flush(indices.device());
    buffer.set_index_reach(reach_of(Matrix::wrap({buffer.data(), 1, buffer.bytes() / size_of(indices.dtype()),
                                                  0, 1, indices.dtype(), indices.device()})));
  }
  return (buffer.index_reach() >= 0 && buffer.index_reach() < count) || reach_of(indices) < count;
}

/// The indices as a column of int64 on x's device, and x turned so that they name its rows.
struct Lookup {
  Lookup(std::string_view call, const Matrix& x, const Matrix& given, Axis axis, bool checked)
      : turned(axis == Axis::cols), source(turned ? x.t() : x) {
    if (axis == Axis::all) fail<InvalidArgument>("{}: the axis must be rows or columns", call);
    if (is_float(given.dtype()) || given.dtype() == DType::boolean) {
      fail<WrongType>("{}: indices must be integers, not {}", call, given.describe());
    }
    if (given.rows() > 1 && given.cols() > 1) {
      fail<InvalidArgument>("{}: indices must be one row or column, not {}", call, given.describe());
    }
    indices = given.reshape(given.size(), 1);
    if (indices.dtype() != DType::int64) indices = indices.astype(DType::int64);
    if (checked && given.size() > 0 && (given.device().is_cpu() || !all_in_range(given, source.rows())))
      require_in_range(call);
    indices = indices.to(x.device());
  }

  void require_in_range(std::string_view call) const {
    const std::int64_t count = source.rows();

    const Matrix host = indices.to(Device::cpu());
    const std::int64_t* values = host.host_data<std::int64_t>();
    for (std::int64_t i = 0, size = host.rows(), step = host.row_stride(); i < size; ++i) {
      if (static_cast<std::uint64_t>(values[i * step]) + count < 2 * static_cast<std::uint64_t>(count))
        continue;
      fail<OutOfRange>("{}: index {} is out of range for {} {}", call, values[i * step], count,
                       turned ? "columns" : "rows");
    }
  }

  /// The source's view with its row chosen by the index, not by the call's own row.
  View indexed_view() const {
    View view = view_of(source);
    view.bits = std::exchange(view.row_stride, 0);
    return view;
  }

  Call call(Kind kind, const View& out, const View& in, bool along_rows) const {
    Call made{.action = {.kind = kind, .type = source.dtype()},
              .rows = indices.rows(),
              .cols = source.cols(),
              .depth = source.rows(),
              .views = {out, in, view_of(indices)}};
    if (!along_rows || made.cols == 1) made.transpose();
    return made;
  }

  bool turned;
  Matrix source, indices;
};

Matrix gather(std::string_view name, const Matrix& x, const Matrix& indices, Axis axis, const Matrix& out,
              bool checked) {
  const Lookup lookup(name, x, indices, axis, checked);
  const std::int64_t rows = lookup.turned ? x.rows() : indices.size(),
                     cols = lookup.turned ? indices.size() : x.cols();
  Matrix result = is_omitted(out) ? empty_like(x, rows, cols, x.dtype())
                                  : result_for(name, out, rows, cols, x.dtype(), x.device());
  if (result.size() == 0) return result;
  if (result.dtype() != x.dtype() || may_overlap(result, x) || may_overlap(result, lookup.indices)) {
    result.assign(gather(name, x, lookup.indices, axis, {}, false));
    return result;
  }
  const Matrix target = lookup.turned ? result.t() : result;
  Queue::of(x.device())
      .push(lookup.call(Kind::take, view_of(target), lookup.indexed_view(), runs_along_rows(target)),
            {&result, &x, &lookup.indices});
  return result;
}

}  // namespace

Matrix take(const Matrix& x, const Matrix& indices, Axis axis, const Matrix& out) {
  return gather("take", x, indices, axis, out, true);
}

Matrix take_or_nan(const Matrix& x, const Matrix& indices, Axis axis, const Matrix& out) {
  return gather("take", x, indices, axis, out, false);
}

void put(const Matrix& x, const Matrix& indices, Axis axis, const Operand& values) {
  require_writable("put", x);
  Lookup lookup("put", x, indices, axis, true);
  lookup.indices = clear_of(x, lookup.indices);
  const std::int64_t rows = lookup.turned ? x.rows() : indices.size(),
                     cols = lookup.turned ? indices.size() : x.cols();

  Matrix given = values.matrix() != nullptr ? values.matrix()->to(x.device())
                                            : Matrix::empty(1, 1, x.dtype(), x.device());
  if (values.matrix() == nullptr) given.assign(values);
  if ((given.rows() != 1 && given.rows() != rows) || (given.cols() != 1 && given.cols() != cols)) {
    fail<InvalidArgument>("put: the indices name {} x {} elements, but the values are {}", rows, cols,
                          given.describe());
  }
  if (rows * cols == 0) return;
  if (given.dtype() != x.dtype() || may_overlap(given, x)) given = given.astype(x.dtype());
  const View in = lookup.turned ? view_of(given).transposed() : view_of(given);
  Queue::of(x.device())
      .push(lookup.call(Kind::put, lookup.indexed_view(), in, runs_along_rows(lookup.source)),
            {&x, &given, &lookup.indices});
}

}  // namespace anymat
