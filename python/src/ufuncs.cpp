#include <utility>
#include <vector>

#include "anymat/op_table.h"
#include "bindings.h"
#include "conversion.h"
#include "elementwise.h"
#include "gil.h"
#include "indexing.h"
#include "numpy_names.h"

namespace anymat::python {
namespace {

/// From each of NumPy's ufuncs to the function of the same name here.
nb::handle stand_ins;

/// NumPy's functions that pass all their keywords to a method of the same name, and fail if it lacks one.
nb::handle reductions;

/// Leaves the work to NumPy, on copies. A copy that NumPy returns was an `out`, and is written back.
nb::object run_on_host(nb::handle function, const nb::tuple& inputs, const nb::dict& options) {
  std::vector<std::pair<nb::object, nb::handle>> copies;
  const auto on_host = [&](nb::handle value) {
    const Array* array = array_in(value);
    return array != nullptr ? copies.emplace_back(copy_to_numpy(*array), value).first : nb::borrow(value);
  };
  const auto written_back = [&](nb::handle result) {
    for (const auto& [copy, original] : copies) {
      if (!copy.is(result)) continue;
      assign(*array_in(original), copy);
      return nb::borrow(original);
    }
    return nb::borrow(result);
  };
  const auto for_each = [](nb::handle values, const auto& change) -> nb::object {
    if (!nb::isinstance<nb::tuple>(values)) return change(values);
    nb::list changed;
    for (const nb::handle value : values) changed.append(change(value));
    return nb::tuple(changed);
  };
  const nb::object host_inputs = for_each(inputs, on_host);
  nb::dict host_options;
  for (const auto [name, value] : options) host_options[name] = for_each(value, on_host);
  return for_each(parking_at_exit([&] { return function(*host_inputs, **host_options); }), written_back);
}

nb::object array_function(nb::handle /*self*/, nb::handle function, nb::handle types, const nb::tuple& inputs,
                          const nb::dict& options) {
  nb::list other_types;
  for (const nb::handle type : types) {
    if (!type.is(matrix_type)) other_types.append(type);
  }
  try {
    // An array's own hook does what NumPy does for objects that have none.
    return call_python(numpy.ndarray(0).attr("__array_function__"), function, nb::tuple(other_types), inputs,
                       options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError) || !nb::borrow<nb::set>(reductions).contains(function)) throw;
  }
  return run_on_host(function, inputs, options);
}

nb::object array_ufunc(nb::handle /*self*/, nb::handle ufunc, const nb::str& method, const nb::args& inputs,
                       const nb::kwargs& options) {
  const std::string_view how = method.c_str();
  const nb::handle stand_in = how == "__call__" ? PyDict_GetItem(stand_ins.ptr(), ufunc.ptr()) : nullptr;
  if (stand_in && options.empty()) return nb::steal(PyObject_Call(stand_in.ptr(), inputs.ptr(), nullptr));
  if (stand_in && options.size() == 1 && options.contains("out")) {
    const nb::object out = options["out"][0];
    if (array_in(out) != nullptr) return stand_in(*inputs, "out"_a = out);
  }
  // What NumPy wrote to a copy would be lost.
  if (how == "at" && array_in(inputs[0]) != nullptr) return not_implemented();
  return run_on_host(nb::getattr(ufunc, method), inputs, options);
}

}  // namespace

void bind_ufuncs(nb::module_& module, MatrixClass& matrix) {
  stand_ins = nb::dict().release();
  const auto add = [&](const char* name) {
    if (nb::hasattr(numpy.module, name)) stand_ins[numpy.module.attr(name)] = module.attr(name);
  };
  for (const OpInfo& info : op_infos) add(info.name);
  add("matmul");
  nb::set functions;
  for (const char* name : {"sum", "mean", "var", "std", "max", "min", "amax", "amin", "any", "all"})
    functions.add(numpy.module.attr(name));
  reductions = functions.release();
  matrix.def(
      "__array_function__", array_function,
      nb::sig("def __array_function__(self, function: typing.Any, types: typing.Any, inputs: typing.Any, "
              "options: typing.Any, /) -> typing.Any"));
  matrix.def("__array_ufunc__", array_ufunc,
             nb::sig("def __array_ufunc__(self, ufunc: typing.Any, method: str, /, *inputs: typing.Any, "
                     "**options: typing.Any) -> typing.Any"));
}

}  // namespace anymat::python
