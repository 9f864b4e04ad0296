// The descent in float32 on tensor cores, from sm_80 on. A warp keeps its rows in shared memory. The slopes
// of a panel of coordinates are one product with G; then each lane steps along them for one row.
//
// The prelude sets the PADDED width, the CHUNK of floats that one copy can take, and the TERMS of a product:
// one rounds its factors to TF32, and three make up for that.

#include "learn/nmf/descent_shared.h"
#include "matrix/cuda/launch_order.cuh"
#include "matrix/cuda/signals.cuh"

using namespace anymat;
using namespace anymat::learn;

constexpr int panels = PADDED / panel, row_pitch = PADDED + 4, square_pitch = panel + 4;

int lane() { return threadIdx.x % 32; }
float4& four_at(float* place) { return *reinterpret_cast<float4*>(place); }

struct alignas(4 * CHUNK) Chunk {
  float at[CHUNK];
};

/// A warp's rows of a matrix in global memory.
struct Rows {
  /// Calls use(row, col, exists) for this lane's chunks of a panel.
  template <class Use>
  void for_each_chunk(int first, const Use& use) const {
    const int col = lane() * CHUNK % panel;
#pragma unroll
    for (int i = 0; i < panel; i += CHUNK) {
      const int row = i + lane() * CHUNK / panel;
      use(row, col, row < count && first + col < width);
    }
  }

  /// What does not exist becomes 0.
  void start_copy(int first, float* to, int pitch) const {
    for_each_chunk(first, [&](int row, int col, bool exists) {
#if CHUNK == 4
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
#else
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;"
#endif
                   ::"r"(shared_address(to + row * pitch + col)),
                   "l"(values + (exists ? row * width + first + col : 0)), "r"(exists ? 4 * CHUNK : 0)
                   : "memory");
    });
  }

  void store(int first, const float* from, int pitch) const {
    for_each_chunk(first, [&](int row, int col, bool exists) {
      if (exists) {
        *reinterpret_cast<Chunk*>(values + row * width + first + col) =
            *reinterpret_cast<const Chunk*>(from + row * pitch + col);
      }
    });
  }

  float* values;
  int count, width;
};

void finish_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncwarp();
}

/// A float as the TF32 nearest to it, and the rest.
struct Split {
  Split() = default;
  explicit Split(unsigned bits) : high(TERMS == 1 ? bits + 0x1000 : (bits + 0x1000) & ~0x1FFFU) {
    low = __float_as_uint(__uint_as_float(bits) - __uint_as_float(high));
  }

  unsigned high, low;
};

/// A lane's share of a square of G: for each 4 of its rows, one element of each 8 columns.
struct alignas(16) Fragment {
  unsigned at[4];
};
struct Square {
  Fragment parts[panel / 4];
};

/// The squares run down each panel in turn.
Square square_at(const void* fragments, int place) {
  Square square;
#pragma unroll
  for (int i = 0; i < panel / 4; ++i)
    square.parts[i] = static_cast<const Fragment*>(fragments)[(place * (panel / 4) + i) * 32 + lane()];
  return square;
}

extern "C" __global__ void arrange_gram(DescentArguments a) {
  wait_for_turn();
  const int place = a.first + blockIdx.x;
  const int row = place % panels * panel + threadIdx.x / 32 * 4 + lane() % 4,
            col = place / panels * panel + lane() / 4;
  const unsigned* const from = static_cast<const unsigned*>(a.gram) + row * PADDED + col;
  static_cast<Fragment*>(a.fragments)[place * blockDim.x + threadIdx.x] = {from[0], from[8], from[16],
                                                                           from[24]};
}

