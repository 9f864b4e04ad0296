#pragma once

#include <optional>

#include "anymat/dtype.h"
#include "binding.h"

namespace anymat::python {

/// What is used of NumPy, looked up once and kept for good.
struct NumPy {
  nb::handle module, ndarray, generic, asarray, dtype;
  /// In the order of DType: the numpy.dtype objects, and the types of their scalars.
  nb::handle dtypes[5], scalar_types[5];
};

extern NumPy numpy;

/// Called once, at import.
void import_numpy();

inline nb::handle to_python(DType dtype) { return numpy.dtypes[static_cast<int>(dtype)]; }

/// The engine's type for a numpy.dtype, widened if the engine lacks it. Throws WrongType if it is not real.
DType widen(nb::handle numpy_dtype);

/// The type that a `dtype=` argument names, if it is not None. Throws WrongType if the engine lacks it.
std::optional<DType> to_dtype(nb::handle name);

}  // namespace anymat::python
