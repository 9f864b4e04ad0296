#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

/// All that the engine asks of the operating system. Text is UTF-8.
namespace anymat::os {

#ifdef _WIN32
constexpr bool is_windows = true;
#else
constexpr bool is_windows = false;
#endif

/// A variable that is set but empty gives empty text.
std::optional<std::string> environment(const char* name);

/// The cores this process may keep busy: its affinity mask, capped by a container's CPU quota.
int usable_cores();

/// The core that this thread is on just now.
int current_core();

/// Any handler may be null. `before` handlers run last registered first; the others, first registered
/// first. Does nothing on Windows, which cannot fork.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Zeroed whole pages, or null.
void* allocate_pages(std::size_t bytes);
void free_pages(void* pages, std::size_t bytes);
std::int64_t physical_memory();
/// What could be allocated now without swapping.
std::int64_t available_memory();

/// A shared library. It is never unloaded: its threads and exit handlers may outlive any owner.
class Library {
 public:
  /// `file` is a full path, or a bare name for the system to find. Throws Error with the system's reason.
  explicit Library(const std::filesystem::path& file);

  /// The file behind the library of this name, if the process has loaded one.
  static std::optional<std::filesystem::path> already_loaded(const std::string& name);

  /// Null if there is no such symbol.
  void* symbol(const char* name) const;

 private:
  void* handle_;
};

/// Where the system looks for shared libraries, in its order.
std::vector<std::filesystem::path> system_library_folders();
std::filesystem::path program_folder();
/// The folder of the binary that holds the engine.
std::filesystem::path library_folder();
/// The user's folder for caches, if the environment names one.
std::optional<std::filesystem::path> user_cache_folder();

}  // namespace anymat::os
