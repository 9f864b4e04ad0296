#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace anymat::python {

namespace nb = nanobind;
using namespace nb::literals;

/// Without the hooks that isinstance() runs.
inline bool is_instance(nb::handle value, nb::handle type) {
  return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

/// repr(value), for messages.
inline std::string text_of(nb::handle value) { return nb::repr(value).c_str(); }

/// The name of the value's type, for messages.
inline std::string type_name_of(nb::handle value) { return nb::inst_name(value).c_str(); }

}  // namespace anymat::python
