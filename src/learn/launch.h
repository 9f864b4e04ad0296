#pragma once

#include "anymat/matrix.h"
#include "matrix/sparse/backend.h"
#include "matrix/sparse/cuda_launcher.h"
#include "matrix/sparse/host_rows.h"
#include "runtime/cpu/isa.h"

// What the learners' primitives share with those of sparse matrices.

namespace anymat::learn {

using sparse::address_of, sparse::for_ranges, sparse::launch_over;

inline const char* element_type(DType dtype) { return dtype == DType::float32 ? "float" : "double"; }

/// Whether all rows are whole pieces of 16 bytes, at multiples of 16.
inline bool has_aligned_rows(const Matrix& x) {
  return (x.cols() | x.row_stride()) * size_of(x.dtype()) % 16 == 0 &&
         reinterpret_cast<std::uintptr_t>(x.address()) % 16 == 0;
}

/// Calls `body.operator()<isa, T>()` for this CPU and that type of floats, once pending work has finished.
template <class Body>
void run_on_cpu(DType dtype, const Body& body) {
  flush(Device::cpu());
  cpu::dispatch([&]<cpu::Isa isa> {
    dtype == DType::float32 ? body.template operator()<isa, float>()
                            : body.template operator()<isa, double>();
  });
}

}  // namespace anymat::learn
