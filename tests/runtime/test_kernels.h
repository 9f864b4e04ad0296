#pragma once

#include <string>

#include "runtime/cuda/gpu.h"

namespace anymat {

struct TestArguments {
  float* values;
  long long count;
};

/// A kernel whose body sees TestArguments as `a`, and its thread's number in the grid as `i`.
inline cuda::KernelSource test_kernel(const std::string& body) {
  return {.file = "matrix/call_shared.h",
          .entry = "probe",
          .prelude =
              "struct Arguments { float* values; long long count; };\n"
              "extern \"C\" __global__ void probe(Arguments a) {\n"
              "  [[maybe_unused]] const long long i = blockIdx.x * blockDim.x + threadIdx.x;\n" +
              body + "\n}"};
}

}  // namespace anymat
