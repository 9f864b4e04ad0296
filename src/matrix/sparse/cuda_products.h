#pragma once

#include <cstdint>

#include "matrix/sparse/backend.h"
#include "runtime/cuda/gpu.h"

namespace anymat::sparse {

/// How a kernel that is made of rows.cuh is compiled; that file explains the names.
struct RowPlan {
  DType dtype;
  int pack, lanes, packs, team, in_flight;
  bool is_rounded = false;

  std::int64_t tile_width() const { return std::int64_t{pack} * lanes * packs; }
  cuda::KernelSource source(const char* file, const char* entry) const;
};

/// A sparse matrix's sizes, and dense rows of `width` elements that can be loaded `pack` at a time.
struct RowWork {
  std::int64_t rows, cols, nnz, width;
  int pack;
  DType dtype;
  /// The dense rows are bfloat16.
  bool is_rounded = false;
};

/// With fewer, a call lasts as long as its longest piece, and caches hardly warm up.
constexpr std::int64_t few_nonzeros = 1 << 22;

/// The choices were measured on an H100.
RowPlan plan_product(const RowWork& work);
RowPlan plan_sample(const RowWork& work);

/// A dense matrix of int32 is a rounded Table's.
void multiply_cuda(const Structure& structure, const Product& product);
void sample_cuda(const Structure& structure, const Matrix& left, const Matrix& right, const Matrix& out);

}  // namespace anymat::sparse
