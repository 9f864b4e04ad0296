#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

#include "anymat/export.h"

/// The fakes are steered by environment variables, and built with ANYMAT_BUILDING so that this exports.
#define FAKE_API extern "C" ANYMAT_API

namespace fake {

inline std::string text_setting(const std::string& name, const char* otherwise) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : otherwise;
}

inline int number_setting(const std::string& name, int otherwise) {
  return std::stoi(text_setting(name, std::to_string(otherwise).c_str()));
}

/// Writes a call to stderr if FAKE_TRACE is 1. Gives the status that FAKE_<function> forces on it, or 0.
inline int enter(const std::string& function, const std::string& detail = "") {
  if (number_setting("FAKE_TRACE", 0) == 1) std::fprintf(stderr, "%s %s\n", function.c_str(), detail.c_str());
  return number_setting("FAKE_" + function, 0);
}

}  // namespace fake
