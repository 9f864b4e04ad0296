#include "ica/highpass.h"

#include <cmath>

#include "anymat/eeg.h"
#include "support/properties.h"
#include "support/recordings.h"

namespace anymat::eeg {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The definition, one sample at a time.
double filtered_at(const double* x, std::int64_t length, std::int64_t sample,
                   const std::vector<double>& taps) {
  const std::int64_t last = length - 1;
  const double mean = std::accumulate(x, x + length, 0.0) / length;
  double sum = 0;
  std::int64_t i = sample - std::ssize(taps) / 2;
  for (const double tap : taps) {
    const bool is_out_of_reach = i < -last || i > 2 * last;
    sum += tap * (is_out_of_reach ? mean
                  : i < 0         ? 2 * x[0] - x[-i]
                  : i > last      ? 2 * x[last] - x[2 * last - i]
                                  : x[i]);
    ++i;
  }
  return sum;
}

Matrix noise(std::int64_t rows, std::int64_t cols) {
  Matrix data = Matrix::empty(rows, cols, DType::float32);
  Random(1).normal(data);
  return data;
}

TEST(Highpass, HasTheTapsOfMne) {
  struct Case {
    double sample_rate, cutoff;
    std::size_t count;
    double first, middle;
  };
  // From mne.filter.create_filter(None, sample_rate, cutoff, None), without its zeros at both ends.
  for (const Case& mne : {
           Case{160, 1, 529, 8.636912107034852e-05, 0.993719106262676},
           Case{250, 1, 825, 5.552491065237147e-05, 0.9959798293951475},
           Case{500, 0.5, 3301, 1.3818059543292516e-05, 0.9989951297110371},
           Case{2048, 1, 6759, 6.748548108843112e-06, 0.9995093410490579},
           Case{250, 3, 413, 9.898571237972172e-05, 0.9840162094261526},
           Case{128, 20, 85, 0.0006058816755600501, 0.7264236754237432},
       }) {
    const std::vector<double> taps = highpass_taps(mne.sample_rate, mne.cutoff);
    ASSERT_EQ(taps.size(), mne.count);
    EXPECT_NEAR(taps.front(), mne.first, 1e-14);
    EXPECT_NEAR(taps[taps.size() / 2], mne.middle, 1e-14);
  }
}

TEST(Highpass, EqualsDirectConvolutionOfEachSegment) {
  check_property(40, [] {
    const double cutoff = pick(0, 1) == 0 ? pick(1, 3) : pick(4, 19);
    const std::int64_t samples = pick(1, 2500);
    const Matrix data = noise(pick(1, 10), samples + 3).slice_cols(1, samples + 1);
    std::vector<Span> segments;
    for (std::int64_t begin = pick(0, 1); begin < samples; begin = segments.back().end + pick(0, 1)) {
      segments.push_back({begin, std::min(samples, begin + pick(1, pick(0, 1) == 0 ? 70 : 2500))});
    }
    const std::vector<double> before = data.to_vector<double>();
    Progress silent;
    highpass(data, 40, cutoff, segments, silent);

    std::vector<double> expected = before;
    const std::vector<double> taps = highpass_taps(40, cutoff);
    const std::int64_t row = pick(0, data.rows() - 1) * samples;
    for (const Span& segment : segments) {
      for (std::int64_t i = 0; i < segment.size(); ++i) {
        expected[row + segment.begin + i] =
            filtered_at(&before[row + segment.begin], segment.size(), i, taps);
      }
    }
    const std::vector<double> after = data.to_vector<double>();
    for (std::int64_t i = row; i < row + samples; ++i) {
      RC_ASSERT(std::abs(after[i] - expected[i]) <= 0x1p-24 * std::abs(expected[i]) + 1e-13);
    }
  });
}

TEST(Highpass, GivesAChannelTheSameBytesWhateverItsNeighboursAndTheThreads) {
  const Matrix all = noise(19, 20'000);
  const Matrix one = all.slice_rows(13, 14).copy();
  const int threads = thread_count();
  Progress silent;
  set_thread_count(3);
  highpass(all, 256, 1, {{0, 20'000}}, silent);
  set_thread_count(1);
  highpass(one, 256, 1, {{0, 20'000}}, silent);
  set_thread_count(threads);
  EXPECT_TRUE(one.to_vector<float>() == all.slice_rows(13, 14).to_vector<float>());
}

TEST(Highpass, WarnsOfDataShorterThanTheFilter) {
  WarningLog log;
  highpass(noise(2, 300), 100, 1, {{0, 300}}, log);
  EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("spans 3.31 s")));
}

TEST(Highpass, RefusesWhatItCannotFilter) {
  const Matrix data = noise(2, 100);
  Progress progress;
  for (const double cutoff : {0.0, -1.0, 50.0, 1e-9, std::nan("")}) {
    EXPECT_THROW(highpass(data, 100, cutoff, {{0, 100}}, progress), InvalidArgument) << cutoff;
  }
  EXPECT_THROW(highpass(data, 100, 1, {{0, 101}}, progress), InvalidArgument);
  EXPECT_THROW(highpass(data, 100, 1, {{40, 100}, {0, 41}}, progress), InvalidArgument);
  EXPECT_THROW(highpass(data.t(), 100, 1, {{0, 2}}, progress), InvalidArgument);
  EXPECT_THROW(highpass(data.astype(DType::float64), 100, 1, {{0, 100}}, progress), InvalidArgument);
  progress.cancel();
  EXPECT_THROW(highpass(data, 100, 1, {{0, 100}}, progress), Cancelled);
}

}  // namespace
}  // namespace anymat::eeg
