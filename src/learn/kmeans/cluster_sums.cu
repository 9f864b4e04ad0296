// Moves rows between the clusters' sums. Atomic additions are the limit, so many dense rows are first sorted
// by cluster, and each run of them is added once. The prelude sets ELEMENT.

#include "learn/kmeans/arguments_shared.h"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;
using namespace anymat::learn;

using Units = unsigned long long;
constexpr int warps = kmeans_threads / 32;

Units to_units(double amount, double inverse_unit) { return __double2ll_rn(amount * inverse_unit); }

double weight_of(const MoveArguments& a, Int64 row) {
  return a.weights != nullptr ? static_cast<const ELEMENT*>(a.weights)[row] : 1;
}

/// What a row adds to the two columns after the features.
double tally_of(double weight, int which) { return which == 0 || weight == 0 ? weight : 1; }

void add_units(const MoveArguments& a, int cluster, Int64 col, Units units) {
  if (units != 0) atomicAdd(a.sums + cluster * (a.cols + 2) + col, units);
}

extern "C" __global__ void __launch_bounds__(kmeans_threads) move_rows(MoveArguments a) {
  wait_for_turn();
  const int lane = threadIdx.x % 32;
  for (Int64 row = a.first + blockIdx.x * warps + threadIdx.x / 32; row < a.end; row += gridDim.x * warps) {
    const int from = a.from != nullptr ? a.from[row] : -1, to = a.to[row];
    if (from == to) continue;
    const double weight = weight_of(a, row);
    const auto move = [&](Int64 col, double amount) {
      const Units units = to_units(amount, a.inverse_units[col]);
      add_units(a, to, col, units);
      if (from >= 0) add_units(a, from, col, -units);
    };
    const Int64 begin = a.offsets != nullptr ? a.offsets[row] : row * a.pitch;
    const Int64 count = a.offsets != nullptr ? a.offsets[row + 1] - begin : a.cols;
    for (Int64 at = lane; at < count; at += 32)
      move(a.offsets != nullptr ? a.columns[begin + at] : at,
           weight * static_cast<const ELEMENT*>(a.values)[begin + at]);
    if (lane < 2) move(a.cols + lane, tally_of(weight, lane));
  }
}

Int64 own_item(const MoveArguments& a) { return a.first + Int64{blockIdx.x} * kmeans_threads + threadIdx.x; }

/// Calls use(bucket, move) for each move of this thread's row.
template <class Use>
void for_own_moves(const MoveArguments& a, const Use& use) {
  if (own_item(a) >= a.end) return;
  const int row = static_cast<int>(own_item(a)), from = a.from != nullptr ? a.from[row] : -1, to = a.to[row];
  if (from == to) return;
  use(to * a.spread + (row & (a.spread - 1)), Move{row, to});
  if (from >= 0) use(from * a.spread + (row & (a.spread - 1)), Move{row, ~from});
}

extern "C" __global__ void __launch_bounds__(kmeans_threads) count_moves(MoveArguments a) {
  wait_for_turn();
  if (own_item(a) == 0) *a.total = 0;
  for_own_moves(a, [&](int bucket, Move) { atomicAdd(a.counts + bucket, 1); });
}

/// A warp's buckets lie together; the order of the warps does not matter.
extern "C" __global__ void __launch_bounds__(kmeans_threads) allot_buckets(MoveArguments a) {
  wait_for_turn();
  const int lane = threadIdx.x % 32, own = own_item(a) < a.end ? a.counts[own_item(a)] : 0;
  int so_far = own;
#pragma unroll
  for (int gap = 1; gap < 32; gap *= 2) {
    const int earlier = __shfl_up_sync(~0U, so_far, gap);
    if (lane >= gap) so_far += earlier;
  }
  const int start = __shfl_sync(~0U, lane == 31 ? atomicAdd(a.total, so_far) : 0, 31);
  if (own_item(a) < a.end) a.starts[own_item(a)] = start + so_far - own;
}

extern "C" __global__ void __launch_bounds__(kmeans_threads) sort_moves(MoveArguments a) {
  wait_for_turn();
  for_own_moves(a, [&](int bucket, Move move) {
    a.moves[a.starts[bucket] + atomicSub(a.counts + bucket, 1) - 1] = move;
  });
}

/// Adds 128 columns of a warp's `count` moves, of which this lane holds `own`.
void add_strip(const MoveArguments& a, Move own, double own_weight, int count, Int64 first_col) {
  constexpr int each = 4, ahead = 32 / sizeof(ELEMENT);
  const int lane = threadIdx.x % 32;
  const auto col_of = [&](int c) { return first_col + c * 32 + lane; };
  const auto cluster_of = [](int code) { return code < 0 ? ~code : code; };
  const int next = __shfl_down_sync(~0U, cluster_of(own.cluster), 1);
  const unsigned run_ends =
      __ballot_sync(~0U, lane == count - 1 || (lane < count && next != cluster_of(own.cluster)));
  const bool tallies = first_col == 0 && lane < 2;
  double inverse_units[each + 1];
#pragma unroll
  for (int c = 0; c < each; ++c) inverse_units[c] = col_of(c) < a.cols ? a.inverse_units[col_of(c)] : 0;
  inverse_units[each] = tallies ? a.inverse_units[a.cols + lane] : 0;
  Units sums[each + 1]{};
  for (int done = 0; done < count; done += ahead) {
    ELEMENT values[ahead][each];
#pragma unroll
    for (int m = 0; m < ahead; ++m) {
      const ELEMENT* const row =
          static_cast<const ELEMENT*>(a.values) + __shfl_sync(~0U, own.row, done + m) * a.pitch;
#pragma unroll
      for (int c = 0; c < each; ++c) values[m][c] = col_of(c) < a.cols ? row[col_of(c)] : 0;
    }
#pragma unroll
    for (int m = 0; m < ahead; ++m) {
      const int code = __shfl_sync(~0U, own.cluster, done + m);
      const double weight = __shfl_sync(~0U, own_weight, done + m), sign = code < 0 ? -1 : 1;
#pragma unroll
      for (int c = 0; c < each; ++c) sums[c] += to_units(sign * weight * values[m][c], inverse_units[c]);
      sums[each] += to_units(sign * tally_of(weight, lane), inverse_units[each]);
      if ((run_ends >> (done + m) & 1) == 0) continue;
#pragma unroll
      for (int c = 0; c <= each; ++c) {
        add_units(a, cluster_of(code), c < each ? col_of(c) : a.cols + lane, sums[c]);
        sums[c] = 0;
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(kmeans_threads, 2) add_moves(MoveArguments a) {
  wait_for_turn();
  const int lane = threadIdx.x % 32, total = *a.total;
  for (Int64 item = a.first + blockIdx.x * warps + threadIdx.x / 32; item < a.end && item * 32 < total;
       item += gridDim.x * warps) {
    const int count = min(32, total - static_cast<int>(item) * 32);
    const Move own = a.moves[item * 32 + min(lane, count - 1)];
    const double weight = lane < count ? weight_of(a, own.row) : 0;
    for (Int64 col = blockIdx.y * 128; col < a.cols; col += gridDim.y * 128)
      add_strip(a, own, weight, count, col);
  }
}
