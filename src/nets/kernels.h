#pragma once

#include "anymat/matrix.h"
#include "matrix/queue.h"
#include "runtime/cuda/gpu.h"

namespace anymat::nets {

/// Of the file nets/`name`.cu, whose prelude sets ELEMENT.
inline cuda::KernelSource kernel_source(const std::string& name, const char* entry, DType dtype) {
  return {"nets/" + name + ".cu", entry,
          dtype == DType::float32 ? "#define ELEMENT float\n" : "#define ELEMENT double\n"};
}

/// After all pending work. The kernel begins with wait_for_turn().
void launch(Device device, const cuda::KernelSource& source, cuda::LaunchShape shape, const auto& arguments) {
  cuda::Gpu& gpu = cuda::Gpu::get(device.index());
  const cuda::Kernel kernel = gpu.kernel(source);
  shape.starts_early = true;
  const auto in_order = Queue::of(device).drain();
  gpu.launch(kernel, shape, arguments);
}

template <class T>
T* elements_of(const Matrix& matrix) {
  return static_cast<T*>(matrix.address());
}

/// Calls `work` with a 0 of this type of floats.
void with_element(DType dtype, const auto& work) { dtype == DType::float32 ? work(0.0F) : work(0.0); }

inline Matrix contiguous(const Matrix& x) { return x.is_contiguous() ? x : x.copy(); }

/// Itself, unless there are gaps within its rows.
inline Matrix with_plain_rows(const Matrix& x) { return x.cols() <= 1 || x.col_stride() == 1 ? x : x.copy(); }

}  // namespace anymat::nets
