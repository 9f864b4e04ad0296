#include "dlpack.h"

#include <algorithm>
#include <iterator>
#include <memory>

#include "bindings.h"
#include "devices.h"
#include "dlpack_types.h"
#include "long_work.h"
#include "numpy_names.h"

namespace anymat::python {
namespace {

using Tensor = nb::dlpack::dltensor;

// The layouts and numbers below are DLPack's.
struct LegacyTensor {
  static constexpr const char *fresh = "dltensor", *used = "used_dltensor";

  Tensor tensor;
  void* context = nullptr;
  void (*deleter)(LegacyTensor*) = nullptr;
};

struct VersionedTensor {
  static constexpr const char *fresh = "dltensor_versioned", *used = "used_dltensor_versioned";
  static constexpr std::uint64_t read_only = 1, is_copied = 2;

  std::uint32_t major = 1, minor = 0;
  void* context = nullptr;
  void (*deleter)(VersionedTensor*) = nullptr;
  std::uint64_t flags = 0;
  Tensor tensor;
};

constexpr std::int64_t no_stream = -1, legacy_default_stream = 1;

nb::dlpack::device to_dlpack(Device device) {
  if (device.is_cpu()) return {nb::device::cpu::value, 0};
  return {nb::device::cuda::value, device.index()};
}

/// From DLPack's pair of type and number.
Device to_started_device(nb::handle pair) {
  switch (to_integer(pair[0])) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
      return Device::cpu();
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      return start_device(Device::cuda(static_cast<int>(to_integer(pair[1]))));
    default:
      throw nb::buffer_error(
          ("DLPack device " + text_of(pair) + " is neither the CPU nor a CUDA GPU").c_str());
  }
}

std::optional<DType> from_dlpack(nb::dlpack::dtype given) {
  for (int i = 0; i < std::ssize(numpy.dtypes); ++i) {
    if (python::to_dlpack(static_cast<DType>(i)) == given) return static_cast<DType>(i);
  }
  return {};
}

/// Takes the tensor out of the capsule, if the engine can use it.
template <class Managed>
std::optional<Array> consume(nb::handle capsule, Device device) {
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::fresh));
  if (managed == nullptr) throw nb::python_error();
  bool read_only = false;
  if constexpr (std::same_as<Managed, VersionedTensor>) {
    if (managed->major != 1) throw nb::buffer_error("the producer gave a DLPack version other than 1");
    read_only = (managed->flags & Managed::read_only) != 0;
  }
  const Tensor& tensor = managed->tensor;
  const int ndim = checked_ndim(tensor.ndim);
  const std::optional<DType> dtype = from_dlpack(tensor.dtype);
  const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  if (!dtype || first % size_of(*dtype) != 0) return {};

  const std::int64_t cols = ndim > 0 ? tensor.shape[ndim - 1] : 1;
  const bool strided = tensor.strides != nullptr;
  PyCapsule_SetName(capsule.ptr(), Managed::used);
  // By DLPack's rules a deleter takes the GIL itself if it needs it.
  const auto release = [](Managed* done) {
    if (done->deleter != nullptr) parking_at_exit([&] { done->deleter(done); });
  };
  return Array{Matrix::wrap({.address = reinterpret_cast<void*>(first),
                             .rows = ndim == 2 ? tensor.shape[0] : 1,
                             .cols = cols,
                             .row_stride = strided && ndim == 2 ? tensor.strides[0] : cols,
                             .col_stride = strided && ndim > 0 ? tensor.strides[ndim - 1] : 1,
                             .dtype = *dtype,
                             .device = device,
                             .owner = std::shared_ptr<Managed>(managed, release),
                             .read_only = read_only}),
               ndim};
}

