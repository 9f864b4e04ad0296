#pragma once

#include <optional>

#include "array.h"
#include "binding.h"

namespace anymat::python {

/// The started device that holds a producer's memory.
Device dlpack_device(nb::handle producer);

/// A view of a producer's memory, which it keeps alive. Nothing if the engine cannot use its type or
/// alignment.
std::optional<Array> view_of_dlpack(nb::handle producer);

}  // namespace anymat::python
