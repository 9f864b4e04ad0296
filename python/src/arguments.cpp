#include "arguments.h"

#include "long_work.h"

namespace anymat::python {

nb::handle matrix_type;

void Out::refuse_type() const {
  throw WrongType(std::string(function_) + ": out must be an anymat.Matrix, not " + type_name_of(object_) +
                  "; anymat.from_dlpack(out) gives one that shares its memory");
}

void Out::refuse_ndim(int ndim) const {
  throw InvalidArgument(std::string(function_) + ": the result is " + std::to_string(ndim) +
                        "-D, but out has shape " + array_->shape_text());
}

MatrixObject Out::deliver(const Array& computed) const {
  if (array_ == nullptr) return to_python(computed);
  if (shape_of(*array_) != shape_of(computed)) {
    throw InvalidArgument(std::string(function_) + ": the result has shape " + computed.shape_text() +
                          ", but out has " + array_->shape_text());
  }
  const Matrix& x = array_->matrix;
  guarded(x.device(), x.size(), [&] { x.assign(computed.matrix); });
  return nb::borrow<MatrixObject>(object_);
}

Array flattened(const Array& array) {
  const Matrix& x = array.matrix;
  return {guarded(x.device(), x.size(), [&] { return x.reshape(1, x.size()); }), 1};
}

std::int64_t to_integer(nb::handle value) {
  const long long integer = PyLong_AsLongLong(value.ptr());
  if (integer == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return integer;
}

Shape to_shape(nb::handle shape) {
  if (PyLong_Check(shape.ptr()) || PySequence_Check(shape.ptr()) == 0) return {1, to_integer(shape), 1};
  const nb::tuple lengths(shape);
  Shape result{.ndim = checked_ndim(static_cast<std::int64_t>(lengths.size()))};
  if (result.ndim == 2) result.rows = to_integer(lengths[0]);
  if (result.ndim >= 1) result.cols = to_integer(lengths[result.ndim - 1]);
  return result;
}

int to_axis(const char* function, nb::handle axis, int ndim) {
  const std::int64_t given = to_integer(axis);
  if (given < -ndim || given >= ndim) {
    throw InvalidArgument(std::string(function) + ": a " + std::to_string(ndim) + "-D matrix has no axis " +
                          std::to_string(given));
  }
  return static_cast<int>(given < 0 ? given + ndim : given);
}

}  // namespace anymat::python
