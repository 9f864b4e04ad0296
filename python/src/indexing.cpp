#include "indexing.h"

#include <vector>

#include "anymat/indexing.h"
#include "anymat/ops.h"
#include "bindings.h"
#include "conversion.h"
#include "index_key.h"
#include "long_work.h"
#include "scalar.h"

namespace anymat::python {
namespace {

using In = const ArrayLike&;

bool is_mask(const Array& array) { return array.matrix.dtype() == DType::boolean; }

Matrix as_row(const Matrix& x) { return x.reshape(1, x.size()); }

/// Integers as they are, and for a mask the row-major places where it is true.
Array to_places(const Array& array) {
  if (!is_mask(array)) return array;
  const std::vector<bool> mask = array.matrix.to_vector<bool>();
  std::vector<std::int64_t> places;
  for (std::int64_t place = 0; place < std::ssize(mask); ++place) {
    if (mask[place]) places.push_back(place);
  }
  return {Matrix::from(places, 1, std::ssize(places)), 1};
}

/// The row-major places of x[rows, cols].
Array pair_places(const Matrix& x, const Array& rows, const Array& cols) {
  const auto checked = [](const Array& indices, int axis, std::int64_t length) {
    std::vector<std::int64_t> values = indices.matrix.to_vector<std::int64_t>();
    for (std::int64_t& value : values) value = checked_index(value, axis, length);
    return Matrix::from(values, indices.matrix.rows(), indices.matrix.cols());
  };
  return {multiply_add(checked(rows, 0, x.rows()), x.cols(), checked(cols, 1, x.cols())),
          std::max(rows.ndim, cols.ndim)};
}

/// A selection with index arrays, as the engine's take and put see it.
struct Gather {
  explicit Gather(const Selection& selection) : x(selection.view.matrix) {
    const auto& [first, second] = selection.arrays;
    const Array& only = first ? *first : *second;
    const bool is_pair = first && second;
    is_flat = is_pair || selection.view.ndim == 1 || (is_mask(only) && only.ndim == 2);
    const Array places = is_pair ? pair_places(x, to_places(*first), to_places(*second)) : to_places(only);
    indices = as_row(places.matrix);
    if (is_flat) {
      shape = shape_of(places);
    } else {
      axis = first ? Axis::rows : Axis::cols;
      shape = {first ? indices.size() : x.rows(), first ? x.cols() : indices.size(),
               checked_ndim(places.ndim + 1)};
    }
  }