nb::object request_capsule(nb::handle producer, Device device) {
  const nb::object produce = producer.attr("__dlpack__");
  const nb::object stream = device.is_cpu() ? nb::none() : nb::cast(legacy_default_stream);
  try {
    return call_python(produce, "stream"_a = stream, "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    // The standard's way to tell a producer that is older than version 1.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return call_python(produce, "stream"_a = stream);
}

template <class Managed>
nb::object make_capsule(const Array& array, void* first, Managed header) {
  struct Export {
    Managed managed;
    Matrix kept;
    std::int64_t shape[2]{}, strides[2]{};
  };
  auto made = std::make_unique<Export>(Export{header, array.matrix});
  for (int axis = 0; axis < array.ndim; ++axis) {
    made->shape[axis] = array.length(axis);
    made->strides[axis] = array.stride(axis);
  }
  made->managed.tensor = {.data = first,
                          .device = to_dlpack(array.matrix.device()),
                          .ndim = array.ndim,
                          .dtype = python::to_dlpack(array.matrix.dtype()),
                          .shape = made->shape,
                          .strides = made->strides};
  made->managed.context = made.get();
  made->managed.deleter = [](Managed* done) { delete static_cast<Export*>(done->context); };
  PyObject* const capsule = PyCapsule_New(&made->managed, Managed::fresh, [](PyObject* dying) {
    if (PyCapsule_IsValid(dying, Managed::fresh) == 0) return;
    auto* const unused = static_cast<Managed*>(PyCapsule_GetPointer(dying, Managed::fresh));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = made.release();
  return nb::steal(capsule);
}

/// The consumer's stream, or null if it needs no waiting.
void* to_stream(nb::handle stream, Device device) {
  const std::int64_t number = stream.is_none() ? no_stream : to_integer(stream);
  if (number == no_stream) return nullptr;
  if (device.is_cpu()) throw InvalidArgument("__dlpack__: on the CPU, stream must be None");
  if (number < legacy_default_stream) {
    throw InvalidArgument("__dlpack__: " + text_of(stream) + " names no stream; the default one is 1");
  }
  // DLPack's 2, the per-thread default stream, is also CUDA's handle for it.
  return number == legacy_default_stream ? nullptr : reinterpret_cast<void*>(number);
}

Anything export_dlpack(const Array& self, const Anything& stream, const Anything& max_version,
                       const Anything& dl_device, const Flag& copy) {
  const Device device = dl_device.is_none() ? self.matrix.device() : to_started_device(dl_device);
  const bool moves = device != self.matrix.device();
  const bool copies = copy.is_none() ? moves : static_cast<bool>(nb::bool_(copy));
  if (moves && !copies) throw nb::buffer_error("copy=False, but the matrix is on another device");
  const bool versioned = !max_version.is_none() && to_integer(max_version[0]) >= 1;
  const bool read_only = !copies && !self.matrix.is_writable();
  if (read_only && !versioned) {
    throw nb::buffer_error("a read-only matrix needs a consumer of DLPack 1.0 or later; pass it a copy");
  }
  void* const consumer = to_stream(stream, device);

  Array shared = self;
  void* const first = guarded(device, moves ? waits_for_gpu : self.matrix.size(), [&] {
    if (copies) shared.matrix = moves ? self.matrix.to(device) : self.matrix.copy();
    return shared.matrix.share(consumer);
  });
  const std::uint64_t flags =
      (read_only ? VersionedTensor::read_only : 0) | (copies ? VersionedTensor::is_copied : 0);
  return nb::borrow<Anything>(versioned
                                  ? make_capsule(shared, first, VersionedTensor{.flags = flags, .tensor = {}})
                                  : make_capsule(shared, first, LegacyTensor{}));
}

}  // namespace

Device dlpack_device(nb::handle producer) { return to_started_device(producer.attr("__dlpack_device__")()); }

std::optional<Array> view_of_dlpack(nb::handle producer) {
  const Device device = dlpack_device(producer);
  const nb::object capsule = request_capsule(producer, device);
  return PyCapsule_IsValid(capsule.ptr(), VersionedTensor::fresh) != 0
             ? consume<VersionedTensor>(capsule, device)
             : consume<LegacyTensor>(capsule, device);
}

void bind_dlpack(MatrixClass& matrix) {
  matrix.def(
      "__dlpack__", export_dlpack, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
      "dl_device"_a = nb::none(), "copy"_a = nb::none(),
      "A DLPack capsule of this memory, which is shared from then on. `stream` is made to wait for it.");
  matrix.def("__dlpack_device__", [](const Array& self) {
    const nb::dlpack::device device = to_dlpack(self.matrix.device());
    return nb::typed<nb::tuple, int, int>(nb::make_tuple(device.device_type, device.device_id));
  });
}

}  // namespace anymat::python
