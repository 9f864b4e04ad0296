#include "cudamat/object.h"

#include <structmember.h>

#include <cstddef>
#include <memory>
#include <utility>

namespace anymat::python::cudamat {
namespace {

PyTypeObject *base_class, *matrix_class, *transposed_class;

Object& cast(PyObject* self) { return *reinterpret_cast<Object*>(self); }

PyTypeObject* keep_class(nb::handle type) { return reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr()); }

PyObject* allocate(PyTypeObject* type, PyObject* /*args*/ = nullptr, PyObject* /*keywords*/ = nullptr) {
  PyObject* self = PyType_GenericAlloc(type, 0);
  if (self != nullptr) std::construct_at(&cast(self).columns);
  return self;
}

nb::object new_object(PyTypeObject* type) {
  nb::object object = nb::steal(allocate(type));
  if (!object.is_valid()) throw nb::python_error();
  return object;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  const Object& object = cast(self);
  for (PyObject* reference : {object.numpy_array, object.sliceof, object.transposed}) Py_VISIT(reference);
  Py_VISIT(Py_TYPE(self));
  return 0;
}

int clear(PyObject* self) {
  Object& object = cast(self);
  for (PyObject** reference : {&object.numpy_array, &object.sliceof, &object.transposed}) {
    replace(*reference, {});
  }
  return 0;
}

void deallocate(PyObject* self) {
  const nb::object type = nb::steal(reinterpret_cast<PyObject*>(Py_TYPE(self)));
  PyObject_GC_UnTrack(self);
  clear(self);
  std::destroy_at(&cast(self).columns);
  PyObject_GC_Del(self);
}

void update_transposed(const Object& object) {
  if (object.transposed == nullptr) return;
  Object& view = cast(object.transposed);
  const Shape shape{object.shape.cols, object.shape.rows};
  if (view.shape != shape) replace(view.numpy_array, {});
  if (object.on_device) {
    view.hold(object.columns.t());
  } else {
    view.hold_nothing(shape);
  }
}

PyObject* get_transposed(PyObject* self, void* /*closure*/) {
  Object& object = cast(self);
  if (object.transposed == nullptr) {
    PyObject* view = allocate(Py_TYPE(self) == transposed_class ? matrix_class : transposed_class);
    if (view == nullptr) return nullptr;
    cast(view).is_view = true;
    replace(object.transposed, nb::steal(view));
    update_transposed(object);
  }
  return Py_NewRef(object.transposed);
}

PyObject* get_shape(PyObject* self, void* /*closure*/) {
  const Shape shape = cast(self).shape;
  return Py_BuildValue("LL", static_cast<long long>(shape.rows), static_cast<long long>(shape.cols));
}

}  // namespace

void Object::hold(const Matrix& new_columns) {
  columns = new_columns;
  shape = shape_of(columns);
  on_device = true;
  update_transposed(*this);
}

void Object::hold_nothing(Shape new_shape) {
  columns = {};
  shape = new_shape;
  on_device = false;
  update_transposed(*this);
}

void Object::fail_off_device() { throw Failure{Code::not_on_device, "call copy_to_device() first"}; }

void Object::fail_flagged() {
  throw Failure{Code::transposed, "a matrix is flagged by set_trans(True); use its T instead"};
}

nb::object make_base_class() {
  static PyMemberDef members[] = {
      {"numpy_array", T_OBJECT_EX, offsetof(Object, numpy_array), 0, "The host copy, once there is one."},
      {"sliceof", T_OBJECT_EX, offsetof(Object, sliceof), 0, "Of a slice: the matrix that owns its memory."},
      {"_on_device", T_BOOL, offsetof(Object, on_device), READONLY, nullptr},
      {"_is_view", T_BOOL, offsetof(Object, is_view), READONLY, nullptr},
      {"_flagged", T_BOOL, offsetof(Object, flagged), 0, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"T", get_transposed, nullptr, "A transposed view, without a copy.", nullptr},
      {"shape", get_shape, nullptr, "Rows and columns.", nullptr},
      {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(allocate)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
                         {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                         {Py_tp_clear, reinterpret_cast<void*>(clear)},
                         {Py_tp_members, members},
                         {Py_tp_getset, properties},
                         {}};
  PyType_Spec spec{"cudamat._native.Matrix", sizeof(Object), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
  nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type.is_valid()) throw nb::python_error();
  base_class = matrix_class = transposed_class = keep_class(type);
  return type;
}

void set_classes(nb::handle matrix, nb::handle transposed) {
  matrix_class = keep_class(matrix);
  transposed_class = keep_class(transposed);
}

Object* as_object(nb::handle value) {
  PyTypeObject* type = Py_TYPE(value.ptr());
  const bool is_matrix = type == matrix_class || type == transposed_class ||
                         (type != &PyFloat_Type && PyType_IsSubtype(type, base_class) != 0);
  return is_matrix ? &cast(value.ptr()) : nullptr;
}

nb::object new_owner(const Matrix& columns) {
  nb::object owner = new_object(matrix_class);
  cast(owner.ptr()).hold(columns);
  return owner;
}

nb::object new_owner(Shape shape, Device device) {
  return new_owner(Matrix::empty(shape.cols, shape.rows, DType::float32, device));
}

nb::object new_slice(Object& parent, const Matrix& columns) {
  nb::object slice = new_owner(columns);
  cast(slice.ptr()).is_view = true;
  replace(cast(slice.ptr()).sliceof,
          parent.sliceof != nullptr ? nb::borrow(parent.sliceof) : parent.python());
  return slice;
}

void replace(PyObject*& reference, nb::object value) {
  Py_XDECREF(std::exchange(reference, value.release().ptr()));
}

}  // namespace anymat::python::cudamat
