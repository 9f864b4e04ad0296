#include "scalar.h"

#include <iterator>

#include "numpy_names.h"

namespace anymat::python {
namespace {

Operand real_operand(nb::handle value) {
  const double real = PyFloat_AsDouble(value.ptr());
  if (real == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return real;
}

Operand integer_operand(nb::handle value) {
  int overflow = 0;
  const long long integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (integer == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return overflow != 0 ? real_operand(value) : integer;
}

Scalar numpy_scalar(nb::handle value, DType dtype) {
  if (dtype == DType::boolean) return {PyObject_IsTrue(value.ptr()) == 1, dtype};
  return {is_float(dtype) ? real_operand(value) : integer_operand(value), dtype};
}

}  // namespace

std::optional<Scalar> to_other_scalar(nb::handle value) {
  if (PyBool_Check(value.ptr())) return Scalar{value.is(nb::handle(Py_True))};
  if (PyLong_Check(value.ptr())) return Scalar{integer_operand(value)};
  for (int i = 0; i < std::ssize(numpy.scalar_types); ++i) {
    if (value.type().is(numpy.scalar_types[i])) return numpy_scalar(value, static_cast<DType>(i));
  }
  if (PyFloat_Check(value.ptr())) return Scalar{real_operand(value)};
  if (is_instance(value, numpy.generic)) {
    return numpy_scalar(value, widen(value.attr("dtype")));
  }
  return {};
}

}  // namespace anymat::python
