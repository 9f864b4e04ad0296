#include "learn/kmeans/cluster_sums.h"

#include <bit>

#include "anymat/ops.h"
#include "learn/kmeans/arguments_shared.h"
#include "learn/launch.h"
#include "matrix/checks.h"

namespace anymat::learn {

cuda::KernelSource cluster_sums_source(const char* entry, DType dtype) {
  return {"learn/kmeans/cluster_sums.cu", entry, std::string("#define ELEMENT ") + element_type(dtype)};
}

ClusterSums::ClusterSums(std::int64_t clusters, const Moments& moments, std::int64_t rows) {
  const Device device = moments.mean.device();
  const std::int64_t width = moments.mean.cols();
  held_ = Matrix::full(clusters, width + 2, 0, device.is_cpu() ? DType::float64 : DType::int64, device);
  if (device.is_cpu()) return;
  // By Cauchy and Schwarz, no sum of a column exceeds the weight times its root mean square.
  units_ = Matrix::full(1, width + 2, moments.weight, DType::float64, device);
  units_.slice_cols(0, width) *= sqrt(moments.mean_square());
  units_.slice_cols(width + 1, width + 2).assign(rows);
  units_ = maximum(units_, 1e-280) * 0x1p-61;
  inverse_units_ = reciprocal(units_);
}

Matrix ClusterSums::totals() const { return held_.device().is_cpu() ? held_.copy() : held_ * units_; }

void ClusterSums::move(const train::Batch& batch, const Matrix& from, const Matrix& to) {
  const Features& x = batch.x;
  if (x.rows() == 0) return;
  if (x.device().is_cpu()) {
    return run_on_cpu(x.dtype(), [&]<cpu::Isa isa, class T> {
      move_rows_simd<isa, T>(batch, address_of<int>(from), address_of<int>(to), held_);
    });
  }
  MoveArguments arguments{.values = x.values().address(),
                          .weights = batch.weights.address(),
                          .offsets = x.is_sparse() ? address_of<Int64>(x.sparse().offsets()) : nullptr,
                          .columns = x.is_sparse() ? address_of<int>(x.sparse().columns()) : nullptr,
                          .from = address_of<int>(from),
                          .to = address_of<int>(to),
                          .rows = x.rows(),
                          .pitch = x.values().row_stride(),
                          .cols = x.cols(),
                          .inverse_units = address_of<double>(inverse_units_),
                          .sums = address_of<unsigned long long>(held_)};
  const auto launch = [&](const char* entry, const sparse::Spread& spread) {
    launch_over(x.device(), cluster_sums_source(entry, x.dtype()), spread, arguments);
  };
  constexpr int warps = kmeans_threads / 32;
  if (x.is_sparse() || x.rows() < 1 << 15 || x.rows() >= 1 << 29)
    return launch("move_rows",
                  {x.rows(), warps, 64 * (x.values().size() / x.rows() + 2), kmeans_threads, 8192});

  // Few counters would make their atomic additions wait for one another.
  arguments.spread = static_cast<int>(std::bit_ceil<std::uint64_t>(divide_up(1 << 14, held_.rows())));
  const std::int64_t buckets = held_.rows() * arguments.spread;
  if (is_omitted(counts_)) counts_ = Matrix::full(1, buckets, 0, DType::int32, x.device());
  const Matrix starts = Matrix::empty(1, buckets + 1, DType::int32, x.device());
  const Matrix moves = Matrix::empty(is_omitted(from) ? 1 : 2, x.rows(), DType::int64, x.device());
  arguments.counts = address_of<int>(counts_);
  arguments.starts = address_of<int>(starts), arguments.total = arguments.starts + buckets;
  arguments.moves = address_of<Move>(moves);
  launch("count_moves", {x.rows(), kmeans_threads, 72, kmeans_threads});
  launch("allot_buckets", {buckets, kmeans_threads, 8, kmeans_threads});
  launch("sort_moves", {x.rows(), kmeans_threads, 200, kmeans_threads});
  const std::int64_t strips = std::min<std::int64_t>(divide_up(x.cols(), 128), 1024);
  launch("add_moves", {divide_up(moves.size(), 32), warps, 32 * 64 * x.cols() / strips, kmeans_threads,
                       divide_up(1024, strips), strips});
}

}  // namespace anymat::learn
