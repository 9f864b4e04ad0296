#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace anymat::cuda {

/// A 128-bit hash, in hexadecimal.
std::string fingerprint(std::string_view bytes);
/// Text for a key, which changes when the file does.
std::string identity_of(const std::filesystem::path& file);

/// Keeps compiled kernels between runs. Any number of processes may share a folder. Whatever goes wrong,
/// from a damaged entry to a full disk, is just a miss.
class DiskCache {
 public:
  /// With an empty path nothing is kept. Beyond `most_bytes`, the entries longest unused are removed.
  DiskCache(std::filesystem::path folder, std::int64_t most_bytes);

  /// The one in ANYMAT_CACHE_DIR, or else among the user's caches.
  static DiskCache standard();

  const std::filesystem::path& folder() const { return folder_; }
  std::optional<std::string> load(std::string_view key) const;
  /// False if the entry could not be written.
  bool store(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path file_of(std::string_view key) const;
  void evict() const;

  std::filesystem::path folder_;
  std::int64_t most_bytes_;
};

}  // namespace anymat::cuda
