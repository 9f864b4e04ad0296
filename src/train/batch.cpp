#include "train/batch.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "anymat/indexing.h"
#include "anymat/ops.h"
#include "matrix/checks.h"
#include "runtime/sizes.h"

namespace anymat::train {

Matrix times(const Features& x, const sparse::Table& table) {
  return x.is_sparse() ? sparse::multiply(x.sparse(), table) : x.times(table.stored());
}

const SparseMatrix& Batch::transposed() const {
  return kept_transpose ? *kept_transpose : kept_transpose.emplace(x.sparse().t());
}

void Batch::transposed_times(const sparse::Table& table, const Matrix& out, double beta) const {
  if (!table.is_rounded()) return void(x.transposed_times(table.stored(), out, 1, beta));
  sparse::multiply(transposed(), table, out, 1, beta);
}

Matrix Compact::rows_of(const Matrix& all) const {
  return is_omitted(columns) ? all : take_or_nan(all, columns, Axis::rows);
}

Matrix Batch::weighted(const Matrix& rows) const { return has_weights() ? rows * weights : rows; }

// A bit a column, so that the width costs little even where it is many millions.
Compact Batch::compact(bool pays) const {
  if (!pays) return {x};
  if (kept_compact) return *kept_compact;
  const SparseMatrix& all = x.sparse();
  const Matrix host = all.columns().to(Device::cpu()), renumbered = Matrix::empty(1, all.nnz(), DType::int32);
  const std::span<const int> columns(host.host_data<int>(), all.nnz());
  std::vector<std::uint64_t> is_used(divide_up(all.cols(), 64));
  for (const int column : columns) is_used[column / 64] |= std::uint64_t{1} << column % 64;
  std::vector<int> used, used_before(is_used.size());
  for (std::size_t word = 0; word < is_used.size(); ++word) {
    used_before[word] = static_cast<int>(used.size());
    for (std::uint64_t bits = is_used[word]; bits != 0; bits &= bits - 1)
      used.push_back(static_cast<int>(word * 64) + std::countr_zero(bits));
  }
  std::ranges::transform(columns, renumbered.host_data<int>(), [&](unsigned column) {
    return used_before[column / 64] +
           std::popcount(is_used[column / 64] & ~(~std::uint64_t{0} << column % 64));
  });
  return kept_compact.emplace(
      Compact{SparseMatrix::from_csr_unchecked(std::ssize(used), all.offsets(), renumbered.to(all.device()),
                                               all.values()),
              Matrix::from(used, 1, std::ssize(used), all.device())});
}

}  // namespace anymat::train
