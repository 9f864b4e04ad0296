#pragma once

// What the GPU's kernels do with a piece of one sparse row: add up the dense rows that it names, or multiply
// each of them with one other row. A dot product arrives in the lane that holds its nonzero, which is where a
// sum expects its weight, so a fused kernel can do one after the other.
//
// The prelude sets ELEMENT, and how a tile of a dense row is spread: PACK elements to a load, over LANES
// lanes, PACKS loads each. A lane makes IN_FLIGHT loads before it uses one, and TEAM lanes share a row's
// head. With ROUNDED, the dense rows are bfloat16.

#include "matrix/cuda/launch_order.cuh"
#include "matrix/sparse/arguments_shared.h"
#include "matrix/sparse/bfloat16_shared.h"

namespace anymat::sparse {

using Element = ELEMENT;
constexpr int tile_packs = LANES * PACKS;

struct alignas(ROUNDED ? 16 : PACK * sizeof(Element)) Pack {
  Element operator[](int i) const { return at[i]; }

  Element at[PACK];
};

/// One lane's share of a tile of a row.
struct Share {
  Pack packs[PACKS];
};

#if ROUNDED
using StoredPack = RoundedPack<PACK>;
#else
using StoredPack = Pack;
#endif

/// The same, of a dense row as it is stored.
struct StoredShare {
  StoredPack packs[PACKS];
};

/// Calls use(p, i) for each element of a Share.
template <class Use>
void for_each_element(const Use& use) {
#pragma unroll
  for (int p = 0; p < PACKS; ++p) {
#pragma unroll
    for (int i = 0; i < PACK; ++i) use(p, i);
  }
}

#if ROUNDED
/// One tile of each row of a table, as this lane sees it. Conditions would double a load's instructions. A
/// table is finite, so any row will do for a weight of 0, and sums beyond the width are never used.
class Tile {
 public:
  static constexpr int no_row = 0;

  Tile(const DenseArgument& dense, int tile) : row_bytes_(dense.pitch * sizeof(StoredPack)) {
    const int own = min(tile * LANES + int(threadIdx.x % LANES), dense.width - 1);
    first_ = static_cast<const char*>(dense.address) + own * sizeof(StoredPack);
    // Or the compiler works it out again for each load.
    asm volatile("" : "+l"(first_));
  }

  StoredShare operator()(unsigned row) const {
    const uint4 words = __ldg(reinterpret_cast<const uint4*>(first_ + size_t{row} * row_bytes_));
    return {{{{words.x, words.y, words.z, words.w}}}};
  }

 private:
  const char* first_;
  unsigned row_bytes_;
};
#else
/// One tile of each row of a dense matrix, as this lane sees it.
class Tile {
 public:
  static constexpr int no_row = -1;

  Tile(const DenseArgument& dense, int tile) : pitch_(dense.pitch) {
    const int own = tile * tile_packs + threadIdx.x % LANES;
    first_ = static_cast<const StoredPack*>(dense.address) + own;
    room_ = dense.width - own;
  }

  /// Zeros for no row, and beyond the width.
  StoredShare operator()(int row) const {
    StoredShare share{};
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
      if (row >= 0 && p * LANES < room_) share.packs[p] = first_[Offset{row} * pitch_ + p * LANES];
    }
    return share;
  }

 private:
  const StoredPack* first_;
  int pitch_, room_;
};
#endif

/// `size` neighbouring lanes, which take as many nonzeros at a time: a batch. They form `ways` groups of
/// LANES, each of which loads one dense row at a step.
template <int size>
class Team {
 public:
  static constexpr int ways = size / LANES;

  static int lane() { return threadIdx.x % LANES; }
  static int way() { return threadIdx.x % size / LANES; }

  /// Calls take(item) for this team's share of the items from `first` to `end`. A block's are neighbours.
  template <class Take>
  static void for_each_item(Offset first, Offset end, const Take& take) {
    const Offset per_block = end > first ? (unsigned(end - first) + gridDim.x - 1) / gridDim.x : 0;
    const Offset begin = first + blockIdx.x * per_block;
    if (begin + per_block < end) end = begin + per_block;
    for (Offset item = begin + threadIdx.x / size; item < end; item += blockDim.x / size) take(item);
  }

