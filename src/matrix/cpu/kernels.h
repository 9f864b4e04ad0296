#pragma once

// The CPU's vector code, each function compiled once per instruction set.

#include <cstddef>
#include <cstdint>

#include "matrix/group.h"
#include "runtime/cpu/isa.h"

namespace anymat::cpu {

/// A rectangle of a matrix.
struct Tile {
  std::int64_t row, col, rows, cols;
};

/// The elements that a group works on at a time: few enough for several operands to stay in the first-level
/// cache.
constexpr std::int64_t tile_size = 1024;
/// Work on fewer elements is not worth handing to another thread.
constexpr std::int64_t task_size = 32 * tile_size;

/// This thread's own `scratch_bytes`, aligned to a cache line. No call keeps anything there.
std::byte* thread_scratch();
constexpr std::int64_t scratch_bytes = 512 << 10;

/// Runs the maps on one tile. Returns that tile of what the reduction reads, if there is one: without
/// gaps, in the reduction's type, and valid until this thread's next call.
template <Isa>
const void* evaluate_tile(const Fused& work, const Tile& tile);

template <Isa>
void run_maps(const Fused& work);
template <Isa>
void run_reduction(const Fused& work);
template <Isa>
void run_product(const Call& call);
template <Isa>
void run_draw(const Call& call);

/// Copies a tile of `view` to `dense`, which has no gaps and a cache line to spare, converting it to `dtype`.
template <Isa>
void pack(const View& view, const Tile& tile, DType dtype, void* dense);
/// The reverse, with no conversion.
template <Isa>
void unpack(const void* dense, const Tile& tile, const View& view);
template <Isa>
void convert(const void* from, DType from_type, void* to, DType to_type, std::int64_t count);

void run_take(const Call& call);
void run_put(const Call& call);

}  // namespace anymat::cpu
