#include "learn/statistics.h"

#include <algorithm>
#include <numeric>

#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "anymat/sparse_ops.h"
#include "learn/moments/column_sums.h"
#include "learn/moments/scatter.h"
#include "matrix/random_shared.h"
#include "runtime/fail.h"

namespace anymat::learn {

Matrix Moments::mean_square() const { return variance + square(mean); }

void add_sum(const Matrix& total, const Matrix& x, Axis axis) {
  if (x.size() > 0) sum(x, axis, total, 1, 1);
}

void add_weight(const Matrix& total, const io::Samples& batch) {
  if (batch.weights.cols() > 0) return add_sum(total, batch.weights);
  total += batch.rows();
}

// Dense sums are taken around the first rows' mean, so that an offset does not swamp the variance. Sparse
// ones are in float64 instead.
Moments moments_of(train::Batches& data) {
  const std::int64_t width = data.features();
  const Matrix totals = data.zeros(1, 2, DType::float64), weight = totals.slice_cols(0, 1);
  const Matrix both = data.zeros(2, width, DType::float64), origin = data.zeros(1, width);
  const Matrix sums = both.slice_rows(0, 1), squares = both.slice_rows(1, 2);
  data.add_up(sums, [&](const train::Batch& batch) {
    const Matrix& values = batch.x.values();
    add_weight(weight, batch);
    totals.slice_cols(1, 2) += values.size();
    if (batch.x.is_sparse()) {
      const Matrix weights = batch.weighted(Matrix::full(batch.rows(), 1, 1, DType::float64, data.device()));
      const Features wide = batch.x.with_values(values.astype(DType::float64));
      sums += wide.transposed_times(weights).t();
      squares += wide.with_values(square(wide.values())).transposed_times(weights).t();
      return;
    }
    if (batch.index == 0)
      mean(values.slice_rows(0, std::min<std::int64_t>(batch.rows(), 256)), Axis::rows, origin);
    both += column_sums(values, origin, batch.weights);
  });
  const Matrix own_weight = weight.copy(), offset = sums / maximum(own_weight, 1e-300),
               own_mean = origin + offset;
  const std::vector<double> all = data.sum_over_ranks(totals).to_vector<double>();
  if (!(all[0] > 0)) fail<BadData>("the sample weights are all zero; at least one must be above 0");
  const Matrix whole_mean = data.sum_over_ranks(own_mean * (own_weight / all[0]));
  const Matrix deviations = squares - sums * offset + own_weight * square(own_mean - whole_mean);
  Moments moments{all[0], whole_mean, maximum(data.sum_over_ranks(deviations), 0) / all[0], all[1]};
  const double size = sum(moments.mean_square()).item();
  const bool is_narrow = data.dtype() == DType::float32;
  const char *const type = is_narrow ? "float32" : "float64", *const or_widen =
                                                                  is_narrow ? ", or use float64" : "";
  if (!(size * data.total_rows() < (is_narrow ? 1e37 : 1e307)))
    fail<BadData>("the squares of the data overflow {}; scale it down{}", type, or_widen);
  if (size < (is_narrow ? 1e-36 : 1e-300) && max(abs(whole_mean)).item() > 0)
    fail<BadData>("the squares of the data vanish in {}; scale it up{}", type, or_widen);
  return moments;
}

io::Samples one_in_each(const train::Batch& batch, std::int64_t stride) {
  io::Samples all{batch.x, {}, batch.weights};
  if (stride == 1) return all;
  std::vector<std::int64_t> rows;
  for (std::int64_t run = batch.first_row / stride; run * stride < batch.first_row + batch.rows(); ++run) {
    const auto offset = static_cast<std::int64_t>(uniform_draw<double>(philox(0, 0, run), 0, true) * stride);
    const std::int64_t row = run * stride + offset - batch.first_row;
    if (row >= 0 && row < batch.rows()) rows.push_back(row);
  }
  return all.take_rows(Matrix::from(rows, 1, std::ssize(rows)));
}

Matrix covariance_of(train::Batches& data, const Matrix& origin, std::int64_t stride,
                     const Moments* moments) {
  const std::int64_t width = data.features();
  // Short sums in the origin's type, and theirs in float64.
  const std::int64_t chunk =
      std::max<std::int64_t>((data.device().is_cpu() ? 1 << 19 : 1 << 25) / width, 2048);
  const Matrix total = data.zeros(width, width, DType::float64), weight = data.zeros(1, 1, DType::float64);
  data.for_each([&](const train::Batch& batch) {
    const io::Samples all = one_in_each(batch, stride);
    add_weight(weight, all);
    if (moments != nullptr && !batch.x.is_sparse() && !batch.has_weights() &&
        try_add_scatter_cuda(total, all.x.values(), origin,
                             sqrt((moments->variance + square(moments->mean - origin)) * moments->weight)))
      return;
    for (std::int64_t first = 0; first < all.rows(); first += chunk) {
      const io::Samples part = all.slice_rows(first, std::min(all.rows(), first + chunk));
      const Matrix centred = part.x.to_dense() - origin;
      if (batch.has_weights()) centred *= sqrt(part.weights);
      total += matmul(centred.t(), centred);
    }
  });
  return data.sum_over_ranks(total) / maximum(data.sum_over_ranks(weight), 1e-300);
}

Matrix squared_norms(const Features& x) {
  if (!x.is_sparse()) return sum(square(x.values()), Axis::cols);
  return sum(x.sparse().with_values(square(x.values())), Axis::cols);
}

std::vector<std::int64_t> largest_of(const std::vector<double>& keys, std::int64_t count) {
  std::vector<std::int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  count = std::min<std::int64_t>(count, std::ssize(keys));
  std::ranges::partial_sort(order, order.begin() + count, [&](std::int64_t a, std::int64_t b) {
    return keys[a] > keys[b] || (!(keys[b] > keys[a]) && a < b);
  });
  order.resize(count);
  return order;
}

Matrix numbers_below(std::int64_t count, Device device) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return Matrix::from(numbers, 1, count, device);
}

}  // namespace anymat::learn
