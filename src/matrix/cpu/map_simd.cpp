#include <algorithm>
#include <xsimd/xsimd.hpp>

#include "matrix/cpu/tile.h"
#include "matrix/element_shared.h"
#include "matrix/execute.h"
#include "matrix/op_info.h"
#include "runtime/cpu/thread_pool.h"

namespace anymat::cpu {
namespace {

constexpr std::int64_t tile_size = 1024;
constexpr std::int64_t tiles_per_task = 32;

/// `count` is a whole number of batches.
template <class Functor, class T>
void map_batches(T* out, const T* const* in, std::int64_t count) {
  using Batch = xsimd::batch<T>;
  const T *a = in[0], *b = in[1], *c = in[2];
  for (std::int64_t i = 0; i < count; i += Batch::size) {
    functor::call<Functor>(Batch::load_unaligned(a + i), Batch::load_unaligned(b + i),
                           Batch::load_unaligned(c + i))
        .store_unaligned(out + i);
  }
}

template <class T>
void map_tile(const MapWork& work, const Tile& tile) {
#define ANYMAT_ROW(name) map_batches<functor::name##_op, T>,
  static constexpr void (*kernels[])(T*, const T* const*, std::int64_t) = {ANYMAT_OPS(ANYMAT_ROW)};
#undef ANYMAT_ROW
  const std::int64_t count = tile.rows * tile.cols, padded = round_up(count, xsimd::batch<T>::size);
  const auto in_place = [&](const View& view) -> T* {
    const bool dense = view.col_stride == 1 && (tile.rows == 1 || view.row_stride == tile.cols);
    if (!dense || count != padded || view.is_double != work.in_double) return nullptr;
    return static_cast<T*>(view.address) + view.offset(tile.row, tile.col);
  };

  alignas(64) T scratch[3][tile_size];
  const T* in[3] = {scratch[0], scratch[0], scratch[0]};
  for (std::size_t i = 0; i < op_infos[work.op].operands; ++i) {
    in[i] = in_place(work.in[i]);
    if (in[i] != nullptr) continue;
    pack(work.in[i], tile, scratch[i], tile.cols);
    for (std::int64_t spare = count; spare < padded; ++spare) scratch[i][spare] = 0;
    in[i] = scratch[i];
  }
  T* out = in_place(work.out);
  kernels[work.op](out != nullptr ? out : scratch[0], in, padded);
  if (out == nullptr) unpack(scratch[0], tile, work.out);
}

}  // namespace

template <Isa>
void run(const MapWork& work) {
  // Square tiles use whole cache lines of an operand that lies the other way.
  bool crosswise = false;
  for (const View& view : work.in)
    crosswise = crosswise || (view.row_stride != 0 && view.row_stride < view.col_stride);
  const std::int64_t cols = std::min<std::int64_t>(work.cols, crosswise && work.rows > 1 ? 32 : tile_size);
  const std::int64_t rows = tile_size / cols, across = divide_up(work.cols, cols);
  const std::int64_t tiles = across * divide_up(work.rows, rows);

  parallel_for(divide_up(tiles, tiles_per_task), [&](std::int64_t task) {
    const std::int64_t end = std::min(tiles, (task + 1) * tiles_per_task);
    for (std::int64_t index = task * tiles_per_task; index < end; ++index) {
      const std::int64_t row = index / across * rows, col = index % across * cols;
      const Tile tile{row, col, std::min<std::int64_t>(rows, work.rows - row),
                      std::min<std::int64_t>(cols, work.cols - col)};
      work.in_double ? map_tile<double>(work, tile) : map_tile<float>(work, tile);
    }
  });
}

template void run<this_isa>(const MapWork&);

}  // namespace anymat::cpu
