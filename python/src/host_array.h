#pragma once

#include <optional>

#include "array.h"
#include "binding.h"

namespace anymat::python {

/// A view of the memory of an object with the buffer protocol, such as a NumPy array, which it keeps alive.
/// Nothing if there is no such memory, or the engine cannot use its type or alignment.
std::optional<Array> view_of_host(nb::handle source);

/// Whatever numpy.asarray takes, on the CPU: a view where that is possible, else a converted copy. Without
/// `dtype`, types that the engine lacks are widened.
Array from_host(nb::handle source, std::optional<DType> dtype = {});

/// A NumPy array: a view of a CPU matrix, which is then shared for good, or a copy of a GPU's.
nb::object to_numpy(const Array& array);

}  // namespace anymat::python
