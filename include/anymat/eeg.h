#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "anymat/export.h"
#include "anymat/ica.h"
#include "anymat/io.h"
#include "anymat/matrix.h"
#include "anymat/progress.h"

namespace anymat::eeg {

/// The samples from `begin` up to `end`.
struct Span {
  std::int64_t begin = 0, end = 0;

  std::int64_t size() const { return end - begin; }
  friend bool operator==(const Span&, const Span&) = default;
};

/// Filters each row of `data`, float32 channels x samples on the CPU, in place and in float64. The filter
/// is MNE's default: zero-phase, a Hamming-windowed FIR, with ends extended by point reflection.
/// Each of `segments`, which must not overlap, is filtered on its own; other samples stay as they are.
ANYMAT_API void highpass(const Matrix& data, double sample_rate, double cutoff,
                         const std::vector<Span>& segments, Progress& progress);

struct Options {
  /// Labels of the channels to use. Case and decoration do not matter: "fp1" finds "EEG Fp1-Ref".
  /// "0-31" stands for labels that are those numbers. Default: the EEG and MEG channels.
  std::vector<std::string> channels{};
  std::vector<std::string> exclude{};
  /// In Hz; 0 turns the filter off. Default: 1 if the file gives its sample rate, else 0.
  std::optional<double> highpass{};
  /// In Hz, for a file that does not give it.
  std::optional<double> sample_rate{};
};

struct LeftOut {
  /// In RecordingFile::signals().
  std::size_t signal = 0;
  /// Such as "ECG", "flat" or "excluded".
  std::string reason;
};

/// A recording ready for ICA: set ICA::channels to `channels`, and fit `data.t()`.
struct Prepared {
  /// Channels x samples, float32, in the file's physical units: centred, filtered, without bad spans.
  Matrix data;
  /// For each row, its place in RecordingFile::signals(), and its description. In the file's order.
  std::vector<std::size_t> signals;
  std::vector<IcaChannel> channels;
  std::vector<LeftOut> left_out;
  /// Those in effect, in Hz, or 0.
  double sample_rate = 0, highpass = 0;
  /// How many samples lay in spans whose annotation starts with "bad".
  std::int64_t bad_samples = 0;
};

/// Chooses the channels, reads them, leaves out flat ones, high-passes each continuous stretch, and drops
/// the spans marked bad. Holds one float32 copy of the data.
ANYMAT_API Prepared prepare(const io::RecordingFile& file, const Options& options, Progress& progress);

}  // namespace anymat::eeg
