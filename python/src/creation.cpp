#include "creation.h"

#include <vector>

#include "bindings.h"
#include "conversion.h"
#include "devices.h"
#include "indexing.h"
#include "long_work.h"
#include "numpy_names.h"
#include "scalar.h"

namespace anymat::python {
namespace {

using In = const ArrayLike&;

Array allocate_like(nb::handle model, nb::handle dtype, nb::handle device) {
  const Array x = borrow_array(model);
  const bool stays = device.is_none() && (array_in(model) != nullptr || !x.matrix.device().is_cpu());
  return allocate(shape_of(x), to_dtype(dtype).value_or(x.matrix.dtype()),
                  stays ? x.matrix.device() : to_device(device));
}

/// With None, the elements stay undefined.
Array filled(Array array, nb::handle value) {
  if (!value.is_none()) assign(array, value);
  return array;
}

DType dtype_of_value(nb::handle value) {
  const std::optional<Scalar> scalar = to_scalar(value);
  return scalar ? scalar->dtype.value_or(scalar->value.kind()) : borrow_array(value).matrix.dtype();
}

/// Defines `name` and `name`_like.
void bind_constant(nb::module_& module, const std::string& name, std::optional<int> value,
                   const std::string& what) {
  const auto fill = [value](Array array) {
    return filled(std::move(array), value ? nb::int_(*value) : nb::object(nb::none()));
  };
  module.def(
      name.c_str(),
      [fill](const ShapeLike& shape, const DTypeLike& dtype, const DeviceName& device) {
        return fill(allocate(to_shape(shape), to_dtype(dtype).value_or(DType::float64), to_device(device)));
      },
      "shape"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      ("A matrix of " + what + ", float64 by default.").c_str());
  module.def((name + "_like").c_str(),
             [fill](In a, const DTypeLike& dtype, const DeviceName& device) {
               return fill(allocate_like(a, dtype, device));
             },
             "a"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
             ("A matrix of " + what + ", with the shape, type and device of `a`.").c_str());
}

/// The parts, all on the device of the first Matrix among them.
std::vector<Array> to_parts(nb::handle arrays, std::optional<Device> device) {
  const nb::list given(arrays);
  if (given.empty()) throw InvalidArgument("concatenate: needs one matrix at least");
  for (const nb::handle part : given) {
    if (!device) device = device_in(part);
  }
  std::vector<Array> parts;
  parts.reserve(given.size());
  for (const nb::handle part : given) device = parts.emplace_back(to_argument(part, device)).matrix.device();
  return parts;
}

MatrixObject concatenate(const nb::typed<nb::iterable, ArrayLike>& arrays, const AxisLike& axis,
                         const MatrixObject& out) {
  const Out target("concatenate", out);
  std::vector<Array> parts = to_parts(arrays, target.device());
  if (axis.is_none()) {
    for (Array& part : parts) part = flattened(part);
  }
  const Array& first = parts.front();
  const int along = axis.is_none() ? 0 : to_axis("concatenate", axis, first.ndim);
  const bool stacks = along + 1 < first.ndim;
  // Seen so, every part adds rows.
  const auto upright = [stacks](const Matrix& x) { return stacks ? x : x.t(); };
  const std::int64_t width = upright(first.matrix).cols();
  std::int64_t length = 0;
  DType dtype = first.matrix.dtype();
  for (const Array& part : parts) {
    if (part.ndim != first.ndim || upright(part.matrix).cols() != width) {
      throw InvalidArgument("concatenate: shapes " + first.shape_text() + " and " + part.shape_text() +
                            " may differ only in axis " + std::to_string(along));
    }
    length += part.length(along);
    dtype = promote(dtype, part.matrix.dtype());
  }

  // A new matrix even with `out`, which may overlap the parts.
  const Array joined =
      allocate({stacks ? length : width, stacks ? width : length, first.ndim}, dtype, first.matrix.device());
  guarded(joined.matrix.device(), joined.matrix.size(), [&] {
    std::int64_t begin = 0;
    for (const Array& part : parts) {
      const std::int64_t end = begin + part.length(along);
      (stacks ? joined.matrix.slice_rows(begin, end) : joined.matrix.slice_cols(begin, end))
          .assign(part.matrix);
      begin = end;
    }
  });
  return target.deliver(joined);
}

}  // namespace

Array allocate(Shape shape, DType dtype, Device device) {
  return {guarded(device, 0, [&] { return Matrix::empty(shape.rows, shape.cols, dtype, device); }),
          shape.ndim};
}

void bind_creation(nb::module_& module) {
  bind_constant(module, "empty", {}, "undefined elements");
  bind_constant(module, "zeros", 0, "zeros");
  bind_constant(module, "ones", 1, "ones");
  module.def(
      "full",
      [](const ShapeLike& shape, In value, const DTypeLike& dtype, const DeviceName& device) {
        const DType type = dtype.is_none() ? dtype_of_value(value) : *to_dtype(dtype);
        return filled(allocate(to_shape(shape), type, to_device(device)), value);
      },
      "shape"_a, "fill_value"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      "A matrix filled with `fill_value`, and by default of its type.");
  module.def(
      "full_like",
      [](In a, In value, const DTypeLike& dtype, const DeviceName& device) {
        return filled(allocate_like(a, dtype, device), value);
      },
      "a"_a, "fill_value"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      "A matrix filled with `fill_value`, with the shape, type and device of `a`.");
  module.def("concatenate", concatenate, "arrays"_a, "axis"_a.none() = 0, "out"_a = nb::none(),
             "The matrices joined along `axis`; with None, their elements in one vector.");
}

}  // namespace anymat::python
