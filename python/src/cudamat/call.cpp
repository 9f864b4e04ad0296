#include "cudamat/call.h"

#include <algorithm>
#include <sstream>

#include "gil.h"
#include "scalar.h"

namespace anymat::python::cudamat {
namespace {

template <class... Values>
[[noreturn]] void raise_formatted(PyObject* exception, const char* format, Values... values) {
  PyErr_Format(exception, format, values...);
  throw nb::python_error();
}

std::int64_t to_integer(nb::handle value) {
  const long long integer = PyLong_AsLongLong(value.ptr());
  if (integer == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return integer;
}

}  // namespace

Call::Call(const Signature& signature, PyObject* self, PyObject* const* arguments, Py_ssize_t count,
           PyObject* keywords)
    : signature_(signature) {
  const char* function = signature.definition.ml_name;
  const int first = self != nullptr ? 1 : 0;
  if (first + count > signature.count) {
    raise_formatted(PyExc_TypeError, "%s() takes at most %d arguments, not %zd", function,
                    signature.count - first, count);
  }
  values_[0] = self;
  for (Py_ssize_t i = 0; i < count; ++i) values_[first + i] = arguments[i];
  for (Py_ssize_t i = 0, end = keywords != nullptr ? Py_SIZE(keywords) : 0; i < end; ++i) {
    PyObject* keyword = PyTuple_GetItem(keywords, i);
    PyObject*& value = values_[place_of(keyword)];
    if (value != nullptr) raise_formatted(PyExc_TypeError, "%s() got %R twice", function, keyword);
    value = arguments[count + i];
  }
  for (auto place = first + count; place < signature.required; ++place) {
    if (values_[place] == nullptr) {
      raise_formatted(PyExc_TypeError, "%s() needs the argument %R", function, signature.names[place]);
    }
  }
}

int Call::place_of(PyObject* keyword) const {
  for (int place = 0; place < signature_.count; ++place) {
    if (signature_.names[place] == keyword) return place;
  }
  // A keyword that was made at run time is not interned.
  for (int place = 0; place < signature_.count; ++place) {
    if (PyUnicode_Compare(signature_.names[place], keyword) == 0) return place;
  }
  raise_formatted(PyExc_TypeError, "%s() has no argument %R", signature_.definition.ml_name, keyword);
}

Object& Call::matrix(int place) const {
  Object* object = as_object(values_[place]);
  if (object == nullptr) refuse(place, PyExc_TypeError, "a CUDAMatrix");
  return *object;
}

Matrix Call::like_first(int place) const {
  const Object &first = matrix(0), &other = matrix(place);
  if (other.flagged != first.flagged) {
    throw Failure{Code::mixed_transposedness,
                  "only one operand is flagged by set_trans(True); use T instead"};
  }
  check_shape(place, other.shape, first.shape);
  return other.stored();
}

double Call::real(int place) const {
  const std::optional<Scalar> scalar = to_scalar(values_[place]);
  if (!scalar) refuse(place, PyExc_ValueError, "a real number");
  return scalar->value.real();
}

std::int64_t Call::integer(int place) const {
  if (PyIndex_Check(values_[place]) == 0) refuse(place, PyExc_TypeError, "an integer");
  return to_integer(values_[place]);
}

Shape Call::shape(int place) const {
  const nb::handle pair = values_[place];
  if (PySequence_Check(pair.ptr()) == 0 || nb::len(pair) != 2) {
    refuse(place, PyExc_TypeError, "a pair (rows, columns)");
  }
  const Shape shape{to_integer(nb::object(pair[0])), to_integer(nb::object(pair[1]))};
  if (std::min(shape.rows, shape.cols) < 0) throw Failure{Code::shape, "no matrix is " + shape.text()};
  return shape;
}

nb::object Call::target_or_new(int place, Shape shape, Device device) const {
  return has(place) ? matrix(place).python() : new_owner(shape, device);
}

void Call::refuse(int place, PyObject* exception, const char* needed) const {
  raise_formatted(exception, "%s: %U must be %s, not this %s", signature_.definition.ml_name,
                  signature_.names[place], needed, type_name_of(values_[place]).c_str());
}

Binder::Binder(nb::handle module) : module_(module), class_(make_base_class()) {
  nb::setattr(module, "Matrix", class_);
}

PyObject* Binder::run(Body body, const Signature& signature, PyObject* self, PyObject* const* arguments,
                      Py_ssize_t count, PyObject* keywords) noexcept {
  try {
    return body(Call(signature, self, arguments, count, keywords)).release().ptr();
  } catch (...) {
    park_if_ending(std::current_exception());
    raise_in_python(signature.definition.ml_name);
    return nullptr;
  }
}

void Binder::add(Signature& signature, Entry entry, bool is_method, const char* name, const char* parameters,
                 const char* doc) const {
  const std::string all = std::string(!is_method ? "" : *parameters != 0 ? "self, " : "self") + parameters;
  signature.count = signature.required = 0;
  std::istringstream words(all);
  for (std::string word; words >> word;) {
    const std::string parameter = word.substr(0, word.find_first_of("=,"));
    signature.names.at(signature.count++) = PyUnicode_InternFromString(parameter.c_str());
    if (word.find('=') == std::string::npos) signature.required = signature.count;
  }
  // The form from which inspect.signature() and help() read the parameters.
  signature.doc = name + ((is_method ? "($" : "(") + all) + ")\n--\n\n" + doc;
  signature.definition = {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry)),
                          METH_FASTCALL | METH_KEYWORDS, signature.doc.c_str()};
  const nb::object callable = nb::steal(
      is_method ? PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(class_.ptr()), &signature.definition)
                : PyCFunction_NewEx(&signature.definition, nullptr, nb::getattr(module_, "__name__").ptr()));
  if (!callable.is_valid()) throw nb::python_error();
  nb::setattr(is_method ? nb::handle(class_) : module_, name, callable);
}

}  // namespace anymat::python::cudamat
