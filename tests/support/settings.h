#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "anymat/terminal.h"
#include "runtime/os.h"

namespace anymat {

/// Sets an environment variable for a scope.
class WithSetting {
 public:
  WithSetting(const char* name, const std::string& value) : name_(name) { set(value); }
  WithSetting(const WithSetting&) = delete;
  WithSetting& operator=(const WithSetting&) = delete;
  ~WithSetting() { set(before_); }

 private:
  void set(const std::optional<std::string>& value) const {
#ifdef _WIN32
    _wputenv_s(path_from_utf8(name_).c_str(), path_from_utf8(value.value_or("")).c_str());
#else
    value ? setenv(name_, value->c_str(), 1) : unsetenv(name_);
#endif
  }

  const char* name_;
  std::optional<std::string> before_ = os::environment(name_);
};

}  // namespace anymat
