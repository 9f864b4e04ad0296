#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

/// Which CUDA suits which card and driver. Versions are written 12040 for 12.4, and archs 90 for sm_90.
namespace anymat::cuda {

/// The major versions of CUDA that anymat can use, newest first.
inline constexpr std::array cuda_majors{13, 12};

constexpr int least_arch(int major) { return major >= 13 ? 75 : 50; }
/// In NVIDIA's own numbering of drivers.
constexpr int least_driver(int major) { return major >= 13 ? 580 : 525; }

bool major_suits(int major, int arch, int driver_version);
/// The one to install.
int newest_major(int arch, int driver_version);

struct NvrtcVersion {
  int version = 0;
  /// Ascending, with gaps.
  std::vector<int> archs;

  /// 12.0 lacks some of its instructions, such as st.async.
  bool knows_hopper() const { return version >= 12010; }
};

/// What kernels are compiled to: machine code for one arch, or PTX for the driver to finish.
struct Target {
  int arch = 0;
  bool is_ptx = false;

  /// "sm_90" or "compute_90".
  std::string name() const;
  bool is_hopper() const { return arch == 90 && !is_ptx; }
};

/// Nothing if this NVRTC cannot serve the card through this driver. The target is the newest that is no
/// newer than `wanted`, which is at most the card's arch; or else this NVRTC's oldest.
std::optional<Target> choose_target(const NvrtcVersion& nvrtc, int arch, int driver_version, int wanted);

/// "9.0" for 90.
std::string capability_text(int arch);

}  // namespace anymat::cuda
