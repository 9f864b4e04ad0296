#pragma once

#include <span>

namespace anymat::cuda {

struct EmbeddedFile {
  /// Its path under src/ or include/, as an #include names it.
  const char* name;
  const char* text;
};

/// Every *.cu, *.cuh and *_shared.h, and the public headers that they use, embedded by the build.
std::span<const EmbeddedFile> embedded_files();

}  // namespace anymat::cuda
