#pragma once

#include <chrono>
#include <filesystem>
#include <future>

#include "anymat/output_folder.h"
#include "anymat/study.h"
#include "ica/study/relay.h"
#include "ica/study/schedule.h"
#include "ica/study/source.h"
#include "ica/study/summary.h"

namespace anymat::eeg {

/// Throws InvalidArgument for settings that suit no recording.
void check_settings(const ICA& ica);

/// From the header alone, and without warnings, which are given when the file is read. Throws if the
/// memory could not hold it.
Choice preview(const std::filesystem::path& file, const Options& options);

/// Throws unless a result could be saved there.
io::OutputFolder result_folder(const std::filesystem::path& folder);

/// The way of one recording from its file to its saved result.
struct Job {
  Source& source;
  std::filesystem::path folder;
  bool in_study = false;
  /// In a study, that of the result which may be replaced.
  Origin earlier{};
  /// No other recording is being fitted with it.
  bool alone = false;
  /// The summary's time counts from here.
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  /// Awaited before the fit, so that its choice of a device is no race.
  const std::future<void>* gpu_start = nullptr;

  Outcome run(const Settings& settings, Relay::Voice& voice, const Admission& wait_for_admission) const;
};

}  // namespace anymat::eeg
