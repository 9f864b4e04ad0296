#pragma once

#include <cstdint>
#include <string>

#include "binding.h"

namespace anymat::python::cudamat {

/// cudamat's error codes.
enum class Code {
  shape = -1,
  cuda = -3,
  view = -4,
  transposed = -5,
  generic = -6,
  mixed_transposedness = -7,
  not_on_device = -8,
  unsupported = -9,
};

/// Reaches Python as a CUDAMatException.
struct Failure {
  Code code;
  std::string detail;
};

/// As cudamat programs see it.
struct Shape {
  std::int64_t rows, cols;

  std::int64_t size() const { return rows * cols; }
  std::string text() const { return std::to_string(rows) + " x " + std::to_string(cols); }
  friend bool operator==(Shape, Shape) = default;
};

[[noreturn]] void fail_on_shape(const char* what, Shape found, Shape needed);

inline void check_shape(const char* what, Shape found, Shape needed) {
  if (found != needed) fail_on_shape(what, found, needed);
}

/// Turns the exception that is being handled into Python's, and names the function that threw it.
void raise_in_python(const char* function) noexcept;

/// `factory(code, detail=...)` makes a CUDAMatException.
void set_exception_factory(nb::handle factory);

}  // namespace anymat::python::cudamat