/// Adds the product of a panel of the rows and a square, in tiles of 16 x 8.
void add_product(float (&sums)[2][4][4], const float* rows, const Square& square) {
#pragma unroll
  for (int k = 0; k < panel / 8; ++k) {
    Split a[2][4], b[2][4];
#pragma unroll
    for (int m = 0; m < 2; ++m) {
      unsigned words[4];
      asm volatile(
          "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
          : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
          : "r"(shared_address(rows + (16 * m + lane() % 16) * row_pitch + 8 * k + lane() / 16 * 4)));
#pragma unroll
      for (int i = 0; i < 4; ++i) a[m][i] = Split(words[i]), b[m][i] = Split(square.parts[2 * k + m].at[i]);
    }
#pragma unroll
    for (int term = TERMS - 1; term >= 0; --term) {
      const auto left = [&](const Split& x) { return term == 1 ? x.low : x.high; };
      const auto right = [&](const Split& x) { return term == 2 ? x.low : x.high; };
#pragma unroll
      for (int tile = 0; tile < 8; ++tile) {
        const int m = tile / 4, n = tile % 4;
        float* const out = sums[m][n];
        asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
            "{%0,%1,%2,%3};"
            : "+f"(out[0]), "+f"(out[1]), "+f"(out[2]), "+f"(out[3])
            : "r"(left(a[m][0])), "r"(left(a[m][1])), "r"(left(a[m][2])), "r"(left(a[m][3])),
              "r"(right(b[0][n])), "r"(right(b[1][n])));
      }
    }
  }
}

/// Replaces the targets in `square` by the slopes.
void subtract_from(const float (&sums)[2][4][4], float* square) {
#pragma unroll
  for (int pair = 0; pair < 16; ++pair) {
    const int m = pair / 8, half = pair / 4 % 2, n = pair % 4;
    float2& place = *reinterpret_cast<float2*>(square + (16 * m + 8 * half + lane() / 4) * square_pitch +
                                               8 * n + lane() % 4 * 2);
    place = {sums[m][n][2 * half] - place.x, sums[m][n][2 * half + 1] - place.y};
  }
  __syncwarp();
}

void copy_row(float* to, float* from) {
#pragma unroll
  for (int i = 0; i < panel; i += 4) four_at(to + i) = four_at(from + i);
}

extern "C" __global__ void __launch_bounds__(panel) descend_panels(DescentArguments a) {
  extern __shared__ float4 memory[];
  float *const w = reinterpret_cast<float*>(memory), *const square = w + panel * row_pitch;
  const Int64 row = a.first + Int64{blockIdx.x} * panel, start = row * a.width;
  const int count = min(a.end - row, Int64{panel});
  const Rows solutions{static_cast<float*>(a.solutions) + start, count, a.width},
      targets{static_cast<float*>(const_cast<void*>(a.targets)) + start, count, a.width};
  float* const gram = static_cast<float*>(const_cast<void*>(a.gram));
  wait_for_turn();
  for (int first = 0; first < PADDED; first += panel) solutions.start_copy(first, w + first, row_pitch);
  Square next = square_at(a.fragments, 0), after = square_at(a.fragments, 1 % (panels * panels));
  finish_copies();

  Sweep<float> sweep{1, 0, 0};
  for (int done = 0; done < a.sweeps && __any_sync(~0U, sweep.is_moving > 0); ++done) {
#pragma unroll 1
    for (int first = 0; first < PADDED; first += panel) {
      __syncwarp();
      targets.start_copy(first, square, square_pitch);
      float4 couplings[panel / 4];
#pragma unroll
      for (int i = 0; i < panel / 4; ++i)
        couplings[i] = four_at(gram + (first + 4 * i + lane() / 8) * PADDED + first + lane() % 8 * 4);
      const float inverse = gram[PADDED * PADDED + first + lane()];

      float sums[2][4][4]{};
#pragma unroll(TERMS == 1 ? 8 : 2)
      for (int other = 0; other < panels; ++other) {
        const Square now = next;
        next = after;
        after = square_at(a.fragments, unsigned(first / panel * panels + other + 2) % (panels * panels));
        add_product(sums, w + other * panel, now);
      }
      finish_copies();
      subtract_from(sums, square);

      alignas(16) float slopes[panel], own[panel];
      copy_row(slopes, square + lane() * square_pitch);
      copy_row(own, w + lane() * row_pitch + first);
      __syncwarp();
#pragma unroll
      for (int i = 0; i < panel / 4; ++i) four_at(square + (32 * i + lane()) * 4) = couplings[i];
      square[panel * panel + lane()] = inverse;
      __syncwarp();
      sweep.step_along(own, slopes, square, panel, square + panel * panel);
      copy_row(w + lane() * row_pitch + first, own);
    }
    sweep.end(static_cast<float>(a.tolerance));
  }
  __syncwarp();
  for (int first = 0; first < PADDED; first += panel) solutions.store(first, w + first, row_pitch);
}
