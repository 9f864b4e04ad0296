#include "learn/svd/subspace.h"

#include <algorithm>
#include <cmath>

#include "anymat/ops.h"
#include "anymat/random.h"
#include "matrix/checks.h"
#include "matrix/symmetric.h"

namespace anymat::learn {
namespace {

/// With the small shift, a column that rounding has made dependent survives as noise, which the next pass can
/// use.
Matrix orthonormal(const Matrix& columns) {
  const Matrix gram = matmul(columns.t(), columns).to(Device::cpu());
  gram.diagonal() *= 1 + 1e-13;
  return matmul(columns, inverse_cholesky(gram, 0).t().to(columns.device()));
}

Matrix with_fixed_signs(const Matrix& vectors) {
  return vectors * where(max(vectors, Axis::rows) < -min(vectors, Axis::rows), -1.0, 1.0);
}

/// Eigenvalues have errors in proportion to the largest, which hide those of features in far smaller units.
bool hides_features(const Matrix& scatter, const Directions& found) {
  if (!(min(found.squares).item() < 1e-9 * max(found.squares).item())) return false;
  const Matrix sizes = scatter.diagonal();
  return any(logical_and(sizes > 0, sizes < max(sizes) * 1e-6)).item() != 0;
}

Directions leading_directions(const Matrix& scatter, std::int64_t count) {
  const Eigenpairs pairs = leading_eigenpairs(scatter, count);
  const std::int64_t size = scatter.rows();
  return {with_fixed_signs(pairs.vectors.slice_cols(count - 1, -1, -1)),
          maximum(pairs.values.slice_cols(size - 1, size - 1 - count, -1), 0)};
}

}  // namespace

Directions directions_of(const Matrix& scatter, std::int64_t count) {
  Directions found = leading_directions(scatter, count);
  if (!hides_features(scatter, found)) return found;
  // The space of the small ones is right, so they are found again within it.
  const std::int64_t size = scatter.rows();
  const auto large = static_cast<std::int64_t>(sum(found.squares > max(found.squares) * 1e-6).item());
  const Matrix rest =
      (count == size ? found : leading_directions(scatter, size)).vectors.slice_cols(large, size).copy();
  const Matrix inner = matmul(rest.t(), matmul(scatter, rest));
  const Directions small = directions_of((inner + inner.t()) * 0.5, count - large);
  found.vectors.slice_cols(large, count).assign(with_fixed_signs(matmul(rest, small.vectors)));
  found.squares.slice_cols(large, count).assign(small.squares);
  return found;
}

Subspace::Subspace(train::Batches& data, const Matrix& origin, const Matrix& extra_rows, std::int64_t width,
                   std::uint64_t seed)
    : data_(data),
      origin_(is_omitted(origin) ? data.zeros(1, data.features()) : data.placed(origin)),
      extra_rows_(is_omitted(extra_rows) ? data.zeros(0, data.features()) : data.placed(extra_rows)),
      basis_(Random(seed).normal(data.zeros(data.features(), width)) / std::sqrt(data.features())) {}

void Subspace::set_giants_apart(const Moments& moments, bool centres, std::int64_t count) {
  const std::vector<double> keys = (centres ? moments.variance : moments.mean_square()).to_vector<double>();
  std::vector<std::int64_t> features = largest_of(keys, count);
  std::erase_if(features, [&](std::int64_t feature) { return keys[feature] == 0; });
  for (const std::int64_t feature : features) {
    if (keys[feature] < 1e4 * keys[features.back()]) break;
    basis_.slice_rows(feature, feature + 1).assign(0);
    const Matrix column = basis_.slice_cols(giants_, giants_ + 1);
    column.assign(0);
    column.slice_rows(feature, feature + 1).assign(1);
    ++giants_;
  }
  if (giants_ > 0 || centres || count == 1) return;
  const double offset = norm(moments.mean).item(), spread = std::sqrt(sum(moments.variance).item());
  if (!(spread > 0 && offset > 30 * spread)) return;
  const Matrix along = data_.placed(moments.mean.t() / offset);
  basis_ -= along * matmul(along.t(), basis_);
  start_from(along);
  giants_ = 1;
}

Matrix Subspace::next_basis() const {
  if (is_omitted(image_)) return basis_;
  // Where the data has no variance at all, the basis stays as it is.
  const Matrix basis = orthonormal(image_ / (held_ > 0 ? held_ : 1) + basis_ * 1e-14);
  return data_.placed(giants_ > 0 ? orthonormal(basis) : basis);
}

double Subspace::refine() {
  basis_ = next_basis();
  const Matrix offsets = matmul(origin_, basis_), image = data_.zeros(basis_.rows(), basis_.cols());
  const Matrix sums = data_.zeros(1, basis_.cols());
  data_.for_each([&](const train::Batch& batch) {
    const Matrix scores = batch.x.times(basis_);
    sum(scores -= offsets, Axis::rows, sums, 1, 1);
    batch.x.transposed_times(scores, image, 1, 1);
  });
  data_.sum_over_ranks(image -= origin_.t() * sums);
  image_ = matmul(extra_rows_.t(), matmul(extra_rows_, basis_), image, 1, 1).astype(DType::float64);
  held_ = sum(sum(image_ * basis_, Axis::rows).slice_cols(giants_, basis_.cols())).item();
  return held_;
}

// Nyström's approximation Y (Q'Y)^-1 Y' gains half a pass on the Ritz vectors. The shift keeps Q'Y positive.
Directions Subspace::directions(std::int64_t count) const {
  const double scale = held_ > 0 ? held_ : 1, shift = std::max(epsilon_of(data_.dtype()), 1e-10);
  const Matrix basis = basis_.astype(DType::float64), image = image_ / scale + basis * shift;
  const Matrix core = matmul(basis.t(), image).to(Device::cpu()),
               root = inverse_cholesky((core + core.t()) * 0.5, 0);
  const Matrix factor = matmul(image, root.t().to(data_.device()));
  const Directions inner = directions_of(matmul(factor.t(), factor), count);
  const Matrix vectors = matmul(factor, inner.vectors);
  return {with_fixed_signs(orthonormal(vectors)), maximum(inner.squares - shift, 0) * scale};
}

bool Subspace::has_settled(std::int64_t count, std::int64_t random_columns, std::int64_t passes) const {
  // The result is another pass ahead of the vectors that are judged.
  constexpr double small_residual = 0.005;
  const Matrix basis = basis_.astype(DType::float64), core = matmul(basis.t(), image_);
  const Directions inner = directions_of((core + core.t()) * 0.5, core.rows());
  const std::vector<double> squares = inner.squares.to_vector<double>();
  const double first_share = std::sqrt(static_cast<double>(random_columns) / basis.rows());
  if (!(first_share * std::pow(squares[count - 1] / squares.back(), passes - 1) >= 1)) return false;
  const Matrix mixes = inner.vectors.slice_cols(0, count);
  const Matrix images = matmul(image_, mixes), outside = images - matmul(basis, matmul(core, mixes));
  return max(norm(outside, Axis::rows) / norm(images, Axis::rows)).item() < small_residual;
}

Matrix Subspace::squares_along(const Matrix& vectors) const {
  const Matrix columns = data_.placed(vectors), offsets = matmul(origin_, columns);
  Matrix squares = data_.zeros(1, vectors.cols(), DType::float64);
  data_.for_each([&](const train::Batch& batch) {
    add_sum(squares, square(batch.x.times(columns) - offsets), Axis::rows);
  });
  add_sum(data_.sum_over_ranks(squares), square(matmul(extra_rows_, columns)), Axis::rows);
  return squares;
}

}  // namespace anymat::learn
