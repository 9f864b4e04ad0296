#pragma once

#include <fmt/format.h>

#include <string>

namespace anymat {

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, compiled once: header-only, it would add seconds to each file that calls it.
template <class... Args>
std::string format_text(fmt::format_string<Args...> pattern, Args&&... args) {
  return format_erased(pattern, fmt::make_format_args(args...));
}

}  // namespace anymat
