#pragma once

#include "matrix/call_shared.h"
#include "matrix/random_shared.h"

// The arguments of the kernels in this folder. A launch takes the items from `first` to `end`.

namespace anymat::learn {

constexpr int kmeans_threads = 256, recheck_threads = 64, draw_threads = 1024;
/// For a seed.
constexpr int most_candidates = 18;
constexpr int search_threads = 384, search_rows = search_threads / 2;
/// The search takes a stage of centres at a time, which is two cells.
constexpr int stage_centres = 128, cell_centres = stage_centres / 2;
/// What one step of 16 columns takes of a stage, in float16.
constexpr int stage_step_bytes = stage_centres * 16 * 2;
/// The last columns of the tiles, whose products turn a dot product into a bound on the distance.
constexpr int added_columns = 6;
/// The lanes that measure one distance together.
constexpr int distance_lanes = 8;

/// Bounds on the length of a scaled row, and on that of what rounding has changed in it.
struct alignas(8) Sizes {
  float length, error;
};

/// Four lanes share a row, and each sees 16 places of every cell.
constexpr int centre_at(int cell, int quarter, int place) {
  return cell * cell_centres + place / 4 * 16 + (place & 2) * 4 + quarter * 2 + (place & 1);
}

/// The centres that one of those lanes could not rule out: some places, in two groups of cells that may be
/// the same. If `first` is above `second`, in all groups.
struct alignas(4) Doubt {
  unsigned short places;
  unsigned char first, second;
};

/// tiles.cu: an item is 16 rows, which become `depth` float16 tiles.
struct TileArguments {
  Int64 first{}, end{};
  const float *x{}, *origin{}, *scale{};
  Int64 rows{}, pitch{};
  int cols{}, depth{};
  unsigned* tiles{};
  /// Of each row, or the largest of each 16 centres.
  Sizes* sizes{};
};

/// nearest.cu: an item is a block's rows. Those that are in doubt get the label -1.
struct SearchArguments {
  Int64 first{}, end{};
  const unsigned *row_tiles{}, *centre_tiles{};
  const Sizes *row_sizes{}, *centre_sizes{};
  Int64 rows{};
  /// A cell's number has `cell_bits`, and its group's lacks the lowest `group_bits` of them.
  int chunks{}, count{}, cell_bits{}, group_bits{};
  int* labels{};
  Doubt* doubts{};
};

/// distances.cu: an item is 32 rows to recheck, or one row to measure.
struct DistanceArguments {
  Int64 first{}, end{};
  const void *x{}, *centres{};
  Int64 rows{}, pitch{}, cols{};
  int count{}, group_bits{};
  const Doubt* doubts{};
  int* labels{};
  void* distances{};
};

/// A row that joins a cluster, or leaves the cluster ~`cluster`.
struct alignas(8) Move {
  int row, cluster;
};

/// cluster_sums.cu: an item is a row, a bucket, or 32 moves.
struct MoveArguments {
  Int64 first{}, end{};
  const void *values{}, *weights{};
  /// Null for dense rows.
  const Int64* offsets{};
  const int *columns{}, *from{}, *to{};
  Int64 rows{}, pitch{}, cols{};
  const double* inverse_units{};
  unsigned long long* sums{};
  /// For sorting: each cluster has `spread` buckets, a power of two. `counts` is zero before and after.
  int spread{};
  int *counts{}, *starts{}, *total{};
  Move* moves{};
};

/// In [0, 1).
constexpr double uniform_at(unsigned long long seed, unsigned long long stream, unsigned long long position) {
  return uniform_draw<double>(philox(seed, stream, position), 0, true);
}

/// candidates.cu: there is one item.
struct DrawArguments {
  Int64 first{}, end{};
  const void *shares{}, *weights{};
  Int64 rows{}, count{};
  unsigned long long seed{}, stream{};
  Int64* drawn{};
};

/// candidates.cu: an item is one of the `blocks`, and `step` goes from 0 to `count`.
struct ChoiceArguments {
  Int64 first{}, end{};
  const void *distances{}, *weights{};
  const Int64* candidates{};
  Int64 rows{};
  int blocks{}, each{}, count{}, step{};
  /// `inertias` has each block's part for each candidate.
  void *closest{}, *inertias{};
  Int64* seeds{};
};

}  // namespace anymat::learn
