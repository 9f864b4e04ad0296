#pragma once

// The two warp groups that keep a thread block's weights, and multiply operands with them.

#include "nets/recurrent/hopper/links.cuh"

namespace anymat::recurrent {

/// A thread's part of 64 sums for each seat. Those of seats beyond the width are not used.
struct Sums {
  float at[16];

  /// Keeps the compiler from reading them before the wait that comes before this.
  void settle() {
#pragma unroll
    for (int i = 0; i < width / 2; ++i) asm volatile("" : "+f"(at[i])::"memory");
  }
};

#define FOUR(i) "+f"(sums.at[i]), "+f"(sums.at[i + 1]), "+f"(sums.at[i + 2]), "+f"(sums.at[i + 3])
#define ALL_SUMS FOUR(0), FOUR(4), FOUR(8), FOUR(12)

/// Describes rows of 64 bytes, as swizzled() lays them out, in groups of eight.
inline unsigned long long descriptor(unsigned address_in_cells) {
  constexpr unsigned long long group_pitch = 512 / 16, swizzle_of_64 = 2;
  return swizzle_of_64 << 62 | group_pitch << 32 | (1U << 16) + address_in_cells;
}

/// Of 16 terms. The weights are in registers, or in shared memory.
template <bool adds>
void multiply(Sums& sums, const Piece& weights, unsigned operand) {
  asm volatile(WGMMA ", {%16, %17, %18, %19}, %20, %21, 1, 1, 0;"
               : ALL_SUMS
               : "r"(weights.pair[0]), "r"(weights.pair[1]), "r"(weights.pair[2]), "r"(weights.pair[3]),
                 "l"(descriptor(operand)), "n"(int{adds}));
}

template <bool adds>
void multiply(Sums& sums, unsigned weights, unsigned operand) {
  asm volatile(WGMMA ", %16, %17, %18, 1, 1, 0, 0;"
               : ALL_SUMS
               : "l"(descriptor(weights)), "l"(descriptor(operand)), "n"(int{adds}));
}

class Multiplier {
 public:
  explicit Multiplier(const Rows& weights) {
    // Straight into the registers, all these loads would be unrolled.
    Piece* const passing = reinterpret_cast<Piece*>(shared) + threadIdx.x;
#pragma unroll 8
    for (int i = 0; i < 2 * held; ++i)
      passing[i * HopperTiling::multipliers] = fragment(weights, i / 2, i % 2);
#pragma unroll
    for (int i = 0; i < 2 * held; ++i) held_[i] = passing[i * HopperTiling::multipliers];
    asm volatile("bar.sync 1, %0;" ::"n"(HopperTiling::multipliers) : "memory");
#pragma unroll 4
    for (int i = 2 * held; i < 2 * tiles * depth; ++i) {
      const Piece piece = fragment(weights, i / 2, i % 2);
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const int row = threadIdx.x / 32 % 4 * 16 + lane() / 4 + k % 2 * 8;
        *reinterpret_cast<unsigned*>(spilled(i / 2) + swizzled(row, term_of(i % 2, k))) = piece.pair[k];
      }
    }
    show_shared_stores();
  }

  void run(const Group& group) {
    group.for_each_slice([&](int index, int slice, int, int fed, int) {
      if (fed <= 0) return;
      const Operand operand{group.exchange, slice, index - 1};
      if constexpr (is_relayed) {
        multiply_relayed(fed);
      } else {
        multiply_whole(operand.own_buffer(), fed);
      }
      inbox_.close();
    });
  }

 private:
  static constexpr int held = tiling().held(), tiles = tiling().tiles();

  int piece_of(int tile) const { return 4 * tile + 2 * warp_group_ + threadIdx.x / 64 % 2; }
  /// Rows are dealt so that the two of a thread are neighbouring units.
  static int first_unit() { return threadIdx.x / 32 % 2 * 16 + lane() / 4 * 2; }
  /// The layout of wgmma's first operand: the first of the two terms in register k.
  static int term_of(int half, int k) { return 16 * half + k / 2 * 8 + lane() % 4 * 2; }

  char* spilled(int index) const {
    return shared + (warp_group_ * tiling().spilled() + index - held) * HopperTiling::tile_bytes;
  }

