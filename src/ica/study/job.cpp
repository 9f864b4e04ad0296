#include "ica/study/job.h"

#include <chrono>
#include <future>

#include "anymat/io.h"
#include "anymat/terminal.h"
#include "ica/study/folders.h"
#include "runtime/fail.h"
#include "runtime/os.h"
#include "runtime/settings.h"

namespace anymat::eeg {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

/// Another program may have taken a study's folder since it was assigned.
void refuse_result_of_another(const fs::path& folder, const Origin& origin, const Origin& earlier) {
  const std::optional<Summary> saved = read_summary(folder);
  if (!saved || saved->origin.path == origin.path || saved->origin.path == earlier.path) return;
  fail("'{}' has meanwhile been given the result of '{}'; run the command again", to_utf8(folder),
       saved->file);
}

void warn_of_cleaned_copy(const fs::path& folder, Progress& progress) {
  if (std::error_code absent; fs::exists(folder / removal_file, absent))
    progress.warn(format_text("the cleaned copy in '{}' was made with an earlier fit", to_utf8(folder)));
}

/// They number the components of the fit that is about to be replaced, and --remove will use the new one.
void set_report_aside(const fs::path& folder, Progress& progress) {
  const fs::path solution = path_from_utf8(read_summary(folder).value_or(Summary()).ica_file).filename();
  if (solution.empty()) return;
  for (const fs::path& name : {fs::path("report.html"), solution}) {
    if (!fs::is_regular_file(folder / name)) continue;
    fs::path aside = fs::path("earlier-") += name;
    while (fs::exists(folder / aside)) aside = fs::path("earlier-") += aside;
    fs::rename(folder / name, folder / aside);
    progress.warn(format_text("'{}' is of an earlier fit, whose components may differ, and is now '{}'",
                              to_utf8(folder / name), to_utf8(aside)));
  }
}

Job job_for_one(Source& source, const fs::path& out, const Progress& progress) {
  const StudyFolders folders(out);
  if (!folders.hold_a_study()) return {source, out};
  const fs::path folder = folders.assign({&source, 1}, progress).front();
  return {source, folder, true, read_summary(folder).value_or(Summary()).origin};
}

}  // namespace

void check_settings(const ICA& ica) {
  try {
    ica.fit(Matrix());
  } catch (const BadData&) {
    // The settings are checked before the data.
    return;
  }
}

Choice preview(const fs::path& file, const Options& options) {
  Progress silent;
  Choice choice = choose(*io::RecordingFile::open(file, silent), options, silent);
  // Known here, it does not cost the minutes that hashing such a file would take.
  if (const std::int64_t bytes = std::ssize(choice.signals) * choice.samples * size_of(DType::float32);
      bytes > os::physical_memory()) {
    fail<OutOfMemory>(
        "the {} channels of '{}' take {}, but there is only {} of memory; choose fewer, or shorten or "
        "resample the recording",
        choice.signals.size(), to_utf8(file), format_bytes(bytes), format_bytes(os::physical_memory()));
  }
  return choice;
}

io::OutputFolder result_folder(const fs::path& folder) {
  return {folder, {unmixing_file, mixing_file, summary_file}};
}

Outcome Job::run(const Settings& settings, Relay::Voice& voice, const Admission& wait_for_admission) const {
  voice.throw_if_cancelled();
  const io::OutputFolder out = result_folder(folder);
  out.protect(source.file());
  // This also brings the file into the system's cache while earlier ones are fitted.
  const Origin& origin = source.origin(voice);
  const Clock::duration checking = Clock::now() - start;
  wait_for_admission();
  const Clock::time_point admitted = Clock::now();

  const auto file = io::RecordingFile::open(source.file(), voice);
  const Prepared input = prepare(*file, settings.preparation, voice);
  ICA ica = settings.ica;
  ica.channels = input.channels;
  if (gpu_start != nullptr) gpu_start->wait();
  const Decomposition result = ica.fit(input.data.t(), voice);

  warn_of_cleaned_copy(folder, voice);
  const double seconds = std::chrono::duration<double>(checking + (Clock::now() - admitted)).count();
  std::string summary;
  out.publish([&](const fs::path& staging) {
    io::write_npy(staging / unmixing_file, result.unmixing);
    io::write_npy(staging / mixing_file, result.mixing);
    if (in_study) refuse_result_of_another(folder, origin, earlier);
    voice.throw_if_cancelled();
    set_report_aside(folder, voice);
    summary = summary_text({source.file(), folder, origin, in_study, alone}, file->signals(), input, ica,
                           result, seconds, voice.warnings());
    io::write_text(staging / summary_file, summary);
  });
  return {source.file(), Outcome::Status::fitted, folder, summary};
}

Destination destination_of(const fs::path& file, const fs::path& out, bool self_contained,
                           Progress& progress) {
  Source source(file);
  const Job job = job_for_one(source, out, progress);
  warn_of_cleaned_copy(job.folder, progress);
  return {file, job.folder, self_contained ? source.origin(progress) : Origin{source.path()}, job.in_study};
}

Outcome decompose(const fs::path& file, const fs::path& out, const Settings& settings, Progress& progress) {
  const Clock::time_point start = Clock::now();
  check_settings(settings.ica);
  result_folder(out);
  if (settings.ica.device) choose_device(settings.ica.device, 0, progress);
  const Choice choice = preview(file, settings.preparation);
  // A GPU starts while the file is read. ICA::fit() makes the choice again, and reports any trouble.
  const std::future<void> gpu_start = std::async(std::launch::async, [&] {
    Progress silent;
    const Load load{std::ssize(choice.signals), choice.samples};
    if (!settings.ica.device) choose_device({}, gpu_gain_seconds({load}, settings.ica), silent);
  });

  Source source(file);
  Job job = job_for_one(source, out, progress);
  job.alone = true;
  job.start = start;
  job.gpu_start = &gpu_start;
  Outcome outcome;
  Relay relay(progress);
  relay.run([&] {
    Relay::Voice voice(relay);
    outcome = job.run(settings, voice, [] {});
  });
  return outcome;
}

}  // namespace anymat::eeg
