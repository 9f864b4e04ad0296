#include "ica/highpass.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "anymat/eeg.h"
#include "ica/fir.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/fail.h"

namespace anymat::eeg {
namespace {

using std::numbers::pi;

/// Bounds the memory of each thread's transforms.
constexpr double most_taps = 500'000;

/// In Hz: the stop band ends this far under the cut-off, at which the pass band begins.
double transition_width(double cutoff) { return std::min(std::max(cutoff / 4, 2.0), cutoff); }

/// A Hamming window needs 3.3 periods of the transition's width. Rounded step by step as in MNE, since
/// common settings fall on a tie.
double tap_count(double sample_rate, double cutoff) {
  const double nyquist = sample_rate / 2;
  const double transition = (cutoff / nyquist - (cutoff - transition_width(cutoff)) / nyquist) / 2;
  return 2 * std::floor(std::rint(3.3 / transition) / 2) + 1;
}

void check_segments(const Matrix& data, std::vector<Span> segments) {
  if (data.dtype() != DType::float32 || !data.device().is_cpu() ||
      (data.cols() > 1 && data.col_stride() != 1)) {
    fail<InvalidArgument>(
        "highpass needs float32 rows without gaps on the CPU, not {} with a column stride of {}",
        data.describe(), data.col_stride());
  }
  std::ranges::sort(segments, {}, &Span::begin);
  std::int64_t free_from = 0;
  for (const auto& [begin, end] : segments) {
    if (begin < free_from || end <= begin || end > data.cols()) {
      fail<InvalidArgument>(
          "highpass: the segment {} to {} is empty, overlaps another, or is outside 0 to {}", begin, end,
          data.cols());
    }
    free_from = end;
  }
}

std::vector<double> twiddles_for(std::int64_t size) {
  std::vector<double> twiddles;
  for (std::int64_t points = size; points > 4; points /= 4) {
    for (std::int64_t k = 0; k < points / 4; ++k) {
      for (int power = 1; power <= 3; ++power) {
        const double angle = -2 * pi * (k * power) / points;
        twiddles.insert(twiddles.end(), {std::cos(angle), std::sin(angle)});
      }
    }
  }
  return twiddles;
}

}  // namespace

void check_highpass(double sample_rate, double cutoff) {
  if (!(cutoff > 0)) fail<InvalidArgument>("the high-pass must be above 0 Hz, not {:g}", cutoff);
  if (!(sample_rate > 0)) {
    fail<InvalidArgument>(
        "a high-pass needs the sample rate, which this file lacks; give it (--sample-rate HZ)");
  }
  if (cutoff >= sample_rate / 2) {
    fail<InvalidArgument>(
        "a high-pass at {:g} Hz leaves nothing of data sampled at {:g} Hz; choose under {:g} Hz", cutoff,
        sample_rate, sample_rate / 2);
  }
  if (!(tap_count(sample_rate, cutoff) <= most_taps)) {
    fail<InvalidArgument>(
        "a high-pass at {:g} Hz on data sampled at {:g} Hz needs over {} taps; raise it, or turn it off with "
        "0",
        cutoff, sample_rate, most_taps);
  }
}

// All, less a low-pass whose gain at 0 Hz is exactly 1.
std::vector<double> highpass_taps(double sample_rate, double cutoff) {
  check_highpass(sample_rate, cutoff);
  const auto half = static_cast<std::int64_t>(tap_count(sample_rate, cutoff)) / 2;
  const double radians_per_sample = 2 * pi * (cutoff - transition_width(cutoff) / 2) / sample_rate;
  std::vector<double> taps;
  double sum = 0;
  for (std::int64_t lag = -half; lag <= half; ++lag) {
    const double sinc = lag == 0 ? 1 : std::sin(radians_per_sample * lag) / (radians_per_sample * lag);
    taps.push_back(sinc * (0.54 + 0.46 * std::cos(pi * lag / half)));
    sum += taps.back();
  }
  for (double& tap : taps) tap /= -sum;
  taps[half] += 1;
  return taps;
}

void highpass(const Matrix& data, double sample_rate, double cutoff, const std::vector<Span>& segments,
              Progress& progress) {
  check_segments(data, segments);
  const std::vector<double> taps = highpass_taps(sample_rate, cutoff);
  if (segments.empty()) return;
  if (const Span longest = std::ranges::max(segments, {}, &Span::size); longest.size() < std::ssize(taps)) {
    progress.warn(format_text(
        "the high-pass filter spans {:.3g} s, more than the longest continuous stretch of data ({:.3g} s), "
        "which it may distort; use a higher cut-off, or none",
        taps.size() / sample_rate, longest.size() / sample_rate));
  }
  progress.update("Filtering", 0);

  std::int64_t size = 256;
  while (size < 2 * std::ssize(taps)) size *= 4;
  const std::vector<double> twiddles = twiddles_for(size);
  std::vector<double> spectrum(size);
  const Fir fir{std::ssize(taps) / 2, size, twiddles.data(), spectrum.data()};
  float* const values = data.host_data<float>();

  cpu::dispatch([&]<cpu::Isa isa>() {
    using Kernel = FirKernel<isa>;
    Kernel::transform_taps(taps.data(), fir, spectrum.data());
    const std::int64_t lanes = Kernel::lanes();
    cpu::parallel_for((data.rows() + lanes - 1) / lanes, [&](std::int64_t group) {
      const FirRows rows{values + group * lanes * data.row_stride(), data.row_stride(),
                         std::min(lanes, data.rows() - group * lanes)};
      Kernel::filter(fir, rows, segments.data(), std::ssize(segments), progress);
    });
  });
}

}  // namespace anymat::eeg
