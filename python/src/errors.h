#pragma once

#include "binding.h"

namespace anymat::python {

/// Defines anymat.Error and its subclasses, which every bound function then raises for the engine's errors.
void bind_errors(nb::module_& module);

}  // namespace anymat::python
