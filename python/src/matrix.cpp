#include <algorithm>

#include "bindings.h"
#include "conversion.h"
#include "long_work.h"
#include "numpy_names.h"

namespace anymat::python {
namespace {

using Lengths = nb::typed<nb::tuple, int, nb::ellipsis>;

/// A tuple of `of(axis)` for each dimension.
template <class Of>
Lengths per_axis(const Array& array, Of of) {
  if (array.ndim == 0) return nb::make_tuple();
  return array.ndim == 1 ? nb::make_tuple(of(0)) : nb::make_tuple(of(0), of(1));
}

Array transposed(const Array& self) { return {self.ndim == 2 ? self.matrix.t() : self.matrix, self.ndim}; }

/// `axes` is None, or the dimensions in their new order.
Array permuted(const Array& self, nb::handle axes) {
  if (axes.is_none()) return transposed(self);
  const nb::tuple order = PySequence_Check(axes.ptr()) != 0 ? nb::tuple(axes) : nb::make_tuple(axes);
  const auto axis = [&](int place) { return to_axis("transpose", order[place], self.ndim); };
  if (static_cast<int>(order.size()) != self.ndim || (self.ndim == 2 && axis(0) == axis(1))) {
    throw InvalidArgument("transpose: axes must name each dimension of shape " + self.shape_text() +
                          " once, not " + text_of(axes));
  }
  return self.ndim > 0 && axis(0) == 1 ? transposed(self) : self;
}

Array diagonal(const Array& self, std::int64_t offset) {
  if (self.ndim != 2) throw InvalidArgument("diagonal: needs 2 dimensions, not shape " + self.shape_text());
  const Matrix& x = self.matrix;
  offset = std::clamp(offset, -x.rows(), x.cols());
  return {(offset < 0 ? x.slice_rows(-offset, x.rows()) : x.slice_cols(offset, x.cols())).diagonal(), 1};
}

Array reshaped(const Array& self, Shape shape) {
  const Matrix& x = self.matrix;
  if (shape.rows == -1 && shape.cols > 0) shape.rows = x.size() / shape.cols;
  if (shape.cols == -1 && shape.rows > 0) shape.cols = x.size() / shape.rows;
  return {guarded(x.device(), x.size(), [&] { return x.reshape(shape.rows, shape.cols); }), shape.ndim};
}

Anything item(const Array& self) {
  const Matrix& x = self.matrix;
  if (x.size() != 1) {
    throw InvalidArgument("only a matrix of one element is a number, and this has shape " +
                          self.shape_text() + "; index it, or reduce it with any(), all() or sum()");
  }
  const auto read = [&](auto get) {
    return nb::borrow<Anything>(nb::cast(guarded(x.device(), cost_of_transfer(x), get)));
  };
  if (is_float(x.dtype())) return read([&] { return x.item(); });
  if (x.dtype() == DType::boolean) return read([&] { return x.item() != 0; });
  return read([&] { return x.to_vector<std::int64_t>()[0]; });
}

std::int64_t length(const Array& self) {
  if (self.ndim == 0) throw WrongType("a 0-D matrix has no length; item() gives its number");
  return self.length(0);
}

void bind_properties(MatrixClass& matrix) {
  matrix.def_prop_ro(
      "shape", [](const Array& self) { return per_axis(self, [&](int axis) { return self.length(axis); }); },
      "The length of each dimension.");
  matrix.def_prop_ro(
      "strides",
      [](const Array& self) {
        return per_axis(self, [&](int axis) { return self.stride(axis) * size_of(self.matrix.dtype()); });
      },
      "The bytes from one element to the next, in each dimension.");
  matrix.def_ro("ndim", &Array::ndim, "The number of dimensions: 0, 1 or 2.");
  matrix.def_prop_ro("size", [](const Array& self) { return self.matrix.size(); }, "The number of elements.");
  matrix.def_prop_ro(
      "nbytes", [](const Array& self) { return self.matrix.size() * size_of(self.matrix.dtype()); },
      "The size of the elements, in bytes.");
  matrix.def_prop_ro(
      "dtype", [](const Array& self) { return to_python(self.matrix.dtype()); },
      nb::sig("def dtype(self, /) -> numpy.dtype[typing.Any]"), "The elements' type, as NumPy names it.");
  matrix.def_prop_ro(
      "device", [](const Array& self) { return nb::str(self.matrix.device().name().c_str()); },
      "\"cpu\" or \"cuda:N\".");
}

void bind_views(nb::module_& module, MatrixClass& matrix) {
  const char* const transpose_doc = "A view with rows and columns exchanged.";
  matrix.def_prop_ro("T", transposed, transpose_doc);
  matrix.def(
      "transpose",
      [](const Array& self, const nb::args& axes) {
        return axes.empty()       ? transposed(self)
               : axes.size() == 1 ? permuted(self, axes[0])
                                  : permuted(self, axes);
      },
      nb::sig("def transpose(self, *axes: int | collections.abc.Sequence[int] | None) -> Matrix"),
      transpose_doc);
  module.def(
      "transpose", [](const ArrayLike& a, const ShapeLike& axes) { return permuted(to_argument(a), axes); },
      "a"_a, "axes"_a = nb::none(), transpose_doc);

  const char* const reshape_doc =
      "The elements in row-major order, in another shape: a view of a vector or a contiguous matrix, else a "
      "copy.";
  matrix.def(
      "reshape",
      [](const Array& self, const nb::args& shape) {
        return reshaped(self, shape.size() == 1 ? to_shape(shape[0]) : to_shape(shape));
      },
      nb::sig("def reshape(self, *shape: int | collections.abc.Sequence[int]) -> Matrix"), reshape_doc);
  module.def(
      "reshape",
      [](const ArrayLike& a, const ShapeLike& shape) { return reshaped(to_argument(a), to_shape(shape)); },
      "a"_a, "shape"_a, reshape_doc);
  matrix.def("ravel", flattened, "reshape(-1).");
  matrix.def("diagonal", diagonal, "offset"_a = 0,
             "A view of the diagonal `offset` places above the main one, which may be written.");
}

void bind_python_protocols(MatrixClass& matrix) {
  matrix.def("item", item, "The only element, as a Python number.");
  matrix.def("__bool__", [](const Array& self) { return nb::bool_(item(self)); });
  matrix.def("__float__", [](const Array& self) { return nb::float_(item(self)); });
  matrix.def("__int__", [](const Array& self) { return nb::int_(item(self)); });
  matrix.def("__index__", [](const Array& self) {
    const DType dtype = self.matrix.dtype();
    if (self.ndim != 0 || is_float(dtype) || dtype == DType::boolean) {
      throw WrongType("only a 0-D matrix of integers is an index, not a " + self.matrix.describe());
    }
    return nb::int_(item(self));
  });
  matrix.def(
      "__round__",
      [](const Array& self, const Anything& ndigits) {
        return nb::borrow<Anything>(nb::module_::import_("builtins").attr("round")(item(self), ndigits));
      },
      "ndigits"_a = nb::none());
  matrix.def(
      "__contains__",
      [](nb::handle self, const Anything& value) {
        const nb::object same = self.attr("__eq__")(value);
        return array_in(same) != nullptr && static_cast<bool>(nb::bool_(same.attr("any")()));
      },
      nb::arg().none());
  matrix.def("__len__", length);
  matrix.def(
      "__iter__",
      [](nb::pointer_and_handle<Array> self) {
        length(*self.p);
        return nb::steal(PySeqIter_New(self.h.ptr()));
      },
      nb::sig("def __iter__(self) -> collections.abc.Iterator[Matrix]"));

  const auto written_in = [](const char* module, const char* function) {
    return nb::getattr(nb::module_::import_(module), function);
  };
  matrix.def("__repr__", [=](nb::handle self) {
    return nb::str(call_python(written_in("anymat._text", "to_repr"), self));
  });
  matrix.def("__str__", [=](nb::handle self) {
    return nb::str(call_python(written_in("anymat._text", "to_str"), self));
  });
  matrix.def("__format__", [=](nb::handle self, const nb::str& format) {
    return nb::str(call_python(written_in("anymat._text", "to_format"), self, format));
  });
  matrix.def("__reduce__", [=](nb::handle self) {
    return nb::borrow<Anything>(call_python(written_in("anymat._pickling", "reduce"), self));
  });
}

}  // namespace

MatrixClass bind_matrix(nb::module_& module) {
  MatrixClass matrix(module, "Matrix", nb::is_final(), nb::pooled(),
                     "An array of up to two dimensions on one device, which behaves as NumPy's does.\n\n"
                     "Make one with asarray, zeros and the like. Calls take effect in the order made, and\n"
                     "neighbouring ones are fused.");
  matrix_type = matrix;
  bind_properties(matrix);
  bind_views(module, matrix);
  bind_python_protocols(matrix);
  return matrix;
}

}  // namespace anymat::python
