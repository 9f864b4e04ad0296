#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>

namespace anymat::io {

/// A regular file, read at any offset. Each thread opens its own.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  /// The path in quotes, for messages.
  const std::string& name() const { return name_; }
  std::int64_t size() const { return size_; }

  /// Fills `bytes`, or throws.
  void read(std::int64_t offset, std::span<char> bytes);
  /// Up to `count` bytes: fewer at the end of the file.
  std::string read_some(std::int64_t offset, std::int64_t count);

  /// For a file whose size is not the `expected` one: throws if every LF in it has been made a CR LF.
  void refuse_converted_line_ends(std::int64_t expected);

 private:
  std::filesystem::path path_;
  std::string name_;
  std::int64_t size_ = 0;
  std::ifstream stream_;
};

}  // namespace anymat::io
