#pragma once

#include "binding.h"

namespace anymat::python {

/// Adds _bind_cudamat(module), with which cudamat._native fills itself.
void bind_cudamat(nb::module_& module);

}  // namespace anymat::python
