#include "cudamat/failure.h"

#include <new>

#include "anymat/error.h"
#include "gil.h"

namespace anymat::python::cudamat {
namespace {

nb::handle exception_factory;

void raise_code(const char* function, Code code, const std::string& detail) {
  // The engine's function may have the same name.
  const std::string prefix = std::string(function) + ": ";
  const std::string text = detail.starts_with(prefix) ? detail : prefix + detail;
  const nb::object exception =
      call_python(exception_factory, static_cast<int>(code), "detail"_a = nb::str(text.c_str()));
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

/// Making a Python exception may itself throw one.
void translate(const char* function) {
  try {
    throw;
  } catch (const Failure& failure) {
    raise_code(function, failure.code, failure.detail);
  } catch (const Cancelled&) {
    // Python has noted the same Ctrl-C, and would raise a second time if it were left pending.
    if (PyErr_CheckSignals() == 0) PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const InvalidArgument& error) {
    raise_code(function, Code::generic, error.what());
  } catch (const OutOfMemory& error) {
    raise_code(function, Code::generic, error.what());
  } catch (const Error& error) {
    raise_code(function, Code::cuda, error.what());
  }
}

}  // namespace

void fail_on_shape(const char* what, Shape found, Shape needed) {
  throw Failure{Code::shape, what + (" is " + found.text()) + ", but must be " + needed.text()};
}

void raise_in_python(const char* function) noexcept {
  try {
    translate(function);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_Format(PyExc_RuntimeError, "%s: %s", function, error.what());
  }
}

void set_exception_factory(nb::handle factory) { exception_factory = factory.inc_ref(); }

}  // namespace anymat::python::cudamat
