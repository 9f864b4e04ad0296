#pragma once

// A thread block's 128 x 128 sums in scatter.cu, of which each warp has eight tiles. Its operands wait in
// shared memory, which has room for two turns. Tensor cores round toward zero, so that a long sum on them
// would drift: each turn's products start from 0.

#include "learn/moments/arguments_shared.h"
#include "matrix/cuda/warp_tile.cuh"
#if HOPPER
#include "matrix/cuda/warp_group.cuh"
#endif

namespace anymat::learn {

/// A tile of floats is their sum.
struct Terms {
  HalfTile high, low;
};

extern __shared__ __align__(128) HalfTile waiting[];

struct Square {
  static constexpr int steps = scatter_steps(HOPPER);

  /// A term's tiles of the rows or of the columns, step after step.
  static HalfTile* tiles(int turn, bool is_right, bool is_low) {
    return waiting + ((turn * 2 + is_right) * 2 + is_low) * steps * 8 * 32;
  }

  static void put(int turn, int step, int tile, const Terms& terms) {
    const bool is_right = tile >= 8;
    put(tiles(turn, is_right, false), step * 8 + tile % 8, is_right, terms.high);
    put(tiles(turn, is_right, true), step * 8 + tile % 8, is_right, terms.low);
  }

  static HalfTile left(int turn, bool is_low, int place) {
    return tiles(turn, false, is_low)[place * 32 + lane()];
  }

  static void add(FloatTile& sum, const FloatTile& term) {
#pragma unroll
    for (int e = 0; e < 8; ++e) sum.value[e] += term.value[e];
  }

#if HOPPER
  static int left_tile(int) { return threadIdx.x / 32; }
  static int right_tile(int sum) { return sum; }

  static void put(HalfTile* to, int place, bool is_right, const HalfTile& tile) {
    if (!is_right) return void(to[place * 32 + lane()] = tile);
#pragma unroll
    for (int i = 0; i < 4; ++i) reinterpret_cast<unsigned*>(to)[group_word(place, i)] = tile.pair[i];
  }

  /// The products run while the next turn is converted.
  void multiply(int turn) {
    show_shared_stores();
    finish();
    __syncthreads();
    HalfTile high[steps], low[steps];
#pragma unroll
    for (int step = 0; step < steps; ++step)
      high[step] = left(turn, false, step * 8 + left_tile(0)),
      low[step] = left(turn, true, step * 8 + left_tile(0));
    start_as_group(products, low, tiles(turn, true, false), false);
    start_as_group(products, high, tiles(turn, true, true), true);
    start_as_group(products, high, tiles(turn, true, false), true);
  }

  void finish() {
    finish_as_group(products);
#pragma unroll
    for (int t = 0; t < 8; ++t) add(sums[t], products[t]);
  }

  FloatTile products[8]{};
#else
  static int left_tile(int sum) { return threadIdx.x / 128 * 4 + sum / 2; }
  static int right_tile(int sum) { return threadIdx.x / 32 % 4 * 2 + sum % 2; }

  /// Its own inverse. A product takes pairs 0 and 2 of its right side together, so those lie side by side.
  static HalfTile regrouped(HalfTile tile) {
    return {{tile.pair[0], tile.pair[2], tile.pair[1], tile.pair[3]}};
  }

  static void put(HalfTile* to, int place, bool is_right, const HalfTile& tile) {
    to[place * 32 + lane()] = is_right ? regrouped(tile) : tile;
  }

  void multiply(int turn) {
    __syncthreads();
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const HalfTile high = regrouped(tiles(turn, true, false)[right_tile(j) * 32 + lane()]),
                     low = regrouped(tiles(turn, true, true)[right_tile(j) * 32 + lane()]);
#pragma unroll
      for (int t = j; t < 8; t += 2) {
        const HalfTile left_high = left(turn, false, left_tile(t));
        FloatTile product{};
        add_product(product, left(turn, true, left_tile(t)), high);
        add_product(product, left_high, low);
        add_product(product, left_high, high);
        add(sums[t], product);
      }
    }
  }

  void finish() {}
#endif

  FloatTile sums[8]{};
};

}  // namespace anymat::learn
