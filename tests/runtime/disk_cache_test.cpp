#include "runtime/cuda/disk_cache.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <set>

#include "anymat/terminal.h"
#include "runtime/cpu/thread_pool.h"

namespace anymat::cuda {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

class DiskCacheTest : public testing::Test {
 protected:
  ~DiskCacheTest() override { fs::remove_all(root); }

  std::set<fs::path> files() const { return {fs::directory_iterator(cache.folder()), {}}; }

  fs::path root = fs::temp_directory_path() / ("anymat-" + std::to_string(std::random_device()()));
  DiskCache cache{root / path_from_utf8("Zoë 脑电"), 3500};
};

TEST_F(DiskCacheTest, GivesBackTheLastBytesStoredUnderAKey) {
  const std::string bytes = "\x7f\0\r\n\x1a\xff\n"s;
  EXPECT_EQ(cache.load("key"), std::nullopt);
  EXPECT_TRUE(cache.store("key", "old"));
  EXPECT_TRUE(cache.store("key", bytes));
  EXPECT_EQ(cache.load("key"), bytes);
  EXPECT_EQ(cache.load("another key"), std::nullopt);
  EXPECT_EQ(files().size(), 1U);
}

TEST_F(DiskCacheTest, MissesAnEntryThatIsCutOrChangedAnywhere) {
  cache.store("key", "some machine code");
  const fs::path file = *files().begin();
  const std::uintmax_t size = fs::file_size(file);
  for (std::uintmax_t position = 0; position < size; ++position) {
    cache.store("key", "some machine code");
    std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(position).put('#');
    EXPECT_EQ(cache.load("key"), std::nullopt);
    cache.store("key", "some machine code");
    fs::resize_file(file, position);
    EXPECT_EQ(cache.load("key"), std::nullopt);
  }
}

TEST_F(DiskCacheTest, MissesWhereNothingCanBeWritten) {
  // Permissions do not stop root, but nobody can make a folder inside a file.
  cache.store("key", "value");
  for (const fs::path& folder : {*files().begin() / "cache", fs::path()}) {
    const DiskCache unwritable(folder, 1000);
    EXPECT_FALSE(unwritable.store("key", "value"));
    EXPECT_EQ(unwritable.load("key"), std::nullopt);
  }
}

TEST_F(DiskCacheTest, ReadsFromAReadOnlyFolder) {
  cache.store("key", "value");
  fs::permissions(cache.folder(), fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_EQ(cache.load("key"), "value");
  const bool stored = cache.store("another key", "value");
  EXPECT_EQ(cache.load("another key").has_value(), stored);
  fs::permissions(cache.folder(), fs::perms::owner_all);
}

TEST_F(DiskCacheTest, RemovesOnlyItsOwnLongestUnusedEntries) {
  const std::string value(1000, 'x');
  for (const char* key : {"a", "b", "c"}) {
    cache.store(key, value);
    for (const auto& file : files())
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  }
  std::ofstream(cache.folder() / "thesis.tex") << std::string(9000, 'x');
  EXPECT_TRUE(cache.load("a"));
  cache.store("d", value);
  EXPECT_FALSE(cache.load("b"));
  EXPECT_TRUE(cache.load("a") && cache.load("c") && cache.load("d"));
  EXPECT_TRUE(fs::exists(cache.folder() / "thesis.tex"));
}

TEST_F(DiskCacheTest, RacingWritersLeaveOneWholeEntry) {
  cpu::parallel_for(100, [&](std::int64_t task) { cache.store("key", std::string(100, 'a' + task % 26)); });
  const std::string value = cache.load("key").value_or("?");
  EXPECT_EQ(value, std::string(100, value.front()));
  EXPECT_EQ(files().size(), 1U);
}

}  // namespace
}  // namespace anymat::cuda
