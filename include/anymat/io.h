#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "anymat/export.h"
#include "anymat/matrix.h"
#include "anymat/progress.h"

namespace anymat::io {

/// The most signals that can be read at once.
constexpr std::int64_t max_channels = 4096;

/// One signal, as its file's header describes it. Text is UTF-8 without control characters.
struct Signal {
  /// In a .npy file, the row's number from 0.
  std::string label;
  std::string transducer{};
  /// As the file spells it, such as "uV". May be empty.
  std::string unit{};
  /// In Hz. 0: the file does not say.
  double sample_rate = 0;
  std::int64_t samples = 0;
  /// False if the header's ranges are empty. The values are then the stored integers.
  bool calibrated = true;
};

/// A note on the samples from `begin` up to `end`, which are equal if it marks a moment.
struct Annotation {
  std::int64_t begin = 0, end = 0;
  std::string text;
};

/// Signals of one sample rate, in their physical units.
struct Recording {
  /// Channels x samples, float32, on the CPU. Each row has had its mean taken off.
  Matrix data;
  /// Each channel's mean, which float32 could not have held beside small signals.
  std::vector<double> offsets{};
  /// The step to which each channel's values were rounded, in the file or in float32.
  std::vector<double> resolutions{};
  /// The first sample after each pause in the recording, in rising order.
  std::vector<std::int64_t> gaps{};
  std::vector<Annotation> annotations{};
};

/// An EDF, EDF+, BDF or .npy (channels x samples) file whose header has been read.
class ANYMAT_API RecordingFile {
 public:
  /// Tells the format by the content. Throws Error, with the cause, for a file that cannot be read.
  static std::unique_ptr<RecordingFile> open(const std::filesystem::path& path, Progress& progress);

  RecordingFile() = default;
  RecordingFile(const RecordingFile&) = delete;
  RecordingFile& operator=(const RecordingFile&) = delete;
  virtual ~RecordingFile() = default;

  /// All but those that hold annotations.
  virtual const std::vector<Signal>& signals() const = 0;
  /// Reads the signals at these places in signals(), which must share a sample rate. Refuses NaN and
  /// infinity. Needs little memory besides the result.
  virtual Recording read(const std::vector<std::size_t>& chosen, Progress& progress) const = 0;
};

/// Writes any view, from any device, as a row-major NumPy array of the matrix's type.
ANYMAT_API void write_npy(const std::filesystem::path& path, const Matrix& matrix);

}  // namespace anymat::io
