// All stages of a sweep in one launch, for sm_80 and later. The prelude sets CELL, TILING (the members of a
// Tiling after the cell), WORK, and the operands' FORMAT, with its name in PTX as MMA_TYPE.
//
// blockIdx.x names a range of units, whose weights stay on the chip; .y a group of sequences; .z a direction.
// Thread blocks meet at no barrier. Each place of the exchange is written once, and no number has all bits
// set, so a reader just repeats its loads until they hold numbers: one trip to memory and back for each
// stage.

#include "nets/recurrent/narrow.cuh"
#include "nets/recurrent/on_chip.cuh"
#include "nets/recurrent/persistent_shared.h"
#include "nets/recurrent/work_shared.h"

#if __CUDA_ARCH__ < 700
#undef __grid_constant__
#define __grid_constant__
#endif

namespace anymat::recurrent {

constexpr Tiling tiling() { return {CELL::shape(), TILING}; }
constexpr int threads = Tiling::threads, units = tiling().units, width = tiling().width;
constexpr int size = tiling().size, chunks = tiling().chunks();
constexpr int fragment_count = tiling().fragments(), held_count = tiling().held();

/// With the hardware's exponential and reciprocal: its error is far below that of the 16-bit operands.
template <>
inline float hyperbolic(float x) {
  return 1 - __fdividef(2, 1 + __expf(2 * x));
}

using Address = Addresses<size>;

inline int lane() { return threadIdx.x % 32; }
inline int warp() { return threadIdx.x / 32; }
inline int own_unit() { return blockIdx.x * units + threadIdx.x % units; }

/// A product may take its terms in any order, so a lane takes eight that lie side by side in the operand.
inline int first_term_of_lane() { return lane() % 4 * 8; }

/// One thread block for each fragment, in .y.
extern "C" __global__ void pack_fragments(const PersistentArguments arguments) {
  const PersistentTrack track = blockIdx.z == 0 ? arguments.tracks[0] : arguments.tracks[1];
  const int phase = blockIdx.y < tiling().fragments_of(0) ? 0 : 1, tiles = tiling().tiles(phase);
  const int index = blockIdx.y - phase * tiling().fragments_of(0), tile = index % tiles;
  const int chunk = index / tiles / 2 * Tiling::warps + warp();
  const int gate = CELL::shape().first_gate(phase) + (tiling().backward ? chunk / chunks : tile * 16 / units);
  const int first_unit = blockIdx.x * units + tile * 16 % units + lane() / 4;
  const int first_term = chunk % chunks * Tiling::chunk + first_term_of_lane() + index / tiles % 2 * 4;
  static_cast<Piece*>(track.fragments)[(blockIdx.x * fragment_count + blockIdx.y) * threads + threadIdx.x] =
      make_piece<FORMAT>([&](int element) {
        // The layout of mma's first operand.
        const int unit = first_unit + (element & 2) * 4,
                  term = first_term + (element & 1) + (element & 4) / 2;
        if (chunk >= tiling().depth_chunks(phase) || unit >= size || term >= size) return 0.0F;
        return tiling().backward ? *track.weights.at<float>(gate * size + term, 0, unit)
                                 : *track.weights.at<float>(gate * size + unit, 0, term);
      });
}

inline void send(unsigned short* to, unsigned short bits) {
#if __CUDA_ARCH__ >= 800
  asm volatile("st.relaxed.gpu.global.u16 [%0], %1;" ::"l"(to), "h"(bits) : "memory");
#endif
}

inline Piece receive(const unsigned short* from) {
  Piece piece{};
#if __CUDA_ARCH__ >= 800
  asm volatile("ld.relaxed.gpu.global.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(piece.pair[0]), "=r"(piece.pair[1]), "=r"(piece.pair[2]), "=r"(piece.pair[3])
               : "l"(from)
               : "memory");
#endif
  return piece;
}

/// Not 0 if one of the eight has all bits set.
inline unsigned gaps_in(const Piece& piece) {
  unsigned gaps = 0;
  for (const unsigned pair : piece.pair) gaps |= (~pair - 0x00010001) & pair;
  return gaps & 0x80008000;
}

/// sums += 16 x 16 weights times 16 terms of 8 sequences.
inline void add_product(float (&sums)[4], const Piece& weights, unsigned low, unsigned high) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32." MMA_TYPE "." MMA_TYPE
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(weights.pair[0]), "r"(weights.pair[1]), "r"(weights.pair[2]), "r"(weights.pair[3]), "r"(low),
        "r"(high));
#else
  __trap();
#endif
}

/// A unit of the padding is not `real`: it works on zeros, and sends them.
struct At {
  int row, sequence, unit;
  bool real;
  unsigned short* operand;

