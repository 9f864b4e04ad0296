#pragma once

#include <cstdint>
#include <optional>

#include "array.h"
#include "binding.h"

namespace anymat::python {

constexpr bool is_anything(PyObject* /*value*/) { return true; }

// Any object, under a name for the type stubs. The functions that read them say what is wrong with one.
#define ANYMAT_ANNOTATION(Name, text)                      \
  class Name : public nb::object {                         \
    NB_OBJECT_DEFAULT(Name, nb::object, text, is_anything) \
  }
ANYMAT_ANNOTATION(MatrixObject, "anymat._core.Matrix");
ANYMAT_ANNOTATION(ArrayLike, "ArrayLike");
ANYMAT_ANNOTATION(NumPyArray, "NDArray[typing.Any]");
ANYMAT_ANNOTATION(DTypeLike, "DTypeLike");
ANYMAT_ANNOTATION(DeviceName, "str");
ANYMAT_ANNOTATION(ShapeLike, "typing.SupportsIndex | collections.abc.Sequence[typing.SupportsIndex]");
ANYMAT_ANNOTATION(AxisLike, "int | tuple[int, ...]");
ANYMAT_ANNOTATION(Flag, "bool");
ANYMAT_ANNOTATION(Anything, "typing.Any");
#undef ANYMAT_ANNOTATION

using MatrixClass = nb::class_<Array>;

/// anymat.Matrix, which is final.
extern nb::handle matrix_type;

/// Null unless `value` is an anymat.Matrix.
inline const Array* array_in(nb::handle value) {
  return value.type().is(matrix_type) ? nb::inst_ptr<Array>(value) : nullptr;
}

inline MatrixObject to_python(Array array) {
  nb::object made = nb::inst_alloc(matrix_type);
  new (nb::inst_ptr<Array>(made)) Array(std::move(array));
  nb::inst_mark_ready(made);
  return nb::steal<MatrixObject>(made.release());
}

/// An `out=` argument.
class Out {
 public:
  Out(const char* function, nb::handle out) : function_(function), object_(out), array_(array_in(out)) {
    if (array_ == nullptr && !out.is_none()) refuse_type();
  }

  /// Null if there is none.
  const Array* array() const { return array_; }
  std::optional<Device> device() const {
    return array_ != nullptr ? std::optional(array_->matrix.device()) : std::nullopt;
  }

  /// As the engine takes it, for a result of `ndim` dimensions. `as_column`: the engine makes a column of
  /// what Python sees as a vector.
  Matrix matrix(int ndim, bool as_column = false) const {
    if (array_ == nullptr) return {};
    if (array_->ndim != ndim) refuse_ndim(ndim);
    return as_column ? array_->matrix.t() : array_->matrix;
  }

  /// What the function returns: `out` itself, if there is one.
  MatrixObject result(Matrix computed, int ndim, bool as_column = false) const {
    if (array_ != nullptr) return nb::borrow<MatrixObject>(object_);
    return to_python({as_column ? computed.t() : std::move(computed), ndim});
  }

  /// The same, for a result that was computed elsewhere.
  MatrixObject deliver(const Array& computed) const;

  [[noreturn]] void refuse_ndim(int ndim) const;

 private:
  [[noreturn]] void refuse_type() const;

  const char* function_;
  nb::handle object_;
  const Array* array_;
};

struct Shape {
  std::int64_t rows = 1, cols = 1;
  int ndim = 0;

  bool operator==(const Shape&) const = default;
};

inline Shape shape_of(const Array& array) { return {array.matrix.rows(), array.matrix.cols(), array.ndim}; }

/// The elements as a vector in row-major order: a view if that is possible.
Array flattened(const Array& array);

/// From an integer or a sequence of them.
Shape to_shape(nb::handle shape);

/// Of anything with __index__.
std::int64_t to_integer(nb::handle value);

/// From 0 to ndim - 1; a negative one counts from the end.
int to_axis(const char* function, nb::handle axis, int ndim);

}  // namespace anymat::python
