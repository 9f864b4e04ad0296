#pragma once

#include <filesystem>
#include <string>

#include "anymat/terminal.h"
#include "runtime/fail.h"
#include "runtime/os.h"

namespace anymat::cuda {

/// Fills function pointers from one of NVIDIA's libraries. Throws Error.
class Symbols {
 public:
  explicit Symbols(const std::filesystem::path& file) : library_(file), file_(to_utf8(file)) {}

  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(library_.symbol(name));
    if (function == nullptr) fail("{} lacks the function {}", file_, name);
  }

 private:
  os::Library library_;
  std::string file_;
};

}  // namespace anymat::cuda
