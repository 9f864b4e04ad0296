#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace anymat::cuda {

/// The libraries that a GPU needs besides its driver.
enum class Component : std::uint8_t { nvrtc, cublas };

std::string_view name_of(Component component);

/// The variable that lists the only folders to search.
constexpr const char* library_setting = "ANYMAT_CUDA_LIBRARIES";

struct LibraryFile {
  Component component;
  /// The CUDA that it belongs to.
  int major;
  std::filesystem::path path;
};

/// Every copy in sight, in the order of preference that docs/gpu.md gives. Loads nothing.
std::vector<LibraryFile> find_libraries(Component component);

/// The file names of the libraries that NVRTC and cuBLAS load in turn.
std::string nvrtc_builtins_name(int version);
std::string cublas_lt_name(int major);

}  // namespace anymat::cuda
