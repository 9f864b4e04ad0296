#pragma once

#include "anymat/features.h"
#include "runtime/cpu/isa.h"
#include "runtime/cuda/gpu.h"

namespace anymat::learn {

/// Centres, ready to be searched. Half of the squared distance from x to centre j is |x - origin|^2 / 2 +
/// bias[j] - x . shifted[j], which stays accurate where the data lies far from zero.
struct Centres {
  /// `given` is clusters x features, and `middle` a row near the data.
  Centres(Matrix given, Matrix middle, bool for_sparse);

  Matrix shifted() const;
  Matrix bias() const;

  Matrix values, origin;
  /// For sparse features, where they cost more than a batch: shifted(), transposed, and bias().
  Matrix columns, kept_bias;
};

/// What a search can keep about some rows, to be quicker when they come again with the same origin.
struct SearchMemory {
  /// On the CPU: each row's label, a bound on its distance to that centre and one for each group of the
  /// others, its squared distance from the origin, and the centres that these were for.
  Matrix labels, upper, lower, norms, centres;
  /// On a GPU: the rows in float16, the factor that they were scaled by, and each one's Sizes.
  Matrix tiles, scale, sizes;
};

/// The nearest centre of each row, as a new column of int32. Of centres that are as near as the type can
/// tell, any.
Matrix nearest(const Features& x, const Centres& centres, SearchMemory* memory = nullptr);
/// The same in matrix operations.
Matrix nearest_plain(const Features& x, const Centres& centres);

/// Rows x clusters.
Matrix squared_distances(const Features& x, const Centres& centres);
/// From each row to the centre that its label names, as a column.
Matrix squared_distances(const Features& x, const Centres& centres, const Matrix& labels);

template <cpu::Isa, class T>
void nearest_simd(const Matrix& x, const Centres& centres, SearchMemory* memory, const Matrix& labels);
template <cpu::Isa, class T>
void distances_simd(const Matrix& x, const Matrix& centres, const Matrix& labels, const Matrix& out);

/// Screens float32 rows on tensor cores, and decides near ties in float32. False if the card has none.
bool try_nearest_cuda(const Matrix& x, const Centres& centres, SearchMemory& memory, const Matrix& labels);
void distances_cuda(const Matrix& x, const Matrix& centres, const Matrix& labels, const Matrix& out);

/// The tiles of a row are `chunks` of `steps`. Shared memory has `slots` for a chunk of a stage.
struct SearchPlan {
  int arch, steps, chunks, slots;
};

SearchPlan plan_search(const cuda::GpuInfo& gpu, std::int64_t cols);
cuda::KernelSource search_source(const SearchPlan& plan);
cuda::KernelSource tiles_source(const char* entry, int arch);
cuda::KernelSource distances_source(const char* entry, DType dtype, bool is_aligned);

}  // namespace anymat::learn
