#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "anymat/error.h"
#include "anymat/export.h"

namespace anymat {

/// How long work talks to its caller, always on the calling thread. This base class is silent.
class ANYMAT_API Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  virtual ~Progress() = default;

  /// Reports that `fraction` (0 to 1) of `stage` is done. Throws Cancelled after cancel().
  void update(std::string_view stage, double fraction, std::string_view detail = {}) {
    throw_if_cancelled();
    show(stage, fraction, detail);
  }

  /// Something the user should know, which does not stop the work.
  virtual void warn(const std::string& /*message*/) {}

  /// Safe in a signal handler and from any thread.
  void cancel() noexcept { cancelled_.store(true); }

  /// Safe from any thread.
  void throw_if_cancelled() const {
    if (cancelled_.load()) throw Cancelled();
  }

 protected:
  virtual void show(std::string_view /*stage*/, double /*fraction*/, std::string_view /*detail*/) {}

 private:
  std::atomic<bool> cancelled_ = false;
};

}  // namespace anymat
