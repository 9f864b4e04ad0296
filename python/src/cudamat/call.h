#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "binding.h"
#include "cudamat/object.h"

// Programs make hundreds of tiny calls a step, most with a keyword and all returning one of their arguments.
// So these functions use CPython's vectorcall convention directly, at a fraction of a general binder's cost.

namespace anymat::python::cudamat {

inline constexpr int most_parameters = 5;

/// A method's first parameter is `self`.
struct Signature {
  PyMethodDef definition;
  std::string doc;
  /// Interned, so that a keyword is found by its address.
  std::array<PyObject*, most_parameters> names;
  int count, required;
};

/// The arguments of one call, by their place in the signature. One of the wrong type raises.
class Call {
 public:
  /// `self` is null for a function.
  Call(const Signature& signature, PyObject* self, PyObject* const* arguments, Py_ssize_t count,
       PyObject* keywords);

  /// False if the argument was left out or is None.
  bool has(int place) const { return values_[place] != nullptr && values_[place] != Py_None; }
  nb::handle operator[](int place) const { return values_[place]; }

  Object& matrix(int place) const;
  /// A further operand, which must have the shape and the flag of the first argument.
  Matrix like_first(int place) const;
  double real(int place) const;
  double real_or(int place, double omitted) const { return has(place) ? real(place) : omitted; }
  std::int64_t integer(int place) const;
  bool flag(int place) const { return has(place) && static_cast<bool>(nb::bool_((*this)[place])); }
  Shape shape(int place) const;

  /// The target at `place`, or a new matrix if none was given.
  nb::object target_or_new(int place, Shape shape, Device device) const;

  void check_shape(int place, Shape found, Shape needed) const {
    if (found != needed) fail_on_shape(nb::str(signature_.names[place]).c_str(), found, needed);
  }
  /// Raises `exception`, saying that the argument must be `needed`.
  [[noreturn]] void refuse(int place, PyObject* exception, const char* needed) const;

 private:
  int place_of(PyObject* keyword) const;

  const Signature& signature_;
  std::array<PyObject*, most_parameters> values_{};
};

using Body = nb::object (*)(const Call&);

/// Adds functions to cudamat._native, and methods to its Matrix. `parameters` is as in a Python `def`, less
/// `self`; the body itself supplies the defaults. A body may serve one function and one method.
class Binder {
 public:
  explicit Binder(nb::handle module);

  template <Body body>
  void function(const char* name, const char* parameters, const char* doc) const {
    add(signature<body, false>, enter<body, false>, false, name, parameters, doc);
  }
  template <Body body>
  void method(const char* name, const char* parameters, const char* doc) const {
    add(signature<body, true>, enter<body, true>, true, name, parameters, doc);
  }

 private:
  using Entry = PyObject* (*)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*);

  template <Body, bool>
  static inline Signature signature{};

  template <Body body, bool is_method>
  static PyObject* enter(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
    return run(body, signature<body, is_method>, is_method ? self : nullptr, arguments, count, keywords);
  }

  static PyObject* run(Body body, const Signature& signature, PyObject* self, PyObject* const* arguments,
                       Py_ssize_t count, PyObject* keywords) noexcept;
  void add(Signature& signature, Entry entry, bool is_method, const char* name, const char* parameters,
           const char* doc) const;

  nb::handle module_;
  nb::object class_;
};

}  // namespace anymat::python::cudamat
