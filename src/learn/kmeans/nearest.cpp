#include "learn/kmeans/nearest.h"

#include <utility>

#include "anymat/indexing.h"
#include "anymat/ops.h"
#include "anymat/sparse_ops.h"
#include "learn/launch.h"
#include "learn/statistics.h"
#include "matrix/checks.h"

namespace anymat::learn {
namespace {

/// Half the squared distances, less the part that all centres share.
Matrix scores_of(const Features& x, const Centres& centres) {
  const Matrix products = x.times(x.is_sparse() ? centres.columns : centres.shifted().t());
  return subtract(centres.bias(), products, products);
}

/// |c|^2, corrected at the nonzeros by x (x - 2c). In float64, as a feature far from zero cancels in it.
Matrix sparse_distances(const SparseMatrix& x, const Matrix& centres, const Matrix& labels) {
  Matrix out = Matrix::empty(x.rows(), 1, x.dtype(), x.device());
  if (x.rows() == 0) return out;
  const Matrix places = take_or_nan(labels.t(), x.row_indices(), Axis::cols).astype(DType::int64) * x.cols();
  const Matrix own = take_or_nan(centres.reshape(1, centres.size()), places + x.columns(), Axis::cols);
  const Matrix values = x.values().astype(DType::float64),
               norms = squared_norms(centres.astype(DType::float64));
  const Matrix corrections = sum(x.with_values(values * (values - own * 2)), Axis::cols);
  out.assign(maximum(corrections + take_or_nan(norms, labels, Axis::rows), 0));
  return out;
}

}  // namespace

Centres::Centres(Matrix given, Matrix middle, bool for_sparse)
    : values(std::move(given)), origin(std::move(middle)) {
  if (!for_sparse) return;
  columns = Matrix::empty(values.cols(), values.rows(), values.dtype(), values.device());
  subtract(values.t(), origin.t(), columns);
  kept_bias = bias();
}

Matrix Centres::shifted() const { return values - origin; }

Matrix Centres::bias() const {
  if (!is_omitted(kept_bias)) return kept_bias;
  const Matrix moved = shifted();
  return sum(moved * multiply_add(moved, 0.5, origin), Axis::cols).t();
}

Matrix nearest_plain(const Features& x, const Centres& centres) {
  return argmin(scores_of(x, centres), Axis::cols, Matrix::empty(x.rows(), 1, DType::int32, x.device()));
}

Matrix nearest(const Features& x, const Centres& centres, SearchMemory* memory) {
  Matrix labels = Matrix::empty(x.rows(), 1, DType::int32, x.device());
  if (x.rows() == 0) return labels;
  if (!x.is_sparse() && x.device().is_cpu()) {
    run_on_cpu(x.dtype(),
               [&]<cpu::Isa isa, class T> { nearest_simd<isa, T>(x.values(), centres, memory, labels); });
    return labels;
  }
  SearchMemory passing;
  if (!x.is_sparse() && try_nearest_cuda(x.values(), centres, memory != nullptr ? *memory : passing, labels))
    return labels;
  // The scores of a slice stay in cache.
  const std::int64_t slice = divide_up(x.device().is_cpu() ? 1 << 20 : 1 << 25, centres.values.rows());
  for (std::int64_t first = 0; first < x.rows(); first += slice) {
    const std::int64_t end = std::min(x.rows(), first + slice);
    labels.slice_rows(first, end).assign(nearest_plain(x.slice_rows(first, end), centres));
  }
  return labels;
}

Matrix squared_distances(const Features& x, const Centres& centres) {
  const Matrix norms = x.is_sparse()
                           ? sparse_distances(x.sparse(), centres.origin,
                                              Matrix::full(x.rows(), 1, 0, DType::int32, x.device()))
                           : squared_norms(x.values() - centres.origin);
  return maximum(multiply_add(scores_of(x, centres), 2, norms), 0);
}

Matrix squared_distances(const Features& x, const Centres& centres, const Matrix& labels) {
  if (x.is_sparse()) return sparse_distances(x.sparse(), centres.values, labels);
  Matrix out = Matrix::empty(x.rows(), 1, x.dtype(), x.device());
  if (x.rows() == 0) return out;
  if (!x.device().is_cpu()) {
    distances_cuda(x.values(), centres.values, labels, out);
    return out;
  }
  run_on_cpu(x.dtype(),
             [&]<cpu::Isa isa, class T> { distances_simd<isa, T>(x.values(), centres.values, labels, out); });
  return out;
}

}  // namespace anymat::learn
