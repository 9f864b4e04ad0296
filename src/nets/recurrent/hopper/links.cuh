#pragma once

// How operands reach the warps that multiply, and sums those that finish units.

#include "matrix/cuda/signals.cuh"
#include "nets/recurrent/hopper/tiling_shared.h"
#include "nets/recurrent/hopper/units.cuh"

namespace anymat::recurrent {

constexpr HopperTiling tiling() { return {CELL::shape(), TILING}; }
constexpr bool backward = tiling().backward, is_relayed = tiling().is_relayed();
constexpr int size = tiling().size, width = tiling().width, chunk = HopperTiling::chunk;
constexpr int chunk_bytes = tiling().chunk_bytes(), depth = tiling().depth(), part = tiling().part();
constexpr int multiplier_warps = HopperTiling::multipliers / 32;
/// Whether sums go to other blocks. st.async is not allowed in a cluster of one.
constexpr bool sends = backward && tiling().cluster() > 1;
using Values = Units<tiling().thread_units()>;

extern __shared__ __align__(1024) char shared[];

inline int lane() { return threadIdx.x % 32; }
inline int rank_in_cluster() { return blockIdx.x % tiling().cluster(); }

/// Where wgmma looks for a term in rows of 64 bytes, whose 16-byte cells are swizzled.
constexpr int swizzled(int row, int term) { return row * 64 + (term / 8 ^ row / 2 % 4) * 16 + term % 8 * 2; }

struct Bookkeeping {
  struct Pair {
    unsigned long long filled, emptied;
  };
  Pair operands[tiling().buffers], inboxes[tiling().inbox_count()];
  /// By relay and slice, what the counter will be once the next operand is whole.
  unsigned awaited[HopperTiling::relays][HopperTiling::most_relayed_slices];
  /// The row and the sequence of each seat, for the slice that is being finished and the next.
  int2 seats[2][width];
  /// Where the copies go that only warm the cache.
  unsigned bin[32];

  static Bookkeeping& get() { return *reinterpret_cast<Bookkeeping*>(shared + tiling().bookkeeping_start()); }
  static Signal filled(const Pair& pair) { return {shared_address(&pair.filled)}; }
  static Signal emptied(const Pair& pair) { return {shared_address(&pair.emptied)}; }

