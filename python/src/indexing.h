#pragma once

#include "arguments.h"

namespace anymat::python {

/// target[...] = value.
void assign(const Array& target, nb::handle value);

}  // namespace anymat::python
