#pragma once

#include "anymat/matrix.h"
#include "binding.h"
#include "cudamat/failure.h"

// cudamat is column-major and the engine is fastest row-major, so the engine is given the transpose of every
// problem: each row of a Matrix in this folder is a column of what the program sees.

namespace anymat::python::cudamat {

inline Shape shape_of(const Matrix& columns) { return {columns.cols(), columns.rows()}; }

/// An instance of cudamat._native.Matrix, the base of CUDAMatrix.
struct Object {
  PyObject header;
  Matrix columns;
  Shape shape;
  bool on_device;
  bool is_view;
  /// By set_trans().
  bool flagged;
  /// Owned references, each of which may be null. `transposed` is T, which does not refer back.
  PyObject *numpy_array, *sliceof, *transposed;

  // These return handles by value: another thread may reshape or free the object while the GIL is released.

  /// Whatever the flag says.
  Matrix stored() const {
    if (!on_device) fail_off_device();
    return columns;
  }
  /// For products and sums, which obey the flag.
  Matrix oriented() const { return flagged ? stored().t() : stored(); }
  /// For calls that refuse the flag.
  Matrix unflagged() const {
    if (flagged) fail_flagged();
    return stored();
  }

  /// These keep T in step.
  void hold(const Matrix& new_columns);
  void hold_nothing(Shape new_shape);

  /// A new reference.
  nb::object python() { return nb::borrow(&header); }

  [[noreturn]] static void fail_off_device();
  [[noreturn]] static void fail_flagged();
};

/// Makes the base class.
nb::object make_base_class();

/// Names its Python subclasses, CUDAMatrix and TransposedCUDAMatrix, which new results then have.
void set_classes(nb::handle matrix, nb::handle transposed);

/// Null if `value` is no matrix.
Object* as_object(nb::handle value);

nb::object new_owner(const Matrix& columns);
nb::object new_owner(Shape shape, Device device);
nb::object new_slice(Object& parent, const Matrix& columns);

/// Stores `value`, which may be null, in one of an Object's references.
void replace(PyObject*& reference, nb::object value);

}  // namespace anymat::python::cudamat
