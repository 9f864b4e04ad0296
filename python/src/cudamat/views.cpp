// Slices, shapes, and copies of parts.

#include "anymat/indexing.h"
#include "cudamat/parts.h"
#include "host_array.h"
#include "long_work.h"

namespace anymat::python::cudamat {
namespace {

struct Span {
  std::int64_t begin, end;
};

/// A method's first two arguments.
Span checked_span(const Call& call, std::int64_t length) {
  const Span span{call.integer(1), call.integer(2)};
  if (span.begin < 0 || span.begin >= span.end || span.end > length) {
    throw Failure{Code::shape, std::to_string(span.begin) + ":" + std::to_string(span.end) +
                                   " is empty or not within 0:" + std::to_string(length) +
                                   "; the matrix is " + call.matrix(0).shape.text()};
  }
  return span;
}

Matrix row_span(const Call& call) {
  const Matrix columns = call.matrix(0).unflagged();
  const Span span = checked_span(call, columns.cols());
  return columns.slice_cols(span.begin, span.end);
}

/// Of a single column, the span counts elements.
Matrix column_span(const Call& call) {
  if (call.matrix(0).shape.cols == 1) return row_span(call);
  const Matrix columns = call.matrix(0).unflagged();
  const Span span = checked_span(call, columns.rows());
  return columns.slice_rows(span.begin, span.end);
}

void copy_into(const Matrix& to, const Matrix& from) {
  guarded(to.device(), to.size(), [&] { to.assign(from); });
}

nb::object copy_to_target(const Call& call, int place, const Matrix& from) {
  nb::object target = call.target_or_new(place, shape_of(from), from.device());
  const Matrix to = as_object(target)->stored();
  call.check_shape(place, shape_of(to), shape_of(from));
  copy_into(to, from);
  return target;
}

nb::object slice(const Call& call) {
  Object& self = call.matrix(0);
  nb::object view = new_slice(self, column_span(call));
  if (call.flag(3) && self.numpy_array != nullptr) {
    const nb::slice span(call.integer(1), call.integer(2));
    const nb::ellipsis all;
    const nb::tuple key = self.shape.cols == 1 ? nb::make_tuple(span, all) : nb::make_tuple(all, span);
    view.attr("numpy_array") = nb::handle(self.numpy_array)[key];
  }
  return view;
}

nb::object get_col_slice(const Call& call) {
  const Matrix part = column_span(call);
  return call.has(3) ? copy_to_target(call, 3, part) : new_slice(call.matrix(0), part);
}

nb::object get_row_slice(const Call& call) { return copy_to_target(call, 3, row_span(call)); }

template <Matrix (*part)(const Call&)>
nb::object set_slice(const Call& call) {
  const Matrix to = part(call), from = call.matrix(3).stored();
  call.check_shape(3, shape_of(from), shape_of(to));
  copy_into(to, from);
  return call.matrix(0).python();
}

nb::object transpose(const Call& call) { return copy_to_target(call, 1, call.matrix(0).stored().t()); }

nb::object reshape(const Call& call) {
  Object& self = call.matrix(0);
  const Shape shape = call.shape(1);
  if (shape == self.shape) return self.python();
  const std::int64_t size = self.shape.size();
  // By division, as the product of the sides asked for may overflow.
  if (shape.cols == 0 ? size != 0 : size % shape.cols != 0 || size / shape.cols != shape.rows) {
    throw Failure{Code::shape, self.shape.text() + " cannot become " + shape.text()};
  }
  if (!self.columns.is_contiguous()) {
    throw Failure{Code::view, "the elements of T are not in column-major order; copy() it first"};
  }
  if (self.numpy_array != nullptr) {
    replace(self.numpy_array, nb::handle(self.numpy_array)
                                  .attr("reshape")(nb::make_tuple(shape.rows, shape.cols), "order"_a = "F"));
  }
  if (self.on_device) {
    self.hold(self.columns.reshape(shape.cols, shape.rows));
  } else {
    self.hold_nothing(shape);
  }
  return self.python();
}

/// Floats are truncated. An array of integers can also name the columns beyond 2^24.
Matrix indices_of(const Call& call) {
  const Object* matrix = as_object(call[1]);
  Matrix indices = matrix != nullptr ? matrix->stored() : from_host(call[1]).matrix;
  if (indices.rows() != 1 && indices.cols() != 1) {
    const Shape shape = shape_of(matrix != nullptr ? indices : indices.t());
    call.check_shape(1, shape, {1, shape.size()});
  }
  if (!is_float(indices.dtype())) return indices;
  return guarded(indices.device(), indices.size(), [&] { return indices.astype(DType::int64); });
}

nb::object select_columns(const Call& call) {
  const Matrix from = call.matrix(0).unflagged(), indices = indices_of(call), to = call.matrix(2).unflagged();
  call.check_shape(2, shape_of(to), {from.cols(), indices.size()});
  guarded(to.device(), to.size(), [&] { take_or_nan(from, indices, Axis::rows, to); });
  return call.matrix(2).python();
}

nb::object set_selected_columns(const Call& call) {
  const Matrix to = call.matrix(0).unflagged(), indices = indices_of(call), from = call.matrix(2).unflagged();
  call.check_shape(2, shape_of(from), {to.cols(), indices.size()});
  guarded(to.device(), cost_of_transfer(from), [&] { put(to, indices, Axis::rows, from); });
  return call.matrix(0).python();
}

}  // namespace

void bind_views(const Binder& bind) {
  bind.method<slice>("slice", "first_col, last_col, include_host=False",
                     "A view of a half-open range of columns, or of a vector's elements.");
  bind.method<get_col_slice>("get_col_slice", "first_col, last_col, target=None",
                             "The view that slice() gives, or a copy of it in target.");
  bind.method<set_slice<column_span>>("set_col_slice", "first_col, last_col, mat",
                                      "Overwrites a half-open range of columns.");
  bind.method<get_row_slice>("get_row_slice", "start, end, target=None",
                             "A copy of a half-open range of rows.");
  bind.method<set_slice<row_span>>("set_row_slice", "start, end, mat",
                                   "Overwrites a half-open range of rows.");
  bind.method<transpose>("transpose", "target=None", "A transposed copy.");
  bind.method<reshape>("reshape", "shape", "Changes this object's shape, and keeps column-major order.");
  bind.method<select_columns>("select_columns", "indices, target",
                              "Copies the named columns to target. An index out of range gives NaN.");
  bind.method<set_selected_columns>("set_selected_columns", "indices, source",
                                    "Overwrites the named columns with those of source.");
}

}  // namespace anymat::python::cudamat