  /// `index` counts chunks, tile after tile.
  Piece fragment(const Rows& weights, int index, int half) const {
    const int piece = piece_of(index / depth), at = index % depth, gates = CELL::shape().gates;
    const int gate = backward ? at % gates : piece;
    const int owner = backward ? blockIdx.x - rank_in_cluster() + piece : blockIdx.x;
    const int publisher = backward ? rank_in_cluster() * tiling().publishers() + at / gates : at;
    const auto weight = [&](int k, int second) {
      const int unit = owner * chunk + first_unit() + k % 2,
                term = publisher * chunk + term_of(half, k) + second;
      if (piece >= tiling().pieces() || unit >= size || term >= size) return 0.0F;
      return __ldg(backward ? weights.at<float>(gate * size + term, 0, unit)
                            : weights.at<float>(gate * size + unit, 0, term));
    };
    Piece found;
#pragma unroll
    for (int k = 0; k < 4; ++k) found.pair[k] = FORMAT::pair(weight(k, 0), weight(k, 1));
    return found;
  }

  /// Starts the products of a tile with chunks `first` to `end`, of which `operand` has the first.
  void start(Sums& sums, int tile, int first, int end, const char* operand) const {
    const unsigned right = cells_of(operand), left = cells_of(spilled(held));
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int i = 2 * first; i < 2 * end; ++i) {
      const int index = 2 * tile * depth + i;
      const auto with = [&](const auto& weights) {
        const unsigned terms = right + (i / 2 - first) * chunk_bytes / 16 + i % 2 * 2;
        i == 0 ? multiply<false>(sums, weights, terms) : multiply<true>(sums, weights, terms);
      };
      if (index < 2 * held) {
        with(held_[index % (2 * held)]);
      } else {
        with(left + (index / 2 - held) * HopperTiling::tile_bytes / 16 + i % 2 * 2);
      }
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  /// Without the bits that name the thread block.
  static unsigned cells_of(const char* pointer) { return shared_address(pointer) % (1 << 18) / 16; }

  template <int running>
  static void wait_until() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(running) : "memory");
  }

  /// A tile's sums leave while the next one's are made.
  void multiply_whole(int buffer, int seats) {
    inbox_.open();
    Bookkeeping::filled(Operand::signals(buffer)).wait(parities_ >> buffer & 1);
    parities_ ^= 1U << buffer;
    Sums sums[2];
    start(sums[0], 0, 0, depth, Operand::buffer(buffer));
#pragma unroll
    for (int tile = 0; tile < tiles; ++tile) {
      if (tile + 1 < tiles) {
        start(sums[(tile + 1) % 2], tile + 1, 0, depth, Operand::buffer(buffer));
        wait_until<1>();
      } else {
        wait_until<0>();
      }
      sums[tile % 2].settle();
      inbox_.deliver(sums[tile % 2].at, piece_of(tile), first_unit(), seats);
    }
  }

  void multiply_relayed(int seats) {
    Sums sums;
    int last_buffer = 0;
    const auto give_back = [&] {
      if (lane() == 0) Bookkeeping::emptied(Operand::signals(last_buffer)).arrive();
    };
#pragma unroll
    for (int first = 0; first < depth; first += part) {
      Bookkeeping::filled(Operand::signals(turn_.buffer)).wait(turn_.parity);
      start(sums, 0, first, min(first + part, depth), Operand::buffer(turn_.buffer));
      if (first > 0) wait_until<1>(), give_back();
      last_buffer = turn_.buffer;
      turn_.advance();
    }
    inbox_.open();
    wait_until<0>();
    give_back();
    sums.settle();
    inbox_.deliver(sums.at, piece_of(0), first_unit(), seats);
  }

  /// The shuffle tells the compiler that a warp agrees on it.
  int warp_group_ = __shfl_sync(~0U, threadIdx.x / HopperTiling::warp_group, 0);
  Piece held_[2 * held];
  Inbox inbox_;
  /// By buffer, for whole operands.
  unsigned parities_ = 0;
  Turn<tiling().buffers> turn_;
};

}  // namespace anymat::recurrent
