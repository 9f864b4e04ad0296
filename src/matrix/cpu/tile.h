#pragma once

// For *_simd.cpp files: everything here has internal linkage, so each instruction set keeps its own copy.

#include <cstdint>

#include "matrix/view_shared.h"
#include "runtime/sizes.h"

namespace anymat::cpu {

/// A rectangle of a matrix, small enough for the first-level cache.
struct Tile {
  std::int64_t row, col, rows, cols;
};

template <class From, class To>
static void copy_strided(const From* from, std::int64_t from_row, std::int64_t from_col, To* to,
                         std::int64_t to_row, std::int64_t to_col, const Tile& tile) {
  for (std::int64_t row = 0; row < tile.rows; ++row, from += from_row, to += to_row) {
    if (from_col == 1 && to_col == 1) {
      for (std::int64_t col = 0; col < tile.cols; ++col) to[col] = static_cast<To>(from[col]);
    } else if (from_col == 0 && to_col == 1) {
      const auto value = static_cast<To>(*from);
      for (std::int64_t col = 0; col < tile.cols; ++col) to[col] = value;
    } else {
      for (std::int64_t col = 0; col < tile.cols; ++col)
        to[col * to_col] = static_cast<To>(from[col * from_col]);
    }
  }
}

/// Copies a tile of `view` to `dense`, whose rows are `pitch` apart.
template <class T>
static void pack(const View& view, const Tile& tile, T* dense, std::int64_t pitch) {
  const std::int64_t start = view.offset(tile.row, tile.col);
  if (view.address == nullptr) {
    copy_strided(&view.scalar, 0, 0, dense, pitch, 1, tile);
  } else if (view.is_double) {
    copy_strided(static_cast<double*>(view.address) + start, view.row_stride, view.col_stride, dense, pitch,
                 1, tile);
  } else {
    copy_strided(static_cast<float*>(view.address) + start, view.row_stride, view.col_stride, dense, pitch, 1,
                 tile);
  }
}

template <class T>
static void unpack(const T* dense, const Tile& tile, const View& view) {
  const std::int64_t start = view.offset(tile.row, tile.col);
  if (view.is_double) {
    copy_strided(dense, tile.cols, 1, static_cast<double*>(view.address) + start, view.row_stride,
                 view.col_stride, tile);
  } else {
    copy_strided(dense, tile.cols, 1, static_cast<float*>(view.address) + start, view.row_stride,
                 view.col_stride, tile);
  }
}

}  // namespace anymat::cpu
