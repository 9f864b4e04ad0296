#pragma once

#include "arguments.h"

namespace anymat::python {

/// A row-major matrix of undefined elements.
Array allocate(Shape shape, DType dtype, Device device);

}  // namespace anymat::python
