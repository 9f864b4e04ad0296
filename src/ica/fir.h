#pragma once

#include <cstdint>

#include "anymat/eeg.h"
#include "runtime/cpu/isa.h"

namespace anymat::eeg {

/// A symmetric filter, ready for convolution by FFT.
struct Fir {
  /// Taps on each side of the middle one.
  std::int64_t half;
  /// Points of a transform: a power of 4, and at least twice the taps.
  std::int64_t size;
  /// For n = size, size / 4 ... 16, and k under n / 4: the complex w^k, w^2k, w^3k, with w = exp(-2 pi i /
  /// n).
  const double* twiddles;
  /// From FirKernel::transform_taps().
  const double* spectrum;
};

struct FirRows {
  float* first;
  std::int64_t stride, count;
};

/// Each SIMD lane holds one channel, so that the result depends on neither lanes nor threads.
template <cpu::Isa>
struct FirKernel {
  static std::int64_t lanes();
  /// Writes fir.size gains, scaled and ordered for filter().
  static void transform_taps(const double* taps, const Fir& fir, double* spectrum);
  /// Filters the segments of up to lanes() rows in place.
  static void filter(const Fir& fir, const FirRows& rows, const Span* segments, std::int64_t segment_count,
                     const Progress& progress);
};

}  // namespace anymat::eeg
