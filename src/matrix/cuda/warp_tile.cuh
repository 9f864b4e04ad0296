#pragma once

// 16 x 16 tiles spread over a warp, and their product: on tensor cores from Turing on, by shuffles before.
// The prelude sets ARCH, the newest architecture whose instructions may be used.

#if ARCH * 10 > __CUDA_ARCH__
#undef ARCH
#define ARCH (__CUDA_ARCH__ / 10)
#endif

namespace anymat {

inline int lane() { return threadIdx.x % 32; }

/// Where element 0 to 7 of this lane lies in a tile. This is the layout of mma's accumulators.
inline int tile_row(int element) { return lane() / 4 + (element & 2) * 4; }
inline int tile_col(int element) { return lane() % 4 * 2 + (element & 1) + (element & 4) * 2; }

struct FloatTile {
  float value[8];
};

/// float16, two elements a word.
struct alignas(16) HalfTile {
  unsigned pair[4];
};

/// Where this lane's pair lies among the words of tiles that wgmma is to read: in row-major blocks of 8 x 8.
inline int group_word(int tile, int pair) { return tile * 128 + pair % 2 * 64 + pair / 2 * 32 + lane(); }

inline HalfTile to_half(const FloatTile& tile) {
  HalfTile result;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
#if ARCH >= 80
    asm("cvt.rn.f16x2.f32 %0, %2, %1;"
#else
    asm("{.reg .b16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high};}"
#endif
        : "=r"(result.pair[i])
        : "f"(tile.value[2 * i]), "f"(tile.value[2 * i + 1]));
  }
  return result;
}

inline FloatTile to_float(const HalfTile& tile) {
  FloatTile result;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("{.reg .b16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}"
        : "=f"(result.value[2 * i]), "=f"(result.value[2 * i + 1])
        : "r"(tile.pair[i]));
  }
  return result;
}

/// The tile that another lane holds.
inline FloatTile from_lane(const HalfTile& tile, int source) {
  HalfTile other;
#pragma unroll
  for (int i = 0; i < 4; ++i) other.pair[i] = __shfl_sync(~0U, tile.pair[i], source);
  return to_float(other);
}

/// sum += a b'. With b transposed, a result can be either operand of the next product as it lies.
inline void add_product(FloatTile& sum, const HalfTile& a, const HalfTile& b) {
#if ARCH >= 75
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    float* out = sum.value + 4 * half;
#if ARCH >= 80
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
#else
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};"
#endif
        : "+f"(out[0]), "+f"(out[1]), "+f"(out[2]), "+f"(out[3])
        : "r"(a.pair[0]), "r"(a.pair[1]), "r"(a.pair[2]), "r"(a.pair[3]), "r"(b.pair[half]),
          "r"(b.pair[half + 2]));
  }
#else
#pragma unroll 1
  for (int quarter = 0; quarter < 4; ++quarter) {
    const FloatTile left = from_lane(a, lane() / 4 * 4 + quarter);
    const FloatTile right[2] = {from_lane(b, tile_col(0) * 4 + quarter),
                                from_lane(b, tile_col(1) * 4 + quarter)};
#pragma unroll
    for (int e = 0; e < 8; ++e) {
#pragma unroll
      for (int term = 0; term < 4; ++term) {
        const int col = (term & 1) + (term & 2) * 2;
        sum.value[e] = fma(left.value[(e & 2) + col], right[e & 1].value[(e & 4) / 2 + col], sum.value[e]);
      }
    }
  }
#endif
}

inline FloatTile identity_tile() {
  FloatTile tile;
#pragma unroll
  for (int e = 0; e < 8; ++e) tile.value[e] = tile_row(e) == tile_col(e) ? 1 : 0;
  return tile;
}

inline HalfTile transposed(const HalfTile& tile) {
  FloatTile product{};
  add_product(product, to_half(identity_tile()), tile);
  return to_half(product);
}

/// The sum over the four lanes that share this lane's rows.
inline float sum_along_row(float value) {
  value += __shfl_xor_sync(~0U, value, 1);
  return value + __shfl_xor_sync(~0U, value, 2);
}

/// Loads past the first-level cache, which does not see other blocks' writes.
inline HalfTile load_fresh(const HalfTile* from) {
  HalfTile tile;
  asm volatile("ld.global.cg.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(tile.pair[0]), "=r"(tile.pair[1]), "=r"(tile.pair[2]), "=r"(tile.pair[3])
               : "l"(from));
  return tile;
}

/// Starts a copy to shared memory; this lane may read it after finish_copies().
inline void start_copy(HalfTile* to, const HalfTile* from) {
#if ARCH >= 80
  asm volatile(
      "{.reg .u64 to; cvta.to.shared.u64 to, %0; cp.async.cg.shared.global [to], [%1], 16;}" ::"l"(to),
      "l"(from)
      : "memory");
#else
  *to = *from;
#endif
}

inline void finish_copies() {
#if ARCH >= 80
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace anymat
