#include "io/input_file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "anymat/terminal.h"
#include "runtime/fail.h"

namespace anymat::io {

namespace fs = std::filesystem;

InputFile::InputFile(const fs::path& path) : path_(path), name_(format_text("'{}'", to_utf8(path))) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) fail("{} does not exist; check the path", name_);
  if (fs::is_directory(status)) fail("{} is a folder; name a file", name_);
  if (!error && !fs::is_regular_file(status))
    fail("{} is a pipe or a device; save the data to a file", name_);
  size_ = static_cast<std::int64_t>(fs::file_size(path, error));
  if (error) fail("cannot read {}: {}", name_, error.message());
  stream_.open(path, std::ios::binary);
  if (!stream_) fail("cannot read {}: {}", name_, std::generic_category().message(errno));
}

void InputFile::read(std::int64_t offset, std::span<char> bytes) {
  if (!stream_.seekg(offset).read(bytes.data(), std::ssize(bytes))) {
    fail("cannot read {} at byte {}: the file has changed, or its disk has failed", name_, offset);
  }
}

std::string InputFile::read_some(std::int64_t offset, std::int64_t count) {
  std::string bytes(std::max<std::int64_t>(std::min(count, size_ - offset), 0), '\0');
  read(offset, bytes);
  return bytes;
}

void InputFile::refuse_converted_line_ends(std::int64_t expected) {
  constexpr std::int64_t piece = 1 << 16;
  std::int64_t line_ends = 0;
  char previous = 0;
  for (std::int64_t offset = 0; offset < size_; offset += piece) {
    for (const char byte : read_some(offset, piece)) {
      if (byte == '\n' && previous != '\r') return;
      line_ends += byte == '\n' ? 1 : 0;
      previous = byte;
    }
  }
  // In intact data one LF in 256 follows a CR, so four out of four is no accident.
  if (line_ends >= 4 || (line_ends > 0 && line_ends == size_ - expected)) {
    fail(
        "{} was damaged by line-ending conversion: each of its {} LF bytes has become CR LF, as in a "
        "text-mode FTP transfer or a Git checkout with autocrlf; copy it again as a binary file",
        name_, line_ends);
  }
}

}  // namespace anymat::io
