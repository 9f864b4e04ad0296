#include "learn/kmeans/candidates.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "anymat/indexing.h"
#include "anymat/ops.h"
#include "learn/kmeans/arguments_shared.h"
#include "learn/launch.h"

namespace anymat::learn {

cuda::KernelSource candidates_source(const char* entry, DType dtype) {
  return {"learn/kmeans/candidates.cu", entry, std::string("#define ELEMENT ") + element_type(dtype)};
}

Matrix draw_candidates(const Matrix& shares, const Matrix& weights, std::int64_t count, std::uint64_t seed,
                       std::uint64_t stream) {
  Matrix drawn = Matrix::empty(count, 1, DType::int64, shares.device());
  if (!shares.device().is_cpu()) {
    launch_over(shares.device(), candidates_source("draw_candidates", shares.dtype()),
                {1, 1, 8 * shares.size(), draw_threads},
                DrawArguments{.shares = shares.address(),
                              .weights = weights.address(),
                              .rows = shares.size(),
                              .count = count,
                              .seed = seed,
                              .stream = stream,
                              .drawn = address_of<Int64>(drawn)});
    return drawn;
  }
  std::vector<double> sums = shares.to_vector<double>();
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  if (!(sums.back() > 0 && std::isfinite(sums.back())) && shares.address() != weights.address())
    return draw_candidates(weights, weights, count, seed, stream);
  auto* const rows = drawn.host_data<std::int64_t>();
  for (std::int64_t i = 0; i < count; ++i)
    rows[i] = std::upper_bound(sums.begin(), sums.end() - 1, uniform_at(seed, stream, i) * sums.back()) -
              sums.begin();
  return drawn;
}

void choose_candidates(const Matrix& candidates, const Matrix& distances, const Matrix& weights,
                       const Matrix& closest, const Matrix& seeds) {
  const std::int64_t count = seeds.size(), each = candidates.size() / count;
  if (closest.device().is_cpu()) {
    for (std::int64_t i = 0; i < count; ++i) {
      const Matrix outcomes = minimum(distances.slice_rows(i * each, (i + 1) * each), closest);
      const Matrix best = argmin(sum(outcomes * weights, Axis::cols));
      take_or_nan(outcomes, best, Axis::rows, closest);
      take_or_nan(candidates.slice_rows(i * each, (i + 1) * each), best, Axis::rows,
                  seeds.slice_rows(i, i + 1));
    }
    return;
  }
  const std::int64_t blocks = std::min<std::int64_t>(divide_up(closest.size(), kmeans_threads), 256);
  const Matrix inertias = Matrix::empty(count * each, blocks, closest.dtype(), closest.device());
  const cuda::KernelSource source = candidates_source("choose_candidate", closest.dtype());
  for (int step = 0; step <= count; ++step) {
    launch_over(closest.device(), source, {blocks, 1, 8 * each * closest.size() / blocks, kmeans_threads},
                ChoiceArguments{.distances = distances.address(),
                                .weights = weights.address(),
                                .candidates = address_of<Int64>(candidates),
                                .rows = closest.size(),
                                .blocks = static_cast<int>(blocks),
                                .each = static_cast<int>(each),
                                .count = static_cast<int>(count),
                                .step = step,
                                .closest = closest.address(),
                                .inertias = inertias.address(),
                                .seeds = address_of<Int64>(seeds)});
  }
}

}  // namespace anymat::learn
