#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "anymat/device.h"
#include "anymat/error.h"
#include "anymat/export.h"

namespace anymat {

/// Something wrong with the GPU set-up.
struct Problem {
  std::string cause, cure;

  /// Both, as one message.
  std::string describe() const { return cause + "; " + cure; }
  bool operator==(const Problem&) const = default;
};

/// A GPU cannot be used as the machine is set up.
class ANYMAT_API SetupError : public Error {
 public:
  explicit SetupError(const Problem& problem)
      : Error(problem.describe()), cause_size_(problem.cause.size()) {}

  Problem problem() const {
    const std::string message = what();
    return {message.substr(0, cause_size_), message.substr(cause_size_ + 2)};
  }

 private:
  // An exception must be copied without throwing, so it holds no string of its own.
  std::size_t cause_size_;
};

/// NVRTC or cuBLAS.
struct LibraryReport {
  std::string name, version, path;
};

struct GpuReport {
  Device device = Device::cuda();
  std::string name, uuid;
  /// Such as "9.0".
  std::string compute_capability;
  std::int64_t memory_bytes = 0;
  /// The card drives a display, so kernels that run long are killed.
  bool watchdog = false;
  /// What kernels are compiled for, such as "sm_90"; empty without an NVRTC that suits the card.
  std::string target;
  /// Those that this GPU would use.
  std::vector<LibraryReport> libraries;
  bool usable = false;
};

/// What the engine finds on this machine.
struct Diagnosis {
  /// The CPU's vector instructions in use.
  std::string instruction_set;
  std::int64_t memory_bytes = 0;
  /// The newest CUDA that the driver supports, such as "13.0"; empty without a working driver.
  std::string driver_version;
  std::vector<GpuReport> gpus;
  /// Every NVRTC and cuBLAS in sight, first choice first. Only their major versions are given.
  std::vector<LibraryReport> libraries;
  /// Where compiled kernels are kept; empty without a GPU, or if the folder cannot be written.
  std::string cache_folder;
  std::vector<Problem> problems;
};

/// Opens the driver and NVIDIA's libraries, but starts no GPU.
ANYMAT_API Diagnosis diagnose();

}  // namespace anymat
