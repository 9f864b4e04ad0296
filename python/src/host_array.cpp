#include "host_array.h"

#include <nanobind/ndarray.h>

#include <limits>
#include <string_view>

#include "dlpack_types.h"
#include "long_work.h"
#include "numpy_names.h"

namespace anymat::python {
namespace {

struct HeldBuffer {
  Py_buffer view{};

  HeldBuffer() = default;
  HeldBuffer(const HeldBuffer&) = delete;
  HeldBuffer& operator=(const HeldBuffer&) = delete;
  ~HeldBuffer() {
    if (Py_IsInitialized() == 0) return;
    // The last handle may die while the GIL is released. nanobind's guard is noexcept, so it cannot be
    // parked.
    parking_at_exit([this] {
      const PyGILState_STATE before = PyGILState_Ensure();
      PyBuffer_Release(&view);
      PyGILState_Release(before);
    });
  }
};

std::optional<DType> dtype_of_format(std::string_view format, Py_ssize_t bytes) {
  if (format == "f") return DType::float32;
  if (format == "d") return DType::float64;
  if (format == "?") return DType::boolean;
  if (format == "i" || format == "l" || format == "q") return bytes == 4 ? DType::int32 : DType::int64;
  return {};
}

void check_fits_int64(nb::handle array) {
  if (!array.attr("dtype").equal(numpy.dtype("uint64"))) return;
  const nb::int_ largest(call_python(array.attr("max"), "initial"_a = 0));
  if (largest > nb::int_(std::numeric_limits<std::int64_t>::max())) {
    throw InvalidArgument("the uint64 array has values beyond int64; pass dtype=float64");
  }
}

template <class... Access>
nb::object numpy_view(const Array& array, void* first) {
  std::size_t shape[2]{};
  std::int64_t strides[2]{};
  for (int axis = 0; axis < array.ndim; ++axis) {
    shape[axis] = array.length(axis);
    strides[axis] = array.stride(axis);
  }
  const nb::capsule owner(new Matrix(array.matrix),
                          [](void* kept) noexcept { delete static_cast<Matrix*>(kept); });
  return nb::ndarray<nb::numpy, Access...>(first, array.ndim, shape, owner, strides,
                                           to_dlpack(array.matrix.dtype()))
      .cast();
}

}  // namespace

std::optional<Array> view_of_host(nb::handle source) {
  auto held = std::make_shared<HeldBuffer>();
  const Py_buffer& view = held->view;
  if (PyObject_GetBuffer(source.ptr(), &held->view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return {};
  }
  const int ndim = checked_ndim(view.ndim);
  const std::optional<DType> dtype = dtype_of_format(view.format, view.itemsize);
  if (!dtype || reinterpret_cast<std::uintptr_t>(view.buf) % view.itemsize != 0) return {};
  std::int64_t shape[2] = {1, 1}, strides[2] = {1, 1};
  for (int axis = 0; axis < ndim; ++axis) {
    if (view.strides[axis] % view.itemsize != 0) return {};
    shape[2 - ndim + axis] = view.shape[axis];
    strides[2 - ndim + axis] = view.strides[axis] / view.itemsize;
  }
  return Array{Matrix::wrap({.address = view.buf,
                             .rows = shape[0],
                             .cols = shape[1],
                             .row_stride = ndim == 2 ? strides[0] : shape[1],
                             .col_stride = strides[1],
                             .dtype = *dtype,
                             .owner = held,
                             .read_only = view.readonly != 0}),
               ndim};
}

Array from_host(nb::handle source, std::optional<DType> dtype) {
  const nb::object array = call_python(numpy.asarray, source);
  if (auto view = view_of_host(array); view && (!dtype || view->matrix.dtype() == dtype))
    return *std::move(view);
  const DType widened = widen(array.attr("dtype"));
  if (!dtype) check_fits_int64(array);
  // NumPy checks that Python's numbers fit an integer type, but not that an array's elements do.
  const bool checks = dtype && !is_float(*dtype) && !is_instance(source, numpy.ndarray);
  const nb::handle type = to_python(dtype.value_or(widened));
  return view_of_host(checks ? call_python(numpy.module.attr("array"), source, type)
                             : call_python(array.attr("astype"), type))
      .value();
}

nb::object to_numpy(const Array& array) {
  Array host{{}, array.ndim};
  void* const first = guarded(array.matrix.device(), cost_of_transfer(array.matrix), [&] {
    host.matrix = array.matrix.to(Device::cpu());
    return host.matrix.share();
  });
  return host.matrix.is_writable() ? numpy_view<>(host, first) : numpy_view<nb::ro>(host, first);
}

}  // namespace anymat::python
