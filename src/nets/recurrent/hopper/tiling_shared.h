#pragma once

#include "nets/recurrent/sweep_shared.h"

namespace anymat::recurrent {

/// How a thread block of sweep.cu is laid out. It owns a chunk of 32 units, and takes its group's sequences
/// in slices of `width`. Two warp groups multiply, one finishes the units, and one has the couriers.
///
/// A product's result comes in pieces of 32 sums. Going forward, they are the gates of the block's own units.
/// Going backward, they are the units of each block of its cluster, over the block's share of the terms.
struct HopperTiling {
  static constexpr int chunk = 32, warp_group = 128, multipliers = 2 * warp_group, threads = 4 * warp_group;
  static constexpr int courier_registers = 32, relays = 2;
  static constexpr int largest_cluster = 16, relayed_cluster = 4, most_relayed_slices = 32;
  /// Of a sequence's chunk, and of two pieces' weights for a chunk.
  static constexpr int seat_bytes = 2 * chunk, tile_bytes = 2 * chunk * seat_bytes;
  static constexpr int inboxes = 2, bookkeeping_bytes = 1152;

  CellShape cell;
  bool backward;
  /// The hidden size.
  int size;
  int width;
  /// Of the 512 that one thread of each warp group has together. The couriers get 32.
  int multiplier_registers;
  /// A multiplier keeps its weights for so many chunks in registers, and the others in shared memory.
  int most_held;
  /// Shared memory has room for so many parts of operands, each of at most `most_part` chunks.
  int buffers, most_part;

  constexpr int chunks() const { return (size + chunk - 1) / chunk; }
  /// Then a group is more than a cluster, and its operands stream in from global memory.
  constexpr bool is_relayed() const { return chunks() > largest_cluster; }
  constexpr int cluster() const { return !is_relayed() ? chunks() : backward ? relayed_cluster : 1; }
  constexpr int blocks() const { return (chunks() + cluster() - 1) / cluster() * cluster(); }

  constexpr int finisher_registers() const { return 512 - 2 * multiplier_registers - courier_registers; }
  /// A finisher takes so many units of one sequence at a time.
  constexpr int thread_units() const { return width == 8 ? 2 : 4; }
  constexpr int seats_per_turn() const { return warp_group * thread_units() / chunk; }

  /// The chunks that each block adds to an operand, and the blocks that add to this one's.
  constexpr int published() const { return backward ? cell.gates : 1; }
  constexpr int publishers() const { return backward ? blocks() / cluster() : blocks(); }
  constexpr int depth() const { return publishers() * published(); }
  constexpr int part() const { return depth() < most_part ? depth() : most_part; }
  constexpr int pieces() const { return backward ? cluster() : cell.gates; }
  /// Each warp group that multiplies takes this many pairs of pieces.
  constexpr int tiles() const { return (pieces() + 3) / 4; }
  constexpr int held() const { return tiles() * depth() < most_held ? tiles() * depth() : most_held; }
  constexpr int spilled() const { return tiles() * depth() - held(); }
  constexpr int most_slices() const { return is_relayed() ? most_relayed_slices : buffers / 2; }

  /// An inbox has lines of words for each piece that comes in. A word is a float, or going backward the
  /// bfloat16 of two sequences. The pitch keeps a warp's stores in different banks.
  constexpr int inbox_lines() const { return backward ? width / 2 : width; }
  constexpr int inbox_pitch() const { return backward ? chunk : chunk + 4; }
  constexpr int inbox_bytes() const { return pieces() * inbox_lines() * inbox_pitch() * 4; }
  constexpr int inbox_count() const { return is_relayed() ? 1 : inboxes; }

  constexpr int chunk_bytes() const { return width * seat_bytes; }
  constexpr int buffers_start() const { return 2 * spilled() * tile_bytes; }
  constexpr int inboxes_start() const { return buffers_start() + buffers * part() * chunk_bytes(); }
  /// At first, the weights for the registers pass through all that.
  constexpr int bookkeeping_start() const {
    const int end = inboxes_start() + inbox_count() * inbox_bytes(), passing = 2 * held() * tile_bytes;
    return end > passing ? end : passing;
  }
  constexpr int shared_bytes() const { return bookkeeping_start() + bookkeeping_bytes; }

  /// Global memory has, for each slice, the operands of two stages, and then a counter for each block of a
  /// cluster. It must start as zeros if the operands are relayed.
  constexpr int operand_bytes() const { return blocks() * published() * chunk_bytes(); }
  constexpr int exchange_bytes() const { return 2 * operand_bytes() + relayed_cluster * counter_pitch; }
  static constexpr int counter_pitch = 128;
};

struct HopperArguments {
  /// By blockIdx.z.
  Sweep sweeps[2];
  Rows weights[2];
  /// By direction, group and slice.
  void* exchange;
  int slices;
  /// Just over 2^31 / groups, which divides exactly for up to most_sequences.
  unsigned reciprocal;
  static constexpr int most_sequences = 30'000;
};

}  // namespace anymat::recurrent
