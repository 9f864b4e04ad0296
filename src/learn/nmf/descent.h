#pragma once

#include "anymat/matrix.h"
#include "learn/nmf/descent_shared.h"
#include "runtime/cpu/isa.h"
#include "runtime/cuda/gpu.h"

namespace anymat::learn {

constexpr double most_components = 2048;

/// Non-negative least squares for many rows with one Gram matrix.
class Descent {
 public:
  /// If it `is_rough`, a GPU may round the factors of its products to TF32.
  Descent(const Matrix& gram, double l1, double l2, bool is_rough = false);

  /// A start of the right size.
  Matrix guess(const Matrix& targets) const;
  /// Improves `solutions` in place. Both are whole rows of contiguous matrices. A row stops when a sweep
  /// changes it by less than `tolerance`.
  void improve(const Matrix& solutions, const Matrix& targets, int sweeps, double tolerance) const;

 private:
  /// `fragments_` is omitted unless tensor cores do the work.
  Matrix padded_, fragments_;
  bool is_rough_;
  std::int64_t width_;
  double l1_;
};

template <cpu::Isa, class T>
void descend_simd(const DescentArguments& arguments);
cuda::KernelSource descent_source(DType dtype, std::int64_t width);
cuda::KernelSource panels_source(const char* entry, std::int64_t width, bool is_rough);

}  // namespace anymat::learn
