#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/cuda/gpu.h"
#include "runtime/cuda/versions.h"

namespace anymat::cuda {

struct Compiled {
  /// A cubin, or PTX.
  std::string image;
  /// The compiler's warnings; normally empty.
  std::string log;
};

/// The text that is compiled: the prelude, and an #include of the file.
std::string program_text(const KernelSource& source);

/// One copy of NVRTC. It needs no GPU and no driver.
class Compiler {
 public:
  /// The library is loaded only if the disk cache does not know it yet. Throws Error.
  explicit Compiler(std::filesystem::path file);

  /// The first one found, whatever cards it suits.
  static std::optional<Compiler> find_any();

  const std::filesystem::path& file() const { return file_; }
  const NvrtcVersion& version() const { return version_; }

  /// Always compiles, as in `compile(source, {.arch = 80})`. Throws Error, with the compiler's log.
  Compiled compile(const KernelSource& source, Target target) const;
  /// Everything that decides what compile() gives.
  std::string cache_key(const KernelSource& source, Target target) const;

 private:
  std::filesystem::path file_;
  std::string identity_;
  NvrtcVersion version_;
};

}  // namespace anymat::cuda