  Matrix x, indices;
  Axis axis = Axis::cols;
  /// The indices count all elements in row-major order.
  bool is_flat;
  /// Of what is selected.
  Shape shape;
};

std::int64_t cost_of(const Selection& selection) {
  const Matrix& x = selection.view.matrix;
  std::int64_t cost = x.size();
  for (const std::optional<Array>& array : selection.arrays) {
    if (array) cost = std::max(cost, cost_of_transfer(array->matrix));
  }
  return cost;
}

Array gather(const Selection& selection) {
  return guarded(selection.view.matrix.device(), cost_of(selection), [&] {
    const Gather plan(selection);
    const Matrix taken = take(plan.is_flat ? as_row(plan.x) : plan.x, plan.indices, plan.axis);
    return Array{taken.reshape(plan.shape.rows, plan.shape.cols), plan.shape.ndim};
  });
}

void scatter(const Selection& selection, const Operand& values) {
  guarded(selection.view.matrix.device(), cost_of(selection), [&] {
    const Matrix& x = selection.view.matrix;
    const std::optional<Array>& first = selection.arrays[0];
    if (values.matrix() == nullptr && is_float(x.dtype()) && first && !selection.arrays[1] &&
        is_mask(*first) && first->ndim == selection.view.ndim) {
      // The common x[x < 0] = 0 is fused, and waits for nothing.
      where(first->matrix.to(x.device()), values, x, x);
      return;
    }
    const Gather plan(selection);
    Matrix matrix;
    if (values.matrix() != nullptr) matrix = values.matrix()->to(x.device());
    if (values.matrix() != nullptr && plan.is_flat && plan.shape.ndim == 2) {
      const Matrix broadcast = Matrix::empty(plan.shape.rows, plan.shape.cols, x.dtype(), x.device());
      broadcast.assign(matrix);
      matrix = as_row(broadcast);
    }
    const Matrix target = plan.is_flat ? as_row(x) : x;
    put(target, plan.indices, plan.axis, values.matrix() != nullptr ? matrix : values);
    if (target.buffer() != x.buffer()) x.assign(target.reshape(x.rows(), x.cols()));
  });
}

/// Calls `use` with the value as a scalar, or as a matrix on any device. It is to be stored as `dtype`.
template <class Use>
void with_operand(nb::handle value, DType dtype, Use use) {
  if (const Array* array = array_in(value)) return use(array->matrix);
  if (const std::optional<Scalar> scalar = to_scalar(value)) return use(scalar->value);
  use(borrow_array(value, is_float(dtype) ? std::nullopt : std::optional(dtype)).matrix);
}

bool is_same_view(const Matrix& a, const Matrix& b) {
  return a.buffer() == b.buffer() && a.address() == b.address() && a.rows() == b.rows() &&
         a.cols() == b.cols() && a.row_stride() == b.row_stride() && a.col_stride() == b.col_stride();
}

Array get_item(const Array& self, const Anything& key) {
  Selection selection = select(self, key);
  if (selection.has_arrays()) return gather(selection);
  // As NumPy's scalar does, an element keeps its value when the matrix changes.
  if (selection.is_element)
    return {guarded(self.matrix.device(), 1, [&] { return selection.view.matrix.copy(); }), 0};
  return std::move(selection.view);
}

void write(const Selection& selection, nb::handle value) {
  if (!selection.has_arrays()) return assign(selection.view, value);
  with_operand(value, selection.view.matrix.dtype(),
               [&](const Operand& values) { scatter(selection, values); });
}

/// What take and put name. With no axis the places are row-major, and `x` is flat already.
Selection along_axis(const char* function, const Array& x, nb::handle indices, nb::handle axis) {
  const int along = axis.is_none() ? 0 : to_axis(function, axis, x.ndim);
  return select(x, along == 0 ? nb::make_tuple(indices) : nb::make_tuple(nb::ellipsis(), indices));
}

MatrixObject take_from(In a, In indices, const AxisLike& axis, const MatrixObject& out) {
  const Out target("take", out);
  const Array x = to_argument(a, target.device());
  const Selection selection = along_axis("take", axis.is_none() ? flattened(x) : x, indices, axis);
  const Array taken =
      selection.has_arrays() ? gather(selection) : to_array(to_python(selection.view), {.copy = true});
  return target.deliver(taken);
}

void put_into(const Array& x, In indices, In values, const AxisLike& axis) {
  const Array target = axis.is_none() ? flattened(x) : x;
  write(along_axis("put", target, indices, axis), values);
  if (target.matrix.buffer() == x.matrix.buffer()) return;
  guarded(x.matrix.device(), x.matrix.size(),
          [&] { x.matrix.assign(target.matrix.reshape(x.matrix.rows(), x.matrix.cols())); });
}

}  // namespace

void assign(const Array& target, nb::handle value) {
  const Matrix& x = target.matrix;
  with_operand(value, x.dtype(), [&](const Operand& source) {
    const Matrix* const from = source.matrix();
    // Python ends x[key] += y by assigning the view to itself.
    if (from != nullptr && is_same_view(x, *from) && x.is_writable()) return;
    const bool moves = from != nullptr && from->device() != x.device();
    guarded(x.device(), moves ? waits_for_gpu : x.size(), [&] { x.assign(source); });
  });
}

void bind_indexing(nb::module_& module, MatrixClass& matrix) {
  matrix.def("__getitem__", get_item, nb::arg().none());
  matrix.def(
      "__setitem__",
      [](const Array& self, const Anything& key, In value) { write(select(self, key), value); },
      nb::arg().none(), nb::arg());
  matrix.def(
      "fill", [](const Array& self, In value) { assign(self, value); }, "value"_a,
      "Sets every element to `value`.");

  const char* const take_doc =
      "The rows or columns that `indices` name; with no axis, elements in row-major order.";
  module.def("take", take_from, "a"_a, "indices"_a, "axis"_a = nb::none(), "out"_a = nb::none(), take_doc);
  matrix.def("take", take_from, "indices"_a, "axis"_a = nb::none(), "out"_a = nb::none(), take_doc);
  module.def(
      "put", put_into, "a"_a, "indices"_a, "values"_a, nb::kw_only(), "axis"_a = nb::none(),
      "Overwrites what take would read with `values`, which is broadcast. Of equal indices the last wins.");
}

}  // namespace anymat::python
