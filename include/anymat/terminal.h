#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "anymat/export.h"

namespace anymat {

/// All text in anymat is UTF-8, whereas on Windows a path made from a std::string, and path::string(),
/// use the local code page.
inline std::filesystem::path path_from_utf8(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}

inline std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

/// A program's first call: makes the console show UTF-8, and returns main()'s arguments in UTF-8,
/// the program's name first.
ANYMAT_API std::vector<std::string> start_terminal(int argc, char** argv);

/// The columns of the terminal that stderr goes to; nothing if it goes to a file or a pipe.
ANYMAT_API std::optional<int> terminal_width();

}  // namespace anymat
