#pragma once

// What tiles.cu and nearest.cu agree on.

#include "learn/kmeans/arguments_shared.h"
#include "matrix/cuda/warp_tile.cuh"

using namespace anymat;
using namespace anymat::learn;

constexpr int step_words = stage_step_bytes / 4, stage_tiles = stage_centres / 16;

/// The most by which float32's sums make a score wrong, over |x|^2 + |c|^2.
inline float summing_error(int depth) { return 0x1p-21F * (4 + depth); }

inline Sizes larger_of(Sizes a, Sizes b) { return {fmaxf(a.length, b.length), fmaxf(a.error, b.error)}; }
