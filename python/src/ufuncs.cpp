#include "anymat/op_table.h"
#include "bindings.h"
#include "conversion.h"
#include "elementwise.h"
#include "numpy_names.h"

namespace anymat::python {
namespace {

/// From each of NumPy's ufuncs to the function of the same name here.
nb::handle stand_ins;

/// Leaves the work to NumPy, on copies.
nb::object run_on_host(nb::handle function, const nb::args& inputs, const nb::kwargs& options) {
  const auto on_host = [](nb::handle value) {
    const Array* array = array_in(value);
    return array != nullptr ? copy_to_numpy(*array) : nb::borrow(value);
  };
  nb::list host_inputs;
  for (const nb::handle input : inputs) host_inputs.append(on_host(input));
  nb::dict host_options;
  for (const auto [name, value] : options) host_options[name] = on_host(value);
  return function(*host_inputs, **host_options);
}

nb::object array_ufunc(nb::handle /*self*/, nb::handle ufunc, const nb::str& method, const nb::args& inputs,
                       const nb::kwargs& options) {
  const std::string_view how = method.c_str();
  const nb::handle stand_in = how == "__call__" ? PyDict_GetItem(stand_ins.ptr(), ufunc.ptr()) : nullptr;
  if (stand_in && options.empty()) return nb::steal(PyObject_Call(stand_in.ptr(), inputs.ptr(), nullptr));
  for (const nb::handle out : options.get("out", nb::make_tuple())) {
    if (array_in(out) == nullptr) continue;
    // What NumPy wrote to a copy would be lost.
    return stand_in && options.size() == 1 ? stand_in(*inputs, "out"_a = out) : not_implemented();
  }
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
  matrix.def("__array_ufunc__", array_ufunc,
             nb::sig("def __array_ufunc__(self, ufunc: typing.Any, method: str, /, *inputs: typing.Any, "
                     "**options: typing.Any) -> typing.Any"));
}

}  // namespace anymat::python
