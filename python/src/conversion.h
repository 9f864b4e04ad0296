#pragma once

#include <optional>

#include "arguments.h"

namespace anymat::python {

struct Conversion {
  std::optional<DType> dtype{};
  /// Default: a Matrix and data on a GPU stay where they are; other data goes to the default device.
  std::optional<Device> device{};
  /// True: always; false: never, or throw; default: if needed.
  std::optional<bool> copy{};
};

/// anymat.asarray.
Array to_array(nb::handle source, const Conversion& wanted = {});

/// An argument of a computation: a Matrix as it is, and anything else brought to `device`.
inline Array to_argument(nb::handle value, std::optional<Device> device = {}) {
  const Array* array = array_in(value);
  return array != nullptr ? *array : to_array(value, {.device = device});
}

/// The device of a Matrix; nothing for another object.
inline std::optional<Device> device_in(nb::handle value) {
  const Array* array = array_in(value);
  return array != nullptr ? std::optional(array->matrix.device()) : std::nullopt;
}

/// The data where it lies, without a copy if that is possible: for what is only read, and only now.
/// What must be converted anyway, such as a list, becomes `dtype`.
Array borrow_array(nb::handle source, std::optional<DType> dtype = {});

/// A NumPy array of its own, which leaves the matrix unshared.
nb::object copy_to_numpy(const Array& array);

}  // namespace anymat::python