  float load(const Rows& rows, int line, int block) const {
    return real ? *Address::in<float>(rows, line, block, unit) : 0;
  }
  float load(const BoundedRows& rows, int line, int block) const {
    return Float16::to_float(*Address::in<unsigned short>(rows, line, block, unit));
  }
  float load(const UnboundedRows& rows, int line, int block) const {
    return Bfloat16::to_float(*Address::in<unsigned short>(rows, line, block, unit));
  }

  void store(const Rows& rows, int line, int block, float value) const {
    if (real) *Address::in<float>(rows, line, block, unit) = value;
  }
  void store(const BoundedRows& rows, int line, int block, float value) const {
    *Address::in<unsigned short>(rows, line, block, unit) = Float16::from(value);
  }
  void store(const UnboundedRows& rows, int line, int block, float value) const {
    send(Address::in<unsigned short>(rows, line, block, unit), Bfloat16::from(value));
  }

  /// Atomic only so as not to wait for the old value: no other thread adds there.
  void add(const Rows& rows, int line, int block, float value) const {
    if (real) atomicAdd(Address::in<float>(rows, line, block, unit), value);
  }

  void publish(int, float value) const {
    if (!tiling().backward) send(operand, FORMAT::from(value));
  }

  static float settled(float gradient) { return gradient; }
};

class Sweeper {
 public:
  Sweeper(const PersistentTrack& track, int tokens, Piece* shared)
      : track_(track),
        tokens_(tokens),
        constants_(track.sweep, At{.unit = own_unit(), .real = own_unit() < size}, tiling().backward),
        spilled_(shared + threadIdx.x),
        sums_(reinterpret_cast<float*>(shared + (fragment_count - held_count) * threads)) {
    const Piece* const own =
        static_cast<const Piece*>(track.fragments) + blockIdx.x * fragment_count * threads + threadIdx.x;
#pragma unroll
    for (int i = 0; i < held_count; ++i) held_[i] = own[i * threads];
#pragma unroll 8
    for (int i = held_count; i < fragment_count; ++i) spilled_[(i - held_count) * threads] = own[i * threads];
  }

  /// The stage at `index`, for `width` ranks from `first` on.
  template <int phase>
  void run(const Order& order, int index, int first) {
    using Work = WORK<CELL, phase, float>;
    constexpr int each = (units * width + threads - 1) / threads;
    const Sweep& sweep = track_.sweep;
    const Stage stage = order.stage(index);
    const int alive = order.alive[stage.step], fed = order.fed(index), unit = own_unit();
    const auto seat_of = [](int i) { return static_cast<int>(threadIdx.x + i * threads) / units; };
    const auto is_active = [&](int i) { return seat_of(i) < width && first + seat_of(i) < alive; };

    Work work[each];
    At at[each];
#pragma unroll
    for (int i = 0; i < each; ++i) {
      if (!is_active(i)) continue;
      const int rank = first + seat_of(i);
      at[i] = {order.row(rank, stage.step), order.sequence[rank], unit,
               size % Tiling::chunk == 0 || unit < size, operand_of(order, stage, rank) + unit};
      work[i].load(sweep, at[i]);
      // Neighbours share a sector, so each of eight asks for another block.
      prefetch_token<CELL, size>(sweep, order, next_row(order, stage.step, rank), unit, threadIdx.x % 8);
    }
    if constexpr (Work::sum_count > 0) {
      constexpr int weights = tiling().backward ? (phase + 1) % CELL::shape().phases : phase;
      const int rank = first + lane() / 4;
      if (first < fed) multiply<weights>(order, order.stage(index - 1), rank, fed);
    }
#pragma unroll
    for (int i = 0; i < each; ++i) {
      if (!is_active(i)) continue;
      float sums[4]{};
#pragma unroll
      for (int k = 0; k < Work::sum_count; ++k) {
        if (first < fed) sums[k] = total(seat_of(i), k * units + threadIdx.x % units);
      }
      work[i].compute(at[i], constants_, sums);
      work[i].store(sweep, at[i]);
    }
  }

 private:
  /// Where a stage leaves a rank's operand.
  unsigned short* operand_of(const Order& order, Stage stage, int rank) const {
    if (tiling().backward)
      return Address::in<unsigned short>(track_.exchange, order.row(rank, stage.step), 0, 0);
    return stage.phase == Stage::edge
               ? Address::in<unsigned short>(track_.exchange, tokens_ + rank, 0, 0)
               : Address::in<unsigned short>(track_.exchange, order.row(rank, stage.step), stage.phase, 0);
  }

