#pragma once

#include <cstddef>
#include <cstring>

namespace anymat::cpu {

/// memcpy of 4 to 256 bytes, without a call.
template <std::size_t piece = 128>
static inline void copy_short(void* to, const void* from, std::size_t bytes) {
  if (bytes >= piece) {
    std::memcpy(to, from, piece);
    std::memcpy(static_cast<char*>(to) + bytes - piece, static_cast<const char*>(from) + bytes - piece,
                piece);
  } else if constexpr (piece > 4) {
    copy_short<piece / 2>(to, from, bytes);
  }
}

}  // namespace anymat::cpu
