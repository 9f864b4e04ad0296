#pragma once

#include <utility>

#include "anymat/error.h"
#include "runtime/text.h"

namespace anymat {

template <class Exception = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Exception(format_text(message, std::forward<Args>(args)...));
}

}  // namespace anymat
