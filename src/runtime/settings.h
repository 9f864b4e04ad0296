#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anymat {

/// An environment variable, unless it is unset or empty.
std::optional<std::string> setting(const char* name);
/// The folders that a variable lists, separated as in PATH.
std::vector<std::filesystem::path> folders_setting(const char* name);
/// A size such as "2G", "1.5GiB" or "500M", in powers of 1024. Throws InvalidArgument.
std::optional<std::int64_t> bytes_setting(const char* name);

/// Such as "1.5 GiB".
std::string format_bytes(std::int64_t bytes);
/// Empty pieces are kept, so the result is never empty.
std::vector<std::string> split(std::string_view text, char separator);

}  // namespace anymat
