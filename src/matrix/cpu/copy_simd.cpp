#include <algorithm>
#include <cstring>

#include "matrix/cpu/kernels.h"
#include "runtime/cpu/simd.h"

namespace anymat::cpu {
namespace {

/// Bytes, which compilers vectorise better than bool.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

template <class To, class From>
Stored<To> cast(From value) {
  return static_cast<Stored<To>>(static_cast<To>(value));
}

template <class From, class To>
void pack_as(const Stored<From>* from, std::int64_t row_stride, std::int64_t col_stride, Stored<To>* to,
             std::int64_t rows, std::int64_t cols) {
  // Repeats are written a whole line at a time: what runs over is overwritten by the next row.
  constexpr std::int64_t line = 64 / sizeof(To);
  if (row_stride == 0 && rows > 1) {
    pack_as<From, To>(from, 0, col_stride, to, 1, cols);
    if (cols <= line) {
      Stored<To> first[line];
      std::memcpy(first, to, sizeof first);
      for (std::int64_t row = 1; row < rows; ++row) std::memcpy(to + row * cols, first, sizeof first);
    } else {
      for (std::int64_t row = 1; row < rows; ++row) std::memcpy(to + row * cols, to, cols * sizeof(To));
    }
  } else if (col_stride == 0) {
    const auto fill_line = [&](std::int64_t row, std::int64_t col) {
      const auto value = cast<To>(from[row * row_stride]);
      for (std::int64_t i = 0; i < line; ++i) to[row * cols + col + i] = value;
    };
    for (std::int64_t row = 0; row < rows && cols <= line; ++row) fill_line(row, 0);
    for (std::int64_t row = 0; row < rows && cols > line; ++row) {
      for (std::int64_t col = 0; col < cols; col += line) fill_line(row, col);
    }
  } else if (col_stride == 1) {
    for (std::int64_t row = 0; row < rows; ++row, from += row_stride, to += cols) {
      for (std::int64_t col = 0; col < cols; ++col) to[col] = cast<To>(from[col]);
    }
  } else if (row_stride == 1 && rows > 1) {
    if constexpr (std::is_same_v<From, To>) return transpose(from, col_stride, to, cols, cols, rows);
    // A line at a time: lines a power of two apart would not stay in the cache together.
    for (std::int64_t col = 0; col < cols; ++col, from += col_stride) {
      for (std::int64_t row = 0; row < rows; ++row) to[row * cols + col] = cast<To>(from[row]);
    }
  } else {
    for (std::int64_t row = 0; row < rows; ++row, from += row_stride, to += cols) {
      for (std::int64_t col = 0; col < cols; ++col) to[col] = cast<To>(from[col * col_stride]);
    }
  }
}

}  // namespace

template <Isa>
void pack(const View& view, const Tile& tile, DType dtype, void* dense) {
  with_type(dtype, [&]<class To> {
    auto* to = static_cast<Stored<To>*>(dense);
    if (view.address == nullptr) {
      const Stored<To> value = view.scalar<To>();
      return pack_as<To, To>(&value, 0, 0, to, 1, tile.rows * tile.cols);
    }
    with_type(view.dtype, [&]<class From> {
      const auto* from = static_cast<const Stored<From>*>(view.address) + view.offset(tile.row, tile.col);
      const bool no_gaps = view.row_stride == tile.cols * view.col_stride;
      pack_as<From, To>(from, view.row_stride, view.col_stride, to, no_gaps ? 1 : tile.rows,
                        no_gaps ? tile.rows * tile.cols : tile.cols);
    });
  });
}

template <Isa>
void unpack(const void* dense, const Tile& tile, const View& view) {
  with_type(view.dtype, [&, col_stride = view.col_stride, cols = tile.cols]<class T> {
    const auto* from = static_cast<const T*>(dense);
    for (std::int64_t row = 0; row < tile.rows; ++row, from += cols) {
      T* to = static_cast<T*>(view.address) + view.offset(tile.row + row, tile.col);
      if (col_stride == 1) {
        std::memcpy(to, from, cols * sizeof(T));
      } else {
        for (std::int64_t col = 0; col < cols; ++col) to[col * col_stride] = from[col];
      }
    }
  });
}

template <Isa isa>
void convert(const void* from, DType from_type, void* to, DType to_type, std::int64_t count) {
  pack<isa>({const_cast<void*>(from), 0, 1, 0, from_type}, {0, 0, 1, count}, to_type, to);
}

template void pack<this_isa>(const View&, const Tile&, DType, void*);
template void unpack<this_isa>(const void*, const Tile&, const View&);
template void convert<this_isa>(const void*, DType, void*, DType, std::int64_t);

}  // namespace anymat::cpu
