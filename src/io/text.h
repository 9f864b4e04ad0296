#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

namespace anymat::io {

inline std::string_view trim(std::string_view text, std::string_view padding = " ") {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

/// Takes what comes before `delimiter`, and the delimiter, off the front of `text`.
inline std::string_view take_until(std::string_view& text, char delimiter) {
  const std::string_view head = text.substr(0, text.find(delimiter));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

/// Of ASCII letters only, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

/// The finite number that is all of `text`, whatever the locale.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(static_cast<double>(number)))
    return {};
  return number;
}

}  // namespace anymat::io
