#pragma once

#include <array>
#include <string_view>

#include "anymat/ops.h"

namespace anymat {

struct OpInfo {
  std::string_view name;
  std::size_t operands;
};

/// Indexed by Op.
inline constexpr std::array op_infos{
#define ANYMAT_UNARY(name) OpInfo{#name, 1},
#define ANYMAT_BINARY(name) OpInfo{#name, 2},
#define ANYMAT_TERNARY(name) OpInfo{#name, 3},
    ANYMAT_UNARY_OPS(ANYMAT_UNARY) ANYMAT_BINARY_OPS(ANYMAT_BINARY) ANYMAT_TERNARY_OPS(ANYMAT_TERNARY)
#undef ANYMAT_UNARY
#undef ANYMAT_BINARY
#undef ANYMAT_TERNARY
};

}  // namespace anymat
