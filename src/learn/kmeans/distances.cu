// Squared distances in the data's own type, each by a few lanes. The prelude sets ELEMENT, and ALIGNED if all
// rows are whole pieces of 16 bytes.

#include "learn/kmeans/arguments_shared.h"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;
using namespace anymat::learn;

constexpr int piece_size = 16 / sizeof(ELEMENT);

struct alignas(16) Piece {
  ELEMENT value[piece_size];
};

/// Elements from `count` on are 0.
Piece piece_at(const ELEMENT* first, int count) {
  Piece piece{};
  if (ALIGNED && count > 0) piece = *reinterpret_cast<const Piece*>(first);
#pragma unroll
  for (int i = 0; i < piece_size; ++i) {
    if (!ALIGNED && i < count) piece.value[i] = first[i];
  }
  return piece;
}

ELEMENT squared_distance(const DistanceArguments& a, Int64 row, int centre) {
  constexpr int ahead = 4, stride = distance_lanes * piece_size;
  const int own = threadIdx.x % distance_lanes;
  const ELEMENT* x = static_cast<const ELEMENT*>(a.x) + row * a.pitch + own * piece_size;
  const ELEMENT* c = static_cast<const ELEMENT*>(a.centres) + centre * a.cols + own * piece_size;
  ELEMENT squares = 0;
#pragma unroll 1
  for (Int64 left = a.cols - own * piece_size; left > 0; left -= ahead * stride) {
    const int here = static_cast<int>(min(left, Int64{ahead * stride}));
    Piece xs[ahead], cs[ahead];
#pragma unroll
    for (int k = 0; k < ahead; ++k, x += stride, c += stride)
      xs[k] = piece_at(x, here - k * stride), cs[k] = piece_at(c, here - k * stride);
    ELEMENT part = 0;
#pragma unroll
    for (int i = 0; i < ahead * piece_size; ++i) {
      const ELEMENT gap = xs[i / piece_size].value[i % piece_size] - cs[i / piece_size].value[i % piece_size];
      part = fma(gap, gap, part);
    }
    squares += part;
  }
  const unsigned team = ((1U << distance_lanes) - 1) << (threadIdx.x % 32 - own);
#pragma unroll
  for (int other = 1; other < distance_lanes; other *= 2) squares += __shfl_xor_sync(team, squares, other);
  return squares;
}

extern "C" __global__ void __launch_bounds__(kmeans_threads, 4) measure(DistanceArguments a) {
  wait_for_turn();
  const Int64 row = a.first + (Int64{blockIdx.x} * kmeans_threads + threadIdx.x) / distance_lanes;
  if (row >= a.end) return;
  const ELEMENT squares = squared_distance(a, row, a.labels[row]);
  if (threadIdx.x % distance_lanes == 0) static_cast<ELEMENT*>(a.distances)[row] = squares;
}

struct Nearest {
  ELEMENT squares;
  int label;

  void consider(Nearest other) {
    if (other.squares < squares || (other.squares == squares && other.label < label)) *this = other;
  }
};

/// A warp looks at 32 labels. For each row that is in doubt, a quarter of it takes each lane's Doubt.
extern "C" __global__ void __launch_bounds__(recheck_threads, 16) recheck(DistanceArguments a) {
  wait_for_turn();
  const Int64 item = a.first + Int64{blockIdx.x} * (recheck_threads / 32) + threadIdx.x / 32;
  if (item >= a.end) return;
  const int lane = threadIdx.x % 32, quarter = lane / distance_lanes;
  const bool is_in_doubt = item * 32 + lane < a.rows && a.labels[item * 32 + lane] < 0;
  uint4 words{};
  if (is_in_doubt) {
    words = reinterpret_cast<const uint4*>(a.doubts)[item * 32 + lane];
    // The rows then come from memory side by side.
    const ELEMENT* const own = static_cast<const ELEMENT*>(a.x) + (item * 32 + lane) * a.pitch;
    for (int col = 0; col < min(a.cols, Int64{1024}); col += 32)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(own + col));
  }
  for (unsigned rows = __ballot_sync(~0U, is_in_doubt); rows != 0; rows &= rows - 1) {
    const int owner = __ffs(rows) - 1;
    const Int64 row = item * 32 + owner;
    const unsigned theirs[] = {__shfl_sync(~0U, words.x, owner), __shfl_sync(~0U, words.y, owner),
                               __shfl_sync(~0U, words.z, owner), __shfl_sync(~0U, words.w, owner)};
    const unsigned word = quarter == 0   ? theirs[0]
                          : quarter == 1 ? theirs[1]
                          : quarter == 2 ? theirs[2]
                                         : theirs[3];
    Doubt doubt;
    memcpy(&doubt, &word, sizeof(doubt));
    const bool takes_all = doubt.first > doubt.second;
    const int group = 1 << a.group_bits, first = takes_all ? 0 : doubt.first * group;
    const int end = min(takes_all ? a.count : (doubt.second + 1) * group, (a.count - 1) / cell_centres + 1);
    Nearest nearest{__int_as_float(0x7F800000), 0};
    unsigned places = doubt.places;
    for (int cell = first; places != 0 && cell < end;) {
      const int centre = centre_at(cell, quarter, __ffs(places) - 1);
      if (centre < a.count) nearest.consider({squared_distance(a, row, centre), centre});
      if ((places &= places - 1) != 0) continue;
      places = doubt.places;
      if (++cell == first + group && !takes_all) cell = max(cell, doubt.second * group);
    }
#pragma unroll
    for (int other = distance_lanes; other < 32; other *= 2)
      nearest.consider(
          {__shfl_xor_sync(~0U, nearest.squares, other), __shfl_xor_sync(~0U, nearest.label, other)});
    if (lane == 0) a.labels[row] = nearest.label;
  }
}
