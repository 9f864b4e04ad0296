// All stages of a sweep in one launch, with what Hopper alone has. The prelude sets CELL, TILING (the members
// of a HopperTiling after the cell), WORK, the operands' FORMAT, WGMMA (the instruction, up to its sums),
// PEEPHOLES, and ALIGNED (whether every float row lets a thread move its units at once).
//
// blockIdx.x names a chunk of units, .y a group of sequences and .z a direction. Warps have one role each and
// meet only through signals, so one slice of the sequences is multiplied while another is finished or sent.

#include "nets/recurrent/hopper/multiplier.cuh"
#include "nets/recurrent/on_chip.cuh"

namespace anymat::recurrent {

constexpr int thread_units = tiling().thread_units(), threads_per_seat = chunk / thread_units;
constexpr int total_count = CELL::shape().slots + (PEEPHOLES ? peephole_count : 0);
using Address = Addresses<size>;
using Pairs = Several<unsigned, thread_units / 2>;

/// Units of the padding work on zeros.
struct At {
  int row, sequence, unit, seat;
  Operand operand;
  Values* totals;

  Values load(const Rows& rows, int line, int block) const {
    const float* const from = Address::in<float>(rows, line, block, unit);
    if constexpr (ALIGNED) return is_real(0) ? *reinterpret_cast<const Values*>(from) : Values(0);
    return Values::of([&](int i) { return is_real(i) ? from[i] : 0; });
  }
  Values load(const BoundedRows& rows, int line, int block) const {
    return widened<Float16>(rows, line, block);
  }
  Values load(const UnboundedRows& rows, int line, int block) const {
    return widened<Bfloat16>(rows, line, block);
  }

  void store(const Rows& rows, int line, int block, Values values) const {
    float* const to = Address::in<float>(rows, line, block, unit);
    if (ALIGNED && is_real(0)) *reinterpret_cast<Values*>(to) = values;
#pragma unroll
    for (int i = 0; i < thread_units; ++i) {
      if (!ALIGNED && is_real(i)) to[i] = values.at[i];
    }
  }
  void store(const BoundedRows& rows, int line, int block, Values values) const {
    pairs(rows, line, block) = values.as<Float16>();
  }
  void store(const UnboundedRows& rows, int line, int block, Values values) const {
    pairs(rows, line, block) = values.as<Bfloat16>();
  }

  void add(const Rows& rows, int line, int block, Values values) const {
    store(rows, line, block, load(rows, line, block) + values);
  }
  void add(const TotalRows&, int, int block, Values values) const {
    if (block < total_count) totals[block] += values;
  }

  void publish(int index, Values values) const { operand.put(index, seat, unit % chunk, values); }

  static Values settled(Values gradient) { return gradient; }

 private:
  bool is_real(int i) const { return size == tiling().blocks() * chunk || unit + i < size; }

  Pairs& pairs(const Rows& rows, int line, int block) const {
    return *reinterpret_cast<Pairs*>(Address::in<unsigned short>(rows, line, block, unit));
  }

  template <class Format>
  Values widened(const Rows& rows, int line, int block) const {
    const Pairs found = pairs(rows, line, block);
    return Values::of([&](int i) { return Format::to_float(found.at[i / 2] >> i % 2 * 16); });
  }
};

/// Warps that have no operands to relay help the scout.
constexpr int runners = is_relayed ? 0 : HopperTiling::relays;

/// Of the finishers, the scout, its runners and the herald: once at the start, and then when a slice has its
/// operand.
void meet() {
  asm volatile("bar.sync 2, %0;" ::"n"(HopperTiling::warp_group + 32 * (2 + runners)) : "memory");
}

/// A block beyond the last chunk only multiplies.
bool has_units() { return tiling().blocks() == tiling().chunks() || blockIdx.x < tiling().chunks(); }

class Finisher {
 public:
  Finisher(const Sweep& sweep, const Group& group) : sweep_(known_parts(sweep)), group_(group) {
    for (Values& total : totals_) total = 0;
  }

  void run() {
    meet();
    group_.for_each_slice([&](int index, int slice, int alive, int fed, int) {
      with_phase<CELL>(group_.order.stage(index).phase, [&]<int phase>() {
        finish<WORK<CELL, phase, Values>>({group_.exchange, slice, index}, alive, fed);
      });
      if (fed > 0) inbox_.leave();
      parity_ ^= 1;
    });
    if constexpr (backward) store_totals();
  }

 private:
  static Sweep known_parts(Sweep sweep) {
    if (!PEEPHOLES) sweep.peepholes.data = nullptr;
    return sweep;
  }

  static int first_seat() { return threadIdx.x % HopperTiling::warp_group / threads_per_seat; }
  static int unit() { return blockIdx.x * chunk + threadIdx.x % threads_per_seat * thread_units; }

  /// The last turn's stores wait until the operand is on its way.
  template <class Work>
  void finish(const Operand& operand, int alive, int fed) {
#pragma unroll 1
    for (int first = 0;; first += tiling().seats_per_turn()) {
      const int seat = first + first_seat();
      const bool is_active = seat < alive && has_units();
      const bool is_last = width == tiling().seats_per_turn() || first + tiling().seats_per_turn() >= alive;
      const int2 place = Bookkeeping::get().seats[parity_][seat < alive ? seat : 0];
      const At at{place.x, place.y, unit(), seat, operand, totals_};
      Work work{};
      if (is_active) work.load(sweep_, at);
      if (first == 0 && fed > 0) inbox_.await(fed);
      if (is_active) {
        Values sums[4];
#pragma unroll
        for (int i = 0; i < Work::sum_count; ++i)
          sums[i] = seat < fed ? inbox_.sum(i, seat, unit() % chunk) : 0;
        work.compute(at, constants_, sums);
      }
      if (is_last) Operand::show(), meet();
      if (is_active) work.store(sweep_, at);
      if (is_last) return;
    }
  }

