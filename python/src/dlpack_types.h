#pragma once

#include <nanobind/ndarray.h>

#include "anymat/dtype.h"
#include "binding.h"

namespace anymat::python {

constexpr nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = is_float(dtype) ? Code::Float : dtype == DType::boolean ? Code::Bool : Code::Int;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

}  // namespace anymat::python
