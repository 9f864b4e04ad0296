// Sparse times dense. `tails` sums each tail; `heads` then sums each head, and adds its row's tails in a
// fixed order. A block's y is its tile of the result's columns: blocks that run together share one, so that
// more of its rows stay in cache.

#include "matrix/sparse/rows.cuh"

using namespace anymat;
using namespace anymat::sparse;

template <class Team>
Share sum_of(const Piece& piece, const RowArguments& arguments) {
  const Tile tile(arguments.right, blockIdx.y);
  Share sums{};
  Team::for_each_batch(
      piece, arguments.pieces.columns, static_cast<const Element*>(arguments.values),
      [&](Offset, int column, Element value, int left) { Team::add_rows(sums, tile, column, value, left); });
  return sums;
}

Share& tail_sum(const RowArguments& arguments, Offset chunk) {
  return static_cast<Share*>(
      arguments
          .tail_sums)[(Offset{blockIdx.y} * arguments.pieces.chunks + chunk) * LANES + threadIdx.x % LANES];
}

/// The sum of the tails' sums at chunk_of(0) to chunk_of(count - 1), which are all loaded at once. A negative
/// chunk counts as none.
template <int count, class ChunkOf>
Share sum_at(const RowArguments& arguments, const ChunkOf& chunk_of) {
  Share some[count]{};
#pragma unroll
  for (int n = 0; n < count; ++n) {
    if (const int chunk = chunk_of(n); chunk >= 0) some[n] = tail_sum(arguments, chunk);
  }
#pragma unroll
  for (int n = 1; n < count; ++n)
    for_each_element([&](int p, int i) { some[0].packs[p].at[i] += some[n].packs[p].at[i]; });
  return some[0];
}

/// Each way adds its share of them.
void add_tails(Share& sums, const RowArguments& arguments, int first, int end) {
  constexpr int at_once = ROUNDED ? 2 : IN_FLIGHT / PACKS, ways = HeadTeam::ways,
                run = merges_runs(LANES) ? tails_per_run : 1;
  // Single tails, then whole runs, then single tails again.
  const int before = (run - first % run) % run,
            runs = end - first > before ? (end - first - before) / run : 0;
  const int count = end - first - runs * (run - 1);
  double total[PACKS][PACK]{};
#pragma unroll 1
  for (int done = HeadTeam::way(); done < count; done += at_once * ways) {
    const Share some = sum_at<at_once>(arguments, [&](int n) {
      const int term = done + n * ways, runs_passed = term < before          ? 0
                                                      : term - before < runs ? term - before
                                                                             : runs;
      return term < count ? first + term + runs_passed * (run - 1) : -1;
    });
    for_each_element([&](int p, int i) { total[p][i] += some.packs[p].at[i]; });
  }
  for_each_element([&](int p, int i) { sums.packs[p].at[i] += static_cast<Element>(total[p][i]); });
}

void store(const Share& sums, const RowArguments& arguments, Offset row) {
  const Element alpha = arguments.alpha, beta = arguments.beta;
#pragma unroll
  for (int p = 0; p < PACKS; ++p) {
    const int col = (blockIdx.y * tile_packs + p * LANES + HeadTeam::lane()) * PACK;
    Element* const out = static_cast<Element*>(arguments.out) + row * arguments.out_pitch + col;
    if (arguments.out_is_aligned && col + PACK <= arguments.out_width) {
      Pack pack{};
      if (beta != 0) pack = *reinterpret_cast<const Pack*>(out);
#pragma unroll
      for (int i = 0; i < PACK; ++i) pack.at[i] = fma(alpha, sums.packs[p].at[i], beta * pack.at[i]);
      *reinterpret_cast<Pack*>(out) = pack;
    } else {
#pragma unroll
      for (int i = 0; i < PACK; ++i) {
        if (col + i < arguments.out_width)
          out[i] = fma(alpha, sums.packs[p].at[i], beta != 0 ? beta * out[i] : 0);
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(multiply_tail_threads) tails(RowArguments arguments) {
  wait_for_turn();
  for_each_tail(arguments, [&](const Piece& tail) {
    Share sums = sum_of<TailTeam>(tail, arguments);
    TailTeam::merge_ways(sums);
    if (TailTeam::way() == 0) tail_sum(arguments, tail.begin >> arguments.pieces.chunk_bits) = sums;
  });
}

/// Leaves the sum of a run in place of its first tail's, if they are all tails of one row.
extern "C" __global__ void __launch_bounds__(head_threads) runs(RowArguments arguments) {
  wait_for_turn();
  if constexpr (merges_runs(LANES)) {
    const Pieces& pieces = arguments.pieces;
    Team<LANES>::for_each_item(arguments.first, arguments.end, [&](Offset run) {
      const int first = run * tails_per_run, row = pieces.chunk_rows[first];
      if (first < pieces.first_tail_of(pieces.offsets[row]) ||
          first + tails_per_run > pieces.tails_end_of(row))
        return;
      tail_sum(arguments, first) = sum_at<tails_per_run>(arguments, [&](int n) { return first + n; });
    });
  }
}

extern "C" __global__ void __launch_bounds__(head_threads, 8) heads(RowArguments arguments) {
  wait_for_turn();
  const Pieces& pieces = arguments.pieces;
  HeadTeam::for_each_item(arguments.first, arguments.end, [&](Offset row) {
    const Piece head = pieces.head(row);
    const int first_tail = pieces.first_tail_of(head.begin), tails_end = pieces.tails_end_of(row);
    Share sums = sum_of<HeadTeam>(head, arguments);
    if (first_tail < tails_end) add_tails(sums, arguments, first_tail, tails_end);
    HeadTeam::merge_ways(sums);
    if (HeadTeam::way() == 0) store(sums, arguments, row);
  });
}
