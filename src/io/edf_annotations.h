#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "anymat/io.h"

namespace anymat::io {

/// What the annotation signals of an EDF+ or BDF+ file say. Times are seconds from the file's start.
class EdfTimeline {
 public:
  /// Only in a `discontinuous` file (EDF+D) do records start at any time but the previous one's end.
  EdfTimeline(double record_seconds, bool discontinuous)
      : record_seconds_(record_seconds), discontinuous_(discontinuous) {}

  /// Takes the bytes of the next record's annotation signals.
  void add_record(const std::vector<std::string>& annotation_signals);
  /// The first record, from 0, whose annotations were not understood.
  std::optional<std::size_t> first_garbled_record() const { return first_garbled_record_; }
  /// Sets the gaps and annotations of signals with this many samples in a record.
  void mark(Recording& recording, std::int64_t samples_per_record) const;

 private:
  struct Note {
    double onset, duration;
    std::string text;
  };

  /// Adds the notes of one time-stamped list, and returns its onset. Nothing if it is garbled.
  std::optional<double> add_list(std::string_view list);
  std::int64_t sample_at(double time, std::int64_t samples_per_record) const;

  double record_seconds_;
  bool discontinuous_;
  std::vector<double> record_starts_;
  std::vector<Note> notes_;
  std::optional<std::size_t> first_garbled_record_;
};

}  // namespace anymat::io
