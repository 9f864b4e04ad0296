#pragma once

#include "anymat/sparse.h"
#include "learn/rows/algorithms_shared.h"
#include "matrix/sparse/table.h"
#include "runtime/cpu/isa.h"
#include "runtime/cuda/gpu.h"

namespace anymat::learn {

/// The matrices are contiguous, of the sparse one's type, and as wide as the table: see RowArguments.
struct RowWork {
  RowTask task;
  sparse::Table table;
  Matrix own, factors{}, ratios{};
  std::int64_t steps{};
  double constant{}, tolerance{};
};

/// The widest table, before it is padded.
constexpr double most_factors = 2048;

/// Runs a task on each row. No bit depends on the other rows, or on the thread count.
void run_rows(const SparseMatrix& x, const RowWork& work);

/// A copy of x with zeros after its columns, up to a width that a table may have.
Matrix padded(const Matrix& x, DType dtype, Device device);

template <cpu::Isa, class T>
void run_rows_simd(RowTask task, const RowArguments& arguments);
cuda::KernelSource rows_source(const char* entry, RowTask task, DType dtype, std::int64_t width,
                               bool is_rounded);

}  // namespace anymat::learn
