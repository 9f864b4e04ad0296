#include "train/checkpoints.h"

#include <utility>

#include "anymat/terminal.h"
#include "runtime/cuda/disk_cache.h"
#include "runtime/fail.h"
#include "train/agreement.h"

namespace anymat::train {
namespace {

constexpr const char* job_key = "checkpoint.job";

Record read_checkpoint(const std::filesystem::path& file) try {
  return io::read_record(file);
} catch (const Cancelled&) {
  throw;
} catch (const Error& error) {
  fail("cannot resume from the checkpoint; name another file for it ({})", error.what());
}

}  // namespace

Checkpoints::Checkpoints(Checkpointing settings, const Model& model,
                         std::function<std::string()> data_identity, Ranks& ranks, Progress& progress)
    : settings_(std::move(settings)),
      options_(settings_.file.empty() ? "" : io::pack_record(options_of(model))),
      data_identity_(std::move(data_identity)),
      ranks_(ranks),
      progress_(progress) {}

const std::string& Checkpoints::job() {
  if (job_.empty()) job_ = cuda::fingerprint(options_ + data_identity_());
  return job_;
}

std::optional<Record> Checkpoints::find() {
  if (settings_.file.empty()) return {};
  std::error_code ignored;
  const bool reads = ranks_.rank() == 0 && std::filesystem::exists(settings_.file, ignored);
  if (ranks_.sum_of(reads ? 1 : 0) == 0) return {};
  Record state = reads ? read_checkpoint(settings_.file) : Record();
  if (ranks_.size() > 1)
    state = io::unpack_record(ranks_.gather(reads ? io::pack_record(state) : "").front());
  if (!state.contains(job_key))
    fail("'{}' is a finished model, not a checkpoint; name another file", to_utf8(settings_.file));
  if (value_in<std::string>(state, job_key) == job()) return state;
  progress_.warn(format_text("starting afresh, as the checkpoint '{}' is of other options or data",
                             to_utf8(settings_.file)));
  return {};
}

bool Checkpoints::is_due() {
  if (settings_.file.empty()) return false;
  const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - last_;
  return ranks_.sum_of(passed.count() >= settings_.seconds ? 1 : 0) > 0;
}

void Checkpoints::write(Record state) {
  state[job_key] = job();
  try {
    if (ranks_.rank() == 0) io::write_record(settings_.file, state);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    if (!std::exchange(has_warned_, true)) progress_.warn(std::string("no checkpoint: ") + error.what());
  }
  last_ = std::chrono::steady_clock::now();
}

}  // namespace anymat::train
