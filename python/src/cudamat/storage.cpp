// A matrix's device memory, its host copy, and the transfers between them.

#include "cudamat/parts.h"
#include "host_array.h"
#include "long_work.h"
#include "numpy_names.h"

namespace anymat::python::cudamat {
namespace {

/// The host copy is whatever numpy_array is now: programs attach buffers of their own.
Matrix host_columns(const Object& object) {
  if (object.numpy_array == nullptr) {
    throw Failure{Code::generic,
                  "the matrix has no host copy; set numpy_array, or call copy_to_host() first"};
  }
  const std::optional<Array> host = view_of_host(object.numpy_array);
  if (!host) throw Failure{Code::generic, "numpy_array must be a float32 array; see reformat()"};
  Matrix columns = host->matrix.t();
  check_shape("numpy_array", shape_of(columns), object.shape);
  return columns;
}

nb::object empty(const Call& call) { return new_owner(call.shape(0), current_device()); }

nb::object declare(const Call& call) {
  call.matrix(0).hold_nothing(call.shape(1));
  return nb::none();
}

nb::object copy_to_device(const Call& call) {
  Object& self = call.matrix(0);
  const Matrix host = host_columns(self);
  if (!self.on_device && !self.is_view) {
    self.hold(Matrix::empty(host.rows(), host.cols(), DType::float32, current_device()));
  }
  const Matrix device = self.stored();
  guarded(device.device(), cost_of_transfer(device), [&] { device.assign(host); });
  return nb::none();
}

nb::object copy_to_host(const Call& call) {
  Object& self = call.matrix(0);
  const Matrix device = self.stored();
  if (self.numpy_array == nullptr) {
    replace(self.numpy_array, numpy.module.attr("empty")(nb::make_tuple(self.shape.rows, self.shape.cols),
                                                         to_python(DType::float32), "F"));
  }
  const Matrix host = host_columns(self);
  guarded(device.device(), cost_of_transfer(device), [&] { host.assign(device); });
  return nb::none();
}

nb::object asarray(const Call& call) {
  copy_to_host(call);
  return call[0].attr("numpy_array");
}

nb::object copy(const Call& call) {
  const Object& self = call.matrix(0);
  const Matrix from = self.stored();
  nb::object result = new_owner(guarded(from.device(), from.size(), [&] { return from.copy(); }));
  if (call.flag(1) && self.numpy_array != nullptr) {
    result.attr("numpy_array") = nb::handle(self.numpy_array).attr("copy")("F");
  }
  return result;
}

nb::object free_device_memory(const Call& call) {
  Object& self = call.matrix(0);
  if (!self.is_view) self.hold_nothing(self.shape);
  return nb::none();
}

nb::object share(const Call& call) {
  const Object& self = call.matrix(0);
  const Matrix columns = self.stored();
  if (!(call.flag(1) ? columns.t() : columns).is_contiguous()) {
    throw Failure{Code::view, "a slice of T has gaps, so no address describes it; copy() it first"};
  }
  const void* address = guarded(columns.device(), 0, [&] { return columns.share(); });
  return nb::int_(reinterpret_cast<std::uintptr_t>(address));
}

}  // namespace

void bind_storage(const Binder& bind) {
  bind.function<empty>("empty", "shape", "A new matrix whose elements are undefined.");
  bind.method<declare>("_declare", "shape", "Gives the matrix a shape, but no device memory.");
  bind.method<copy_to_device>("copy_to_device", "", "Uploads numpy_array.");
  bind.method<copy_to_host>("copy_to_host", "", "Refills numpy_array in place; makes it if there is none.");
  bind.method<asarray>("asarray", "", "Downloads the matrix and returns numpy_array.");
  bind.method<copy>("copy", "include_host=False", "A new matrix with the same elements.");
  bind.method<free_device_memory>("free_device_memory", "",
                                  "Gives up the device memory; views keep it. No effect on a view.");
  bind.method<share>("_share", "transposed", "The device address. Work on that memory is no longer fused.");
}

}  // namespace anymat::python::cudamat
