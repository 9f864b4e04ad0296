#pragma once

// Products by four warps together, which only sm_90a has.

#include "matrix/cuda/signals.cuh"
#include "matrix/cuda/warp_tile.cuh"

namespace anymat {

#define ANYMAT_TILE(t)                                                                            \
  "+f"(sums[t].value[0]), "+f"(sums[t].value[1]), "+f"(sums[t].value[2]), "+f"(sums[t].value[3]), \
      "+f"(sums[t].value[4]), "+f"(sums[t].value[5]), "+f"(sums[t].value[6]), "+f"(sums[t].value[7])
#define ANYMAT_TILES                                                                              \
  ANYMAT_TILE(0), ANYMAT_TILE(1), ANYMAT_TILE(2), ANYMAT_TILE(3), ANYMAT_TILE(4), ANYMAT_TILE(5), \
      ANYMAT_TILE(6), ANYMAT_TILE(7)

template <int step, int steps>
__forceinline__ void start_steps(FloatTile (&sums)[8], const HalfTile (&a)[steps],
                                 unsigned long long descriptor, bool adds) {
  asm volatile(
      "{.reg .pred adds; setp.ne.b32 adds, %69, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, "
      "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, "
      "%40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, "
      "%59, %60, %61, %62, %63}, "
      "{%64, %65, %66, %67}, %68, adds, 1, 1, 0;}"
      : ANYMAT_TILES
      : "r"(a[step].pair[0]), "r"(a[step].pair[1]), "r"(a[step].pair[2]), "r"(a[step].pair[3]),
        "l"(descriptor + step * 256), "r"(adds ? 1 : 0));
  if constexpr (step + 1 < steps) start_steps<step + 1>(sums, a, descriptor, true);
}

/// Starts sums = a b' (+ sums, if `adds`), by four warps from a multiple of four on, each with its own a and
/// sums. b is in shared memory, with eight tiles for each step, laid out by group_word().
template <int steps>
void start_as_group(FloatTile (&sums)[8], const HalfTile (&a)[steps], const void* b, bool adds) {
  // In units of 16 bytes: the start, and the strides between blocks along the rows and down the columns.
  const unsigned long long descriptor = (shared_address(b) & 0x3FFFF) >> 4 | 8 << 16 | 16ULL << 32;
  asm volatile("wgmma.fence.sync.aligned;" : ANYMAT_TILES::"memory");
  start_steps<0>(sums, a, descriptor, adds);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Until then, the operands and the sums must be left alone.
inline void finish_as_group(FloatTile (&sums)[8]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" : ANYMAT_TILES::"memory");
}

#undef ANYMAT_TILES
#undef ANYMAT_TILE

}  // namespace anymat
