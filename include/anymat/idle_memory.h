#pragma once

#include "anymat/device.h"
#include "anymat/export.h"

namespace anymat {

/// Returns the memory that is kept for later matrices to a GPU, for other libraries to use. It waits for that
/// GPU. For the CPU, where little is kept, it does nothing.
ANYMAT_API void release_idle_memory(Device device);

}  // namespace anymat
