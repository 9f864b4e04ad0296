#pragma once

#include <fmt/format.h>

#include <utility>

#include "anymat/error.h"

namespace anymat {

template <class Exception = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Exception(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace anymat
