#pragma once

#include "anymat/matrix.h"
#include "cudamat/call.h"

namespace anymat::python::cudamat {

/// Where new matrices go.
Device current_device();

void bind_setup(const Binder& bind);
void bind_storage(const Binder& bind);
void bind_views(const Binder& bind);
void bind_elementwise(const Binder& bind);
void bind_reductions(const Binder& bind);
void bind_products(const Binder& bind);

}  // namespace anymat::python::cudamat