  /// Calls use(k, column, value, left) for each batch, with this lane's nonzero and how many the piece has
  /// left. Past its end the column is Tile::no_row and the value 0. Without `values` all are 0.
  template <class Use>
  static void for_each_batch(const Piece& piece, const int* columns, const Element* values, const Use& use) {
    // Narrow rows have too few steps to keep memory busy, so several batches go together.
    constexpr int together = LANES < 4 ? 4 / LANES : 1;
    const int count = piece.end - piece.begin, place = lane() * ways + way();
    int column[2][together];
    Element value[2][together];
    const auto fetch = [&](int done) {
#pragma unroll
      for (int i = 0; i < together; ++i) {
        const int at = done + i * size + place;
        column[1][i] = at < count ? __ldcs(columns + piece.begin + at) : Tile::no_row;
        value[1][i] = at < count && values != nullptr ? __ldcs(values + piece.begin + at) : 0;
      }
    };
    fetch(0);
#pragma unroll 1
    for (int done = 0; done < count; done += together * size) {
#pragma unroll
      for (int i = 0; i < together; ++i) column[0][i] = column[1][i], value[0][i] = value[1][i];
      fetch(done + together * size);
#pragma unroll
      for (int i = 0; i < together; ++i)
        use(piece.begin + done + i * size + place, column[0][i], value[0][i], count - done - i * size);
    }
  }

  /// Adds a batch's rows, each times its weight, to the sums of the way that loads it.
  static void add_rows(Share& sums, const Tile& tile, int column, Element weight, int left) {
    for_each_row(tile, column, left, [&](int step, const StoredShare& row) {
      const Element factor = from_lane(weight, step);
      for_each_element(
          [&](int p, int i) { sums.packs[p].at[i] = fma(factor, row.packs[p][i], sums.packs[p].at[i]); });
    });
  }

  /// Gives every way the sum of them all.
  static void merge_ways(Share& sums) {
#pragma unroll
    for (int other = LANES; other < size; other *= 2)
      for_each_element(
          [&](int p, int i) { sums.packs[p].at[i] += __shfl_xor_sync(mask(), sums.packs[p].at[i], other); });
  }

  /// The product of `own` and the row that this lane's column names.
  static Element dot_rows(const StoredShare& own, const Tile& tile, int column, int left) {
    Element dots[LANES]{};
    for_each_row(tile, column, left, [&](int step, const StoredShare& row) {
      for_each_element([&](int p, int i) { dots[step] = fma(own.packs[p][i], row.packs[p][i], dots[step]); });
    });
    fold<LANES / 2>(dots);
    return dots[0];
  }

 private:
  static unsigned mask() { return ~0U >> (32 - size) << (threadIdx.x % 32 / size * size); }

  template <class T>
  static T from_lane(T value, int source) {
    return LANES == 1 ? value : __shfl_sync(mask(), value, source, LANES);
  }

  /// Calls use(step, row) for the rows of a batch that this way loads.
  template <class Use>
  static void for_each_row(const Tile& tile, int column, int left, const Use& use) {
    constexpr int wanted = IN_FLIGHT / PACKS, at_once = wanted >= 8   ? 8
                                                        : wanted >= 4 ? 4
                                                        : wanted >= 2 ? 2
                                                                      : 1;
    constexpr int steps = at_once < LANES ? at_once : LANES;
#pragma unroll
    for (int first = 0; first < LANES; first += steps) {
      if (first > 0 && first * ways >= left) break;
      StoredShare rows[steps];
#pragma unroll
      for (int i = 0; i < steps; ++i) rows[i] = tile(from_lane(column, first + i));
#pragma unroll
      for (int i = 0; i < steps; ++i) use(first + i, rows[i]);
    }
  }

  /// Sums dots[s] over the lanes into dots[0] of lane s. Each exchange halves what a lane has to keep.
  template <int half>
  static void fold(Element (&dots)[LANES]) {
    if constexpr (half > 0) {
      const bool upper = (lane() & half) != 0;
#pragma unroll
      for (int i = 0; i < half; ++i) {
        const Element low = dots[i], high = dots[i + half];
        dots[i] = (upper ? high : low) + __shfl_xor_sync(mask(), upper ? low : high, half);
      }
      fold<half / 2>(dots);
    }
  }
};

using HeadTeam = Team<TEAM>;
/// A tail is a whole chunk, but for a row's last.
using TailTeam = Team<32>;

/// Calls take(piece) for this team's share of a launch's tails.
template <class Take>
void for_each_tail(const RowArguments& arguments, const Take& take) {
  const Offset turns = arguments.pieces.turns();
  TailTeam::for_each_item(arguments.first, turns < arguments.end ? turns : arguments.end, [&](Offset turn) {
    const Piece tail = arguments.pieces.tail_at(turn);
    if (tail.begin < tail.end) take(tail);
  });
}

}  // namespace anymat::sparse
