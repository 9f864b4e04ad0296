#include "io/edf_annotations.h"

#include <algorithm>
#include <cmath>

#include "io/text.h"

namespace anymat::io {

// A list is "+onset[\x15duration]\x14[text\x14]...", and ends in a zero byte.
std::optional<double> EdfTimeline::add_list(std::string_view list) {
  if (!list.starts_with('+') && !list.starts_with('-')) return {};
  std::string_view times = take_until(list, '\x14');
  const auto onset = parse_number<double>(take_until(times, '\x15'));
  const auto duration = times.empty() ? 0 : parse_number<double>(times);
  if (!onset || !duration) return {};
  while (!list.empty()) {
    const std::string_view text = trim(take_until(list, '\x14'));
    if (!text.empty()) notes_.push_back({*onset, std::max(*duration, 0.0), std::string(text)});
  }
  return onset;
}

void EdfTimeline::add_record(const std::vector<std::string>& annotation_signals) {
  std::optional<double> stamp;
  for (std::string_view bytes : annotation_signals) {
    while (!bytes.empty()) {
      const std::string_view list = take_until(bytes, '\0');
      if (trim(list).empty()) continue;
      const std::optional<double> onset = add_list(list);
      if (!onset && !first_garbled_record_) first_garbled_record_ = record_starts_.size();
      // A record's time is that of its first list, whose first text is empty.
      if (!stamp && list.find('\x14') == list.find("\x14\x14")) stamp = onset;
    }
  }
  if (record_starts_.empty()) {
    record_starts_.push_back(stamp.value_or(0));
  } else {
    const double previous = record_starts_.back();
    record_starts_.push_back(discontinuous_ && stamp ? *stamp : previous + record_seconds_);
  }
}

// A time in a gap goes to the first sample after the gap.
std::int64_t EdfTimeline::sample_at(double time, std::int64_t samples_per_record) const {
  std::int64_t record = 0;
  // Bisection by hand, as a damaged file's times need not rise, which std::upper_bound requires.
  for (std::int64_t end = std::ssize(record_starts_); end - record > 1;) {
    const std::int64_t middle = (record + end) / 2;
    (record_starts_[middle] <= time ? record : end) = middle;
  }
  const double part = (time - record_starts_[record]) / record_seconds_;
  return record * samples_per_record + (part > 0 ? std::llrint(std::min(part, 1.0) * samples_per_record) : 0);
}

void EdfTimeline::mark(Recording& recording, std::int64_t samples_per_record) const {
  // Writers round their time stamps, some to milliseconds.
  const double tolerance = std::max(record_seconds_ / samples_per_record / 2, 1e-3);
  for (std::int64_t record = 1; record < std::ssize(record_starts_); ++record) {
    const double pause = record_starts_[record] - record_starts_[record - 1] - record_seconds_;
    if (std::abs(pause) > tolerance) recording.gaps.push_back(record * samples_per_record);
  }
  for (const Note& note : notes_) {
    const std::int64_t begin = sample_at(note.onset, samples_per_record);
    const std::int64_t end = sample_at(note.onset + note.duration, samples_per_record);
    recording.annotations.push_back({begin, std::max(begin, end), note.text});
  }
}

}  // namespace anymat::io
