#include "ica/whitening.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "runtime/fail.h"

namespace anymat::ica {
namespace {

// Channels of no stated type that differ in size by this, with none between, differ in unit. Between two
// large sets of channels, as MEG's magnetometers and gradiometers are, less of a gap tells.
constexpr double unit_gap = 100, gap_between_sets = 3;
constexpr std::size_t large_set = 12;

/// Calls use(centred piece, first row) on pieces small enough to add little to the memory in use.
template <class Use>
void for_each_centred(const Matrix& x, const Matrix& mean, DType dtype, std::string_view stage,
                      Progress& progress, const Use& use) {
  const std::int64_t rows = std::min(x.rows(), std::clamp<std::int64_t>(x.rows() / 8, 1024, 16384));
  const Matrix centre = mean.to(x.device());
  // In the layout of x, so that nothing is transposed.
  const Matrix buffer = x.row_stride() < x.col_stride() ? Matrix::empty(x.cols(), rows, dtype, x.device()).t()
                                                        : Matrix::empty(rows, x.cols(), dtype, x.device());
  for (std::int64_t first = 0; first < x.rows(); first += rows) {
    progress.update(stage, static_cast<double>(first) / static_cast<double>(x.rows()));
    const Matrix piece = x.slice_rows(first, std::min(x.rows(), first + rows));
    use(subtract(piece, centre, buffer.slice_rows(0, piece.rows())), first);
  }
}

void require_finite(const Matrix& x, const Matrix& per_channel, const std::vector<IcaChannel>& channels) {
  const auto broken = [](double value) { return !std::isfinite(value); };
  const std::vector<double> summary = per_channel.to_vector<double>();
  const std::int64_t channel = std::ranges::find_if(summary, broken) - summary.begin();
  if (channel == x.cols()) return;
  const std::vector<double> values = x.slice_cols(channel, channel + 1).to_vector<double>();
  const auto found = std::ranges::find_if(values, broken);
  if (found == values.end())
    fail<BadData>("channel {} holds values too large to square; rescale it", channels[channel].label);
  fail<BadData>("channel {} is {} at sample {}; repair or remove the channel or the sample",
                channels[channel].label, std::isnan(*found) ? "NaN" : "infinite", found - values.begin());
}

/// The k rows of `basis` (m x k) that span it best, chosen by pivoted Gram-Schmidt, in their order.
Matrix most_independent_rows(const Matrix& basis) {
  const Matrix rest = basis.copy(), chosen = Matrix::empty(basis.cols(), basis.cols(), DType::float64);
  std::vector<std::int64_t> rows;
  while (std::ssize(rows) < basis.cols()) {
    const std::vector<double> lengths = sum(square(rest), Axis::cols).to_vector<double>();
    rows.push_back(std::ranges::max_element(lengths) - lengths.begin());
    const Matrix direction = rest.slice_rows(rows.back(), rows.back() + 1) / std::sqrt(lengths[rows.back()]);
    matmul(matmul(rest, direction.t()), direction, rest, -1, 1);
  }
  std::ranges::sort(rows);
  for (std::int64_t i = 0; i < basis.cols(); ++i)
    chosen.slice_rows(i, i + 1).assign(basis.slice_rows(rows[i], rows[i] + 1));
  return chosen;
}

/// The rotation that makes sphered signals most like single channels. EEG sources lie nearer to
/// those than to principal components, so the fit ends sooner and better.
Matrix rotation_to_channels(const Matrix& basis) {
  if (basis.rows() == basis.cols()) return basis;
  const Matrix rows = most_independent_rows(basis);
  const auto [values, vectors] = eigh(matmul(rows.t(), rows));
  return matmul(rows, matmul(vectors / sqrt(values), vectors.t()));
}

}  // namespace

ChannelMoments measure_channels(const Matrix& x, const std::vector<IcaChannel>& channels,
                                Progress& progress) {
  const Matrix centre = mean(x, Axis::rows, Matrix::empty(1, x.cols(), DType::float64, x.device()));
  require_finite(x, centre, channels);
  const Matrix products = Matrix::full(x.cols(), x.cols(), 0, DType::float64, x.device());
  for_each_centred(x, centre, DType::float64, "Covariance", progress,
                   [&](const Matrix& piece, std::int64_t) { products += matmul(piece.t(), piece); });
  const Matrix covariance = products.to(Device::cpu()) / static_cast<double>(x.rows() - 1);
  require_finite(x, covariance.diagonal(), channels);
  return {centre.to(Device::cpu()), covariance};
}

Matrix type_scales(const ChannelMoments& moments, const std::vector<IcaChannel>& channels) {
  std::vector<double> variances = moments.covariance.diagonal().to_vector<double>();
  for (std::size_t i = 0; i < channels.size(); ++i) variances[i] *= channels[i].unit * channels[i].unit;
  std::vector<std::size_t> rising(channels.size());
  std::iota(rising.begin(), rising.end(), 0);
  std::ranges::stable_sort(rising, {}, [&](std::size_t i) { return variances[i]; });

  std::map<std::string, std::vector<std::vector<std::size_t>>> groups_by_type;
  for (std::size_t place = 0; place < rising.size(); ++place) {
    const std::size_t i = rising[place];
    auto& groups = groups_by_type[channels[i].type];
    const bool between_sets =
        !groups.empty() && groups.back().size() >= large_set && rising.size() - place >= large_set;
    const double gap = between_sets ? gap_between_sets : unit_gap;
    if (groups.empty() ||
        (channels[i].type.empty() && variances[i] > gap * gap * variances[groups.back().back()])) {
      groups.emplace_back();
    }
    groups.back().push_back(i);
  }
  std::vector<double> scales(channels.size());
  for (const auto& [type, groups] : groups_by_type) {
    for (const auto& group : groups) {
      double variance = 0;
      for (const std::size_t i : group) variance += variances[i] / static_cast<double>(group.size());
      for (const std::size_t i : group) scales[i] = channels[i].unit / std::sqrt(variance);
    }
  }
  return Matrix::from(scales, 1, std::ssize(scales));
}

Sphere find_sphere(const ChannelMoments& moments, const Matrix& scales, std::int64_t components) {
  const auto [values, vectors] = eigh(moments.covariance * scales * scales.t());
  const std::int64_t channels = scales.cols();
  const Matrix basis = vectors.slice_cols(channels - components, channels);
  const Matrix variances = values.slice_cols(channels - components, channels);
  if (!(min(variances).item() > 1e-15 * max(variances).item())) {
    fail<BadData>(
        "some channels are so much larger than the rest that those are lost; leave them out or rescale them");
  }
  const Matrix rotation = rotation_to_channels(basis), sizes = sqrt(variances) / 2;
  return {matmul(rotation / sizes, basis.t()) * scales, matmul(basis * sizes, rotation.t()) / scales.t()};
}

void apply_sphere(const Matrix& x, const Matrix& mean, const Sphere& sphere, const Matrix& sphered,
                  Progress& progress) {
  const Matrix forward = sphere.forward.astype(x.dtype()).to(x.device());
  for_each_centred(x, mean, x.dtype(), "Sphering", progress, [&](const Matrix& piece, std::int64_t first) {
    sphered.slice_rows(first, first + piece.rows()).assign(matmul(piece, forward.t()));
  });
}

}  // namespace anymat::ica