  /// A thread leaves those of all its seats in one row.
  void store_totals() const {
    const int rank = group_.rank(0, first_seat());
    if (sweep_.totals.data == nullptr || rank >= group_.order.alive[0]) return;
#pragma unroll
    for (int i = 0; i < total_count; ++i) At{.unit = unit()}.store(sweep_.totals, rank, i, totals_[i]);
  }

  const Sweep sweep_;
  const Group& group_;
  const Constants<CELL, Values> constants_{sweep_, At{.unit = unit()}, backward};
  Inbox inbox_;
  int parity_ = 0;
  Values totals_[total_count];
};

/// Its loads only bring a sector into the first-level cache: they are copies that nobody waits for or reads.
struct Touch {
  int row, sequence, unit;

  float load(const Rows& rows, int line, int block) const {
    return touch(Address::in<float>(rows, line, block, unit));
  }
  float load(const NarrowRows& rows, int line, int block) const {
    return touch(Address::in<unsigned short>(rows, line, block, unit));
  }

  static float touch(const void* address) {
    const unsigned bin = shared_address(&Bookkeeping::get().bin[lane()]);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(bin), "l"(address));
    return 0;
  }
};

/// Warps that run one slice ahead of the finishers. The first looks up their rows and touches what they will
/// load; the runners ask for the next step's from memory.
void run_scout(const Sweep& sweep, const Group& group, int own) {
  constexpr int sector_units = 8, sectors = chunk / sector_units, together = 32 / sectors;
  const Order& order = group.order;
  const int unit = blockIdx.x * chunk + lane() % sectors * sector_units;
  int parity = 0;
  group.for_each_slice([&](int index, int slice, int alive, int, int) {
    const int step = order.stage(index).step;
    if (own == 0) {
      const int rank = group.rank(slice, min(lane(), alive - 1));
      const int2 place{order.row(rank, step), order.sequence[rank]};
      if (lane() < alive) Bookkeeping::get().seats[parity][lane()] = place;
#pragma unroll 1
      for (int first = 0; first < alive; first += together) {
        const int seat = first + lane() / sectors;
        const Touch at{__shfl_sync(~0U, place.x, seat), __shfl_sync(~0U, place.y, seat), unit};
        if (seat < alive && unit < size) WORK<CELL, 0, float>().load(sweep, at);
      }
    } else {
      const int next = next_row(order, step, group.rank(slice, min(lane(), alive - 1)));
#pragma unroll 1
      for (int first = 4 * (own - 1); first < alive; first += 4 * runners) {
        const int row = __shfl_sync(~0U, next, first + lane() / 8);
        prefetch_token<CELL, size>(sweep, order, row, blockIdx.x * chunk, lane() % 8);
      }
    }
    __syncwarp();
    parity ^= 1;
    meet();
  });
  asm volatile("cp.async.wait_all;" ::: "memory");
  meet();
}

/// A warp that tells the other blocks when the finishers are through with a slice.
void run_herald(const Group& group) {
  Inbox inbox;
  meet();
  group.for_each_slice([&](int index, int slice, int, int fed, int fed_next) {
    meet();
    if (is_relayed && fed > 0) inbox.release();
    if (fed_next > 0 && lane() == 0) Operand{group.exchange, slice, index}.announce(fed_next);
    __syncwarp();
    if (!is_relayed && fed > 0) inbox.release();
  });
}

void run_couriers(const Sweep& sweep, const Group& group) {
  const int warp = __shfl_sync(~0U, threadIdx.x / 32 % 4, 0);
  if (warp == 1) return run_herald(group);
  if (warp <= 1 + runners) return run_scout(sweep, group, runners == 0 ? 0 : max(warp - 1, 0));
  if (is_relayed && lane() == 0) {
    Turn<tiling().buffers> turn;
    group.for_each_slice([&](int index, int slice, int, int fed, int) {
      if (fed > 0) Operand{group.exchange, slice, index - 1}.relay(warp - 2, turn);
    });
  }
  __syncwarp();
}

template <int count>
void keep_registers() {
  if constexpr (count > 65536 / HopperTiling::threads) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
  } else {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
  }
}

extern "C" __global__ void __launch_bounds__(HopperTiling::threads, 1)
    __cluster_dims__(tiling().cluster(), 1, 1) sweep(const __grid_constant__ HopperArguments arguments) {
  const Sweep& sweep = arguments.sweeps[DIRECTIONS == 1 ? 0 : blockIdx.z];
  const Int64 first_slice = Int64{blockIdx.z * gridDim.y + blockIdx.y} * arguments.slices;
  Group group{sweep.order, static_cast<char*>(arguments.exchange) + first_slice * tiling().exchange_bytes(),
              arguments.reciprocal};
  // What is known here makes its functions simpler.
  group.order.phases = 1;
  group.order.backward = backward;

  if (threadIdx.x == 0) Bookkeeping::get().start();
  if (threadIdx.x < HopperTiling::multipliers) {
    keep_registers<tiling().multiplier_registers>();
    Multiplier multiplier(arguments.weights[blockIdx.z]);
    meet_cluster();
    multiplier.run(group);
    meet_cluster();
  } else if (threadIdx.x < HopperTiling::multipliers + HopperTiling::warp_group) {
    keep_registers<tiling().finisher_registers()>();
    meet_cluster();
    Finisher(sweep, group).run();
    meet_cluster();
  } else {
    keep_registers<HopperTiling::courier_registers>();
    meet_cluster();
    run_couriers(sweep, group);
    meet_cluster();
  }
}

}  // namespace anymat::recurrent
