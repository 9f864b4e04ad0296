#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "anymat/io.h"

namespace anymat {

struct WarningLog : Progress {
  std::vector<std::string> warnings;

  void warn(const std::string& message) override { warnings.push_back(message); }
};

/// A file with these bytes, for as long as it lives.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& bytes, const std::string& extension = ".edf")
      : path_(std::filesystem::temp_directory_path() /
              fmt::format("anymat-test-{}{}", std::random_device()(), extension)) {
    std::ofstream(path_, std::ios::binary) << bytes;
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Reads every signal of a file with these bytes.
inline io::Recording read_all(const std::string& bytes, Progress& progress) {
  const ScratchFile scratch(bytes);
  const auto file = io::RecordingFile::open(scratch.path(), progress);
  std::vector<std::size_t> all(file->signals().size());
  std::iota(all.begin(), all.end(), 0);
  return file->read(all, progress);
}

/// The message with which a file of these bytes is refused.
inline std::string refusal_of(const std::string& bytes) {
  try {
    Progress silent;
    read_all(bytes, silent);
  } catch (const Error& error) {
    return error.what();
  }
  return "not refused";
}

/// Noise from -2000 to 2000, the same on every call.
inline int noise_at(std::size_t signal, std::int64_t sample) {
  const std::uint64_t mixed = (signal * 1'000'003 + sample + 1) * 0x9E3779B97F4A7C15;
  return static_cast<int>(((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 32) % 4001) - 2000;
}

/// The fields of a signal's header. Text, so that tests can spoil them.
struct EdfSignal {
  std::string label = "Cz", unit = "uV", transducer{};
  int samples_per_record = 50;
  std::string physical_minimum = "-3276.8", physical_maximum = "3276.7";
  std::string digital_minimum = "-32768", digital_maximum = "32767";
};

struct Edf {
  std::vector<EdfSignal> signals = {{"Fz"}, {"Cz"}, {"Pz"}};
  int records = 10;
  std::string declared_records{}, record_seconds = "1", variant{};
  bool is_bdf = false;
  std::function<int(std::size_t signal, std::int64_t sample)> digital = noise_at;
  /// The bytes of a signal labelled "EDF Annotations".
  std::function<std::string(std::size_t signal, int record)> annotations{};

  std::string bytes() const {
    const int width = is_bdf ? 3 : 2;
    std::string file = fmt::format("{:184}{:<8}{:44}{:8}{:8}{:<4}", "0", 256 * (signals.size() + 1), variant,
                                   declared_records.empty() ? std::to_string(records) : declared_records,
                                   record_seconds, signals.size());
    if (is_bdf) file.replace(0, 8, "\377BIOSEMI");
    const auto add = [&](std::size_t size, const auto& field) {
      for (const EdfSignal& signal : signals) file += padded(std::invoke(field, signal), size, ' ');
    };
    const auto blank = [](const EdfSignal&) { return ""; };
    add(16, &EdfSignal::label);
    add(80, &EdfSignal::transducer);
    add(8, &EdfSignal::unit);
    add(8, &EdfSignal::physical_minimum);
    add(8, &EdfSignal::physical_maximum);
    add(8, &EdfSignal::digital_minimum);
    add(8, &EdfSignal::digital_maximum);
    add(80, blank);
    add(8, [](const EdfSignal& signal) { return std::to_string(signal.samples_per_record); });
    add(32, blank);

    for (int record = 0; record < records; ++record) {
      for (std::size_t index = 0; index < signals.size(); ++index) {
        const int count = signals[index].samples_per_record;
        if (signals[index].label.ends_with("DF Annotations")) {
          file += padded(annotations(index, record), count * width, '\0');
          continue;
        }
        for (int i = 0; i < count; ++i) {
          const int value = digital(index, record * count + i);
          for (int byte = 0; byte < width; ++byte) file += static_cast<char>(value >> 8 * byte);
        }
      }
    }
    return file;
  }

  /// The list that starts each record's annotations.
  static std::string time_stamp(double seconds) { return fmt::format("+{}\x14\x14{}", seconds, '\0'); }

  static std::string note(double onset, double duration, const std::string& text) {
    return fmt::format("{:+}\x15{}\x14{}\x14{}", onset, duration, text, '\0');
  }

  static std::string padded(std::string text, std::size_t size, char padding) {
    text.resize(size, padding);
    return text;
  }
};

}  // namespace anymat