  /// By one thread.
  void start() {
    for (const Pair& pair : operands) filled(pair).start(1), emptied(pair).start(multiplier_warps);
    for (const Pair& pair : inboxes) {
      filled(pair).start(HopperTiling::multipliers + (sends ? 1 : 0));
      emptied(pair).start(sends ? tiling().cluster() : HopperTiling::warp_group);
    }
    for (auto& counts : awaited) {
      for (unsigned& count : counts) count = 0;
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
};
static_assert(sizeof(Bookkeeping) <= HopperTiling::bookkeeping_bytes);

/// Sums on their way to the block that owns their units. Each thread's copy follows the same turns.
class Inbox {
 public:
  /// A multiplier calls this, deliver() for each of its tiles, and then close().
  void open() const { Bookkeeping::emptied(signals()).wait(turn_.parity ^ 1); }

  /// `sums` are wgmma's, for units `unit` and `unit + 1` of a piece.
  void deliver(const float* sums, int piece, int unit, int seats) const {
    if (piece >= tiling().pieces()) return;
    const int pair = lane() % 4;
    if constexpr (backward && !sends) {
#pragma unroll
      for (int i = 0; i < width / 8; ++i) {
        const float* const four = sums + 4 * i;
        *reinterpret_cast<uint2*>(word(0, 4 * i + pair, unit)) = {Bfloat16::pair(four[0], four[1]),
                                                                  Bfloat16::pair(four[2], four[3])};
      }
    } else if constexpr (backward) {
      const Signal filled{in_block(Bookkeeping::filled(signals()).address, piece)};
      const unsigned to = in_block(shared_address(word(rank_in_cluster(), pair, unit)), piece);
#pragma unroll
      for (int i = 0; i < width / 8; ++i) {
        const float* const four = sums + 4 * i;
        if (8 * i + 2 * pair >= seats) continue;
        filled.send(to + i * 4 * tiling().inbox_pitch() * 4, Bfloat16::pair(four[0], four[1]),
                    Bfloat16::pair(four[2], four[3]));
      }
    } else {
#pragma unroll
      for (int i = 0; i < width / 4; ++i) {
        const float* const first = sums + i / 2 * 4 + i % 2;
        *reinterpret_cast<float2*>(word(piece, i / 2 * 8 + 2 * pair + i % 2, unit)) = {first[0], first[2]};
      }
    }
  }

  /// Also a warp without a piece arrives, or it could fall a whole phase behind.
  void close() {
    Bookkeeping::filled(signals()).arrive();
    turn_.advance();
  }

  /// Each finisher calls this, sum() for what it needs, and then leave().
  void await(int seats) const {
    const Signal filled = Bookkeeping::filled(signals());
    if (sends && threadIdx.x == HopperTiling::multipliers)
      filled.arrive_and_expect(tiling().pieces() * ((seats + 1) / 2) * chunk * 4);
    filled.wait(turn_.parity);
  }

  Values sum(int gate, int seat, int unit) const {
    if constexpr (!backward) return *reinterpret_cast<const Values*>(word(gate, seat, unit));
    const unsigned to_high_half = seat % 2 == 0 ? 0x1044 : 0x3244;
    Values total = 0;
#pragma unroll
    for (int from = 0; from < tiling().pieces(); ++from) {
      const Values pairs = *reinterpret_cast<const Values*>(word(from, seat / 2, unit));
      total += Values::of(
          [&](int i) { return __uint_as_float(__byte_perm(__float_as_uint(pairs.at[i]), 0, to_high_half)); });
    }
    return total;
  }

  void leave() {
    if (!sends) Bookkeeping::emptied(signals()).arrive();
    turn_.advance();
  }

  /// Tells the other blocks. By one warp, once all finishers have their sums.
  void release() {
    if (sends && lane() < tiling().cluster()) Bookkeeping::emptied(signals()).arrive_in_block(lane());
    turn_.advance();
  }

 private:
  const Bookkeeping::Pair& signals() const { return Bookkeeping::get().inboxes[turn_.buffer]; }

  char* word(int piece, int line, int unit) const {
    return shared + tiling().inboxes_start() + turn_.buffer * tiling().inbox_bytes() +
           ((piece * tiling().inbox_lines() + line) * tiling().inbox_pitch() + unit) * 4;
  }

  Turn<tiling().inbox_count()> turn_;
};

/// What one slice's stage leaves for the next. Two stages' operands exist at a time: no block can finish a
/// stage before all have begun the one before it.
struct Operand {
  /// This group's.
  char* exchange;
  int slice, stage_index;

  static char* buffer(int index) { return shared + tiling().buffers_start() + index * part * chunk_bytes; }
  static const Bookkeeping::Pair& signals(int index) { return Bookkeeping::get().operands[index]; }

  /// Unless it is relayed, it has this buffer to itself.
  int own_buffer() const { return 2 * slice + stage_index % 2; }

  void put(int index, int seat, int unit, Values values) const {
    char* const own = is_at_home ? buffer(own_buffer()) : in_global_memory(blockIdx.x);
    *reinterpret_cast<decltype(values.as<FORMAT>())*>(own + index * chunk_bytes + swizzled(seat, unit)) =
        values.as<FORMAT>();
  }

  /// By each finisher, after its puts.
  static void show() {
    if constexpr (is_at_home) show_shared_stores();
    if constexpr (!is_at_home && !is_relayed) show_global_stores();
  }

  /// By one thread, once all finishers have done that.
  void announce(int seats) const {
    if constexpr (is_relayed) {
      asm volatile(
          "red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter(blockIdx.x / tiling().publishers()))
          : "memory");
    } else if constexpr (is_at_home) {
      Bookkeeping::filled(signals(own_buffer())).arrive();
    } else {
      const Signal filled = Bookkeeping::filled(signals(own_buffer()));
      const int bytes = seats * HopperTiling::seat_bytes;
      filled.broadcast(shared_address(buffer(own_buffer())) + blockIdx.x * chunk_bytes,
                       in_global_memory(blockIdx.x), bytes, tiling().cluster());
      filled.arrive_and_expect(tiling().cluster() * bytes);
    }
  }

  /// Once a relayed operand is whole, copies it through the buffers. One thread could not start the copies
  /// fast enough, so each relay serves some of the buffers.
  void relay(int own, Turn<tiling().buffers>& turn) const {
    const unsigned awaited = Bookkeeping::get().awaited[own][slice] += tiling().publishers();
    const int share = backward ? rank_in_cluster() : 0;
    unsigned count;
    do {
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter(share)) : "memory");
    } while (static_cast<int>(count - awaited) < 0);
    show_global_stores();
    const char* const from = in_global_memory(share * tiling().publishers());
#pragma unroll 1
    for (int first = 0; first < depth; first += part, turn.advance()) {
      if (turn.buffer % HopperTiling::relays != own) continue;
      const int bytes = min(part, depth - first) * chunk_bytes;
      const Signal filled = Bookkeeping::filled(signals(turn.buffer));
      Bookkeeping::emptied(signals(turn.buffer)).wait(turn.parity ^ 1);
      filled.arrive_and_expect(bytes);
      filled.fetch(shared_address(buffer(turn.buffer)), from + first * chunk_bytes, bytes);
    }
  }

 private:
  /// The block multiplies only what it has made itself.
  static constexpr bool is_at_home = backward && !is_relayed;

  char* of_slice() const { return exchange + slice * tiling().exchange_bytes(); }
  char* in_global_memory(int block) const {
    return of_slice() + stage_index % 2 * tiling().operand_bytes() +
           block * tiling().published() * chunk_bytes;
  }
  char* counter(int share) const {
    return of_slice() + 2 * tiling().operand_bytes() + share * HopperTiling::counter_pitch;
  }
};

/// The sequences of a thread block's group: every gridDim.y-th rank. They sit in slices of `width` seats.
struct Group {
  Order order;
  char* exchange;
  unsigned reciprocal;

  int rank(int slice, int seat) const { return (slice * width + seat) * gridDim.y + blockIdx.y; }
  int seats_of(int ranks) const { return __umulhi(2 * (ranks + gridDim.y - 1 - blockIdx.y), reciprocal); }

  /// Calls body(stage index, slice, alive, fed, fed next) for each slice that is alive at each stage, with
  /// how many of its seats are so, get sums, and will get sums at the next stage.
  template <class Body>
  void for_each_slice(const Body& body) const {
    const int stages = order.stage_count();
    const auto alive_at = [&](int index) {
      return index < stages ? order.alive[order.stage(index).step] : 0;
    };
    int before = 0, now = seats_of(alive_at(0)), next = seats_of(alive_at(1));
#pragma unroll 1
    for (int index = 0; index < stages; ++index) {
      const int after_next = alive_at(index + 2);
#pragma unroll 1
      for (int slice = 0; slice * width < now; ++slice) {
        const auto seats = [&](int count) { return min(count - slice * width, width); };
        body(index, slice, seats(now), seats(min(before, now)), seats(min(now, next)));
      }
      before = now, now = next, next = seats_of(after_next);
    }
  }
};

}  // namespace anymat::recurrent