  /// Going backward, the chunks of a phase's gates lie among the slots.
  template <int phase>
  static int offset_of(int chunk) {
    if (!tiling().backward) return chunk * Tiling::chunk;
    const int gate = CELL::shape().first_gate(phase) + chunk / chunks;
    return (CELL::shape().slot_of_sum(gate) * chunks + chunk % chunks) * Tiling::chunk;
  }

  /// Leaves each warp's part of the sums in shared memory. This lane brings the operands that stage `source`
  /// left for `rank`, and for the rank 8 after it.
  template <int phase>
  void multiply(const Order& order, Stage source, int rank, int fed) {
    constexpr int tiles = tiling().tiles(phase), turns = tiling().turns(phase), octets = width / 8;
    constexpr int first_fragment = phase * tiling().fragments_of(0);
    // Loads in flight at once. With few tiles, the halves of a chunk are summed apart, to hide mma's latency.
    constexpr int batch = 8 / octets, chains = tiles * octets <= 4 ? 2 : 1;
    const unsigned short* operand[octets];
#pragma unroll
    for (int o = 0; o < octets; ++o)
      operand[o] =
          rank + 8 * o < fed ? operand_of(order, source, rank + 8 * o) + first_term_of_lane() : nullptr;

    float sums[chains][tiles][octets][4]{};
#pragma unroll
    for (int start = 0; start < turns; start += batch) {
      Piece pieces[batch][octets];
      unsigned gaps;
      do {
        gaps = 0;
#pragma unroll
        for (int i = 0; i < batch * octets; ++i) {
          const int turn = start + i / octets, o = i % octets, chunk = turn * Tiling::warps + warp();
          const bool exists = turn < turns && chunk < tiling().depth_chunks(phase) && operand[o] != nullptr;
          pieces[i / octets][o] = exists ? receive(operand[o] + offset_of<phase>(chunk)) : Piece{};
        }
#pragma unroll
        for (int i = 0; i < batch * octets; ++i) gaps |= gaps_in(pieces[i / octets][i % octets]);
      } while (__any_sync(~0U, gaps != 0));
#pragma unroll
      for (int i = 0; i < batch * 2 * tiles; ++i) {
        const int turn = i / tiles / 2, half = i / tiles % 2,
                  fragment = first_fragment + start * 2 * tiles + i;
        if (start + turn >= turns) continue;
        const Piece weights = fragment < held_count ? held_[fragment % held_count]
                                                    : spilled_[(fragment - held_count) * threads];
#pragma unroll
        for (int o = 0; o < octets; ++o) {
          add_product(sums[half % chains][i % tiles][o], weights, pieces[turn][o].pair[2 * half],
                      pieces[turn][o].pair[2 * half + 1]);
        }
      }
    }

    __syncthreads();
#pragma unroll
    for (int i = 0; i < tiles * octets * 4; ++i) {
      const int tile = i / 4 / octets, o = i / 4 % octets, element = i % 4;
      const int seat = 8 * o + lane() % 4 * 2 + element % 2, sum = 16 * tile + lane() / 4 + element / 2 * 8;
      sums_[(warp() * width + seat) * tiling().sums_pitch() + sum] =
          chains == 1 ? sums[0][tile][o][element]
                      : sums[0][tile][o][element] + sums[chains - 1][tile][o][element];
    }
    __syncthreads();
  }

  float total(int seat, int sum) const {
    float result = sums_[seat * tiling().sums_pitch() + sum];
#pragma unroll
    for (int w = 1; w < Tiling::warps; ++w) result += sums_[(w * width + seat) * tiling().sums_pitch() + sum];
    return result;
  }

  const PersistentTrack& track_;
  int tokens_;
  Constants<CELL, float> constants_;
  Piece* spilled_;
  float* sums_;
  Piece held_[held_count];
};

extern "C" __global__ void __launch_bounds__(threads, 1)
    sweep(const __grid_constant__ PersistentArguments arguments) {
  extern __shared__ Piece shared[];
  const PersistentTrack& track = arguments.tracks[blockIdx.z];
  // What is known here makes its functions simpler.
  Order order = track.sweep.order;
  order.phases = CELL::shape().phases;
  order.backward = tiling().backward;

  Sweeper sweeper(track, arguments.tokens, shared);
  for (int index = arguments.first_stage; index < arguments.end_stage; ++index) {
    const Stage stage = order.stage(index);
    for (int first = blockIdx.y * width; first < order.alive[stage.step]; first += gridDim.y * width)
      with_phase<CELL>(stage.phase, [&]<int phase>() { sweeper.run<phase>(order, index, first); });
  }
}

}  // namespace anymat::recurrent
