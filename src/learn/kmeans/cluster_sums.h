#pragma once

#include <cstdint>

#include "learn/statistics.h"
#include "runtime/cpu/isa.h"
#include "runtime/cuda/gpu.h"

namespace anymat::learn {

/// Each cluster's weighted sum of rows, its weight, and its count of rows that have any. Rows can be moved
/// between clusters, so an iteration reads only those whose label has changed. No bit depends on threads or
/// the run.
class ClusterSums {
 public:
  /// The moments are of all rows that can ever be in it at once.
  ClusterSums(std::int64_t clusters, const Moments& moments, std::int64_t rows);

  void clear() { held_.assign(0); }
  /// Labels are columns of int32. Without `from`, the rows were in no cluster.
  void move(const train::Batch& batch, const Matrix& from, const Matrix& to);
  /// A new matrix of float64: clusters x (features, weight, count).
  Matrix totals() const;

 private:
  /// On the CPU, the totals. A GPU adds in any order, so there they are whole numbers of `units_`.
  Matrix held_, units_, inverse_units_;
  /// On a GPU, the counts of the buckets that moves are sorted into.
  Matrix counts_;
};

template <cpu::Isa, class T>
void move_rows_simd(const train::Batch& batch, const int* from, const int* to, const Matrix& sums);
cuda::KernelSource cluster_sums_source(const char* entry, DType dtype);

}  // namespace anymat::learn
