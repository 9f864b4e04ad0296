#pragma once

#include <optional>

#include "anymat/matrix.h"
#include "binding.h"

namespace anymat::python {

struct Scalar {
  Operand value;
  /// A NumPy scalar has a width of its own; Python's numbers have none.
  std::optional<DType> dtype{};
};

/// Of anything but a plain float.
std::optional<Scalar> to_other_scalar(nb::handle value);

/// A real number or a boolean, Python's or NumPy's; else nothing. An int beyond 64 bits becomes a float.
inline std::optional<Scalar> to_scalar(nb::handle value) {
  if (PyFloat_CheckExact(value.ptr())) return Scalar{PyFloat_AsDouble(value.ptr())};
  return to_other_scalar(value);
}

}  // namespace anymat::python
