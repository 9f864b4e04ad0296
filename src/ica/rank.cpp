#include "ica/rank.h"

#include <algorithm>
#include <cmath>

#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "runtime/cpu/thread_pool.h"

namespace anymat::ica {
namespace {

// A direction counts if it varies this much more than rounding alone would make it.
constexpr double rounding_margin = 3;
// Variance under this share of the largest is taken for arithmetic noise, whatever the file says.
constexpr double least_relative_variance = 1e-10;
// Data that were filtered after they were rounded show it only as a jump among the smallest variances.
constexpr double jump_below = 1e-9, jump = 1e4;
// Less of a jump tells if what is left is the sum of the channels, which an average reference makes 0.
constexpr double jump_of_sum = 30, least_cosine = 0.9999;

/// Whether a combination of the channels, a column, is their plain sum.
bool is_sum(const Matrix& weights) {
  return std::abs(sum(weights).item()) >
         least_cosine * norm(weights).item() * std::sqrt(static_cast<double>(weights.size()));
}

}  // namespace

void infer_resolutions(const Matrix& x, std::vector<IcaChannel>& channels) {
  // With fewer levels, the signal itself may be what is discrete.
  constexpr std::int64_t samples = 2048, least_levels = 32;
  const Matrix some = x.slice_rows(0, x.rows(), std::max<std::int64_t>(1, x.rows() / samples)).t();
  std::vector<double> values = some.to_vector<double>();
  cpu::parallel_for(some.rows(), [&](std::int64_t channel) {
    const auto begin = values.begin() + channel * some.cols();
    std::sort(begin, begin + some.cols());
    const auto end = std::unique(begin, begin + some.cols());
    if (end - begin < least_levels) return;
    double step = HUGE_VAL;
    for (auto value = begin + 1; value != end; ++value) step = std::min(step, value[0] - value[-1]);
    // Any set of values has a least gap; rounded ones have it again and again.
    std::int64_t repeats = 0;
    for (auto value = begin + 1; value != end; ++value) repeats += value[0] - value[-1] < 1.2 * step ? 1 : 0;
    if (repeats >= least_levels / 2)
      channels[channel].resolution = std::max(channels[channel].resolution, step);
  });
}

std::int64_t find_rank(const ChannelMoments& moments, const std::vector<IcaChannel>& channels, DType dtype) {
  // On the correlations, so that neither units nor one loud channel matter.
  const Matrix deviations = sqrt(moments.covariance.diagonal());
  const auto [values, vectors] = eigh(moments.covariance / deviations / deviations.t());

  std::vector<double> stated, units;
  std::ranges::transform(channels, std::back_inserter(stated), &IcaChannel::resolution);
  std::ranges::transform(channels, std::back_inserter(units), &IcaChannel::unit);
  const Matrix stored = (abs(moments.mean) + deviations) * (dtype == DType::float32 ? 0x1p-23 : 0x1p-52);
  const Matrix steps = maximum(Matrix::from(stated, 1, std::ssize(stated)), stored) / deviations;
  const auto rounding = matmul(square(steps) / 12, square(vectors)).to_vector<double>();
  const auto variances = values.to_vector<double>();

  double floor = least_relative_variance * variances.back();
  for (std::size_t i = 0; variances[i] < jump_below * variances.back(); ++i) {
    if (variances[i + 1] > jump * variances[i]) floor = std::max(floor, variances[i]);
  }
  if (variances.size() > 2 && variances[1] > jump_of_sum * variances[0] &&
      is_sum(vectors.slice_cols(0, 1) / deviations.t() / Matrix::from(units, std::ssize(units), 1))) {
    floor = std::max(floor, variances[0]);
  }
  std::int64_t rank = 0;
  for (std::size_t i = 0; i < variances.size(); ++i) {
    if (variances[i] > std::max(floor, rounding_margin * rounding[i])) ++rank;
  }
  return rank;
}

}  // namespace anymat::ica
