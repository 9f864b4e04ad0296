#pragma once

#include <initializer_list>

#include "anymat/op_table.h"
#include "arguments.h"

namespace anymat::python {

/// Applies `op` to matrices, scalars and whatever asarray takes. `out` is a Matrix or None.
MatrixObject apply_to_objects(Op op, std::initializer_list<nb::handle> values, nb::handle out = nb::none());

/// Whether an operator should take `value`, rather than leave the operation to it.
bool is_operand(nb::handle value);

inline MatrixObject not_implemented() { return nb::borrow<MatrixObject>(Py_NotImplemented); }

}  // namespace anymat::python
