#include "runtime/cuda/disk_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include "anymat/terminal.h"
#include "runtime/os.h"
#include "runtime/settings.h"
#include "runtime/text.h"

namespace anymat::cuda {
namespace {

namespace fs = std::filesystem;

/// Only files named so are ever removed: the folder may hold the user's own. Temporary files have it
/// too, so that abandoned ones age out.
constexpr std::string_view extension = ".anymat-cache";

/// An entry's first line. The driver takes an image without its length, so a cut one must never reach it.
std::string header_of(std::string_view value) {
  return format_text("{} {}", value.size(), fingerprint(value));
}

bool replace_file(const fs::path& from, const fs::path& to) {
  // On Windows a virus scanner or another reader can hold either file for a moment.
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10 * attempt));
    std::error_code error;
    fs::rename(from, to, error);
    if (!error) return true;
  }
  return false;
}

}  // namespace

std::string fingerprint(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return format_text("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string identity_of(const fs::path& file) {
  std::error_code ignored;
  return format_text("{} {} {}", to_utf8(file), fs::file_size(file, ignored),
                     fs::last_write_time(file, ignored).time_since_epoch().count());
}

DiskCache::DiskCache(fs::path folder, std::int64_t most_bytes)
    : folder_(std::move(folder)), most_bytes_(most_bytes) {}

DiskCache DiskCache::standard() {
  constexpr std::int64_t most_bytes = 128 << 20;
  if (const auto folder = setting("ANYMAT_CACHE_DIR")) return {path_from_utf8(*folder), most_bytes};
  const auto caches = os::user_cache_folder();
  return {caches ? *caches / "anymat" : fs::path(), most_bytes};
}

std::optional<std::string> DiskCache::load(std::string_view key) const {
  if (folder_.empty()) return {};
  const fs::path file = file_of(key);
  std::ifstream stream(file, std::ios::binary);
  std::string header;
  std::getline(stream, header);
  std::ostringstream rest;
  rest << stream.rdbuf();
  stream.close();
  std::string value = std::move(rest).str();
  if (header != header_of(value)) return {};

  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
  return value;
}

bool DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return false;
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  std::random_device random;
  const fs::path temporary = folder_ / format_text("new-{:08x}{:08x}{}", random(), random(), extension);
  std::ofstream stream(temporary, std::ios::binary);
  stream << header_of(value) << '\n' << value;
  stream.close();
  if (!stream || !replace_file(temporary, file_of(key))) {
    fs::remove(temporary, ignored);
    return false;
  }
  evict();
  return true;
}

fs::path DiskCache::file_of(std::string_view key) const {
  return folder_ / fingerprint(key).append(extension);
}

void DiskCache::evict() const {
  struct Entry {
    fs::file_time_type used;
    std::int64_t bytes;
    fs::path file;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    if (entry->path().extension() != extension) continue;
    const auto used = entry->last_write_time(error);
    const auto bytes = static_cast<std::int64_t>(entry->file_size(error));
    if (!error) entries.push_back({used, bytes, entry->path()});
  }

  std::ranges::sort(entries, std::ranges::greater(), &Entry::used);
  std::int64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > most_bytes_) fs::remove(entry.file, error);
  }
}

}  // namespace anymat::cuda
