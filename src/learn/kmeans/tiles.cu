// Rows and centres in float16, for nearest.cu. The prelude sets ARCH.
//
// With the added columns, the product of a row x and a centre c is |x|^2 / 2 + |c|^2 / 2 - x . c, less the
// most that rounding can have added: so a lower bound on half of their squared distance.

#include "learn/kmeans/tiles.cuh"
#include "matrix/cuda/launch_order.cuh"

/// Beyond these lengths nothing is claimed of a row, and of a centre only that it scores over `far_score`.
constexpr float longest_centre = 48000, longest_row = longest_centre / 4, far_score = 0x1p29F;
constexpr float largest_half = 60000, unknown_size = 1e30F;
/// |c|^2 / 2 is held in three pieces, which count these units.
constexpr float high_unit = 0x1p15F, middle_unit = 0x1p4F, low_unit = 0x1p-7F;

float rounded(float value) {
  float result;
  asm("{.reg .b16 half; cvt.rn.f16.f32 half, %1; cvt.f32.f16 %0, half;}" : "=f"(result) : "f"(value));
  return result;
}

float rounded_up(float value) { return rounded(value * (1 + 0x1p-10F) + 0x1p-24F); }

/// This lane's two of the added columns.
float2 added_to_row(float squares, Sizes sizes) {
  if (lane() % 4 == 1) return {high_unit, middle_unit};
  if (lane() % 4 == 2) return {low_unit, rounded_up(squares / 2 / high_unit)};
  return {sizes.error, sizes.length};
}

float2 added_to_centre(float bias, Sizes sizes) {
  const float high = rounded(bias / high_unit), rest = bias - high * high_unit;
  const float middle = rounded(rest / middle_unit);
  if (lane() % 4 == 1) return {high, middle};
  if (lane() % 4 == 2) return {(rest - middle * middle_unit) / low_unit, high_unit};
  return {-sizes.length, -sizes.error};
}

template <bool are_centres>
void make_tiles(const TileArguments& a) {
  wait_for_turn();
  const Int64 item = a.first + Int64{blockIdx.x} * (kmeans_threads / 32) + threadIdx.x / 32;
  if (item >= a.end) return;
  const auto word_at = [&](int step, int pair) -> unsigned& {
    if (are_centres) return a.tiles[(item / 8 * a.depth + step) * step_words + group_word(item % 8, pair)];
    return a.tiles[((item * a.depth + step) * 32 + lane()) * 4 + pair];
  };
  const float scale = are_centres ? -*a.scale : *a.scale;
  float squares[2]{}, errors[2]{};
  FloatTile held;
  const auto store = [&](int step) {
    const HalfTile tile = to_half(held);
    if (are_centres) {
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) word_at(step, pair) = tile.pair[pair];
    } else {
      reinterpret_cast<HalfTile&>(word_at(step, 0)) = tile;
    }
  };
  // Centres are few, so only loads far ahead keep the memory busy.
  constexpr int ahead = are_centres ? 9 : 3;
  for (int first = 0; first < a.depth; first += ahead) {
    FloatTile values[ahead];
    float origins[ahead][4];
#pragma unroll
    for (int i = 0; i < 8 * ahead; ++i) {
      const int k = i / 8, e = i % 8, col = (first + k) * 16 + tile_col(e);
      const Int64 row = item * 16 + tile_row(e);
      values[k].value[e] = row < a.rows && col < a.cols ? __ldg(a.x + row * a.pitch + col) : 0;
      if ((e & 2) == 0) origins[k][e % 2 + e / 4 * 2] = col < a.cols ? __ldg(a.origin + col) : 0;
    }
#pragma unroll
    for (int k = 0; k < ahead; ++k) {
      if (first + k >= a.depth) continue;
#pragma unroll
      for (int e = 0; e < 8; ++e) {
        const bool exists = item * 16 + tile_row(e) < a.rows;
        const float exact = exists ? (values[k].value[e] - origins[k][e % 2 + e / 4 * 2]) * scale : 0;
        held.value[e] = rounded(fminf(fmaxf(exact, -largest_half), largest_half));
        squares[e / 2 % 2] = fmaf(exact, exact, squares[e / 2 % 2]);
        errors[e / 2 % 2] = fmaf(exact - held.value[e], exact - held.value[e], errors[e / 2 % 2]);
      }
      if (first + k + 1 < a.depth) store(first + k);
    }
  }
  Sizes largest{};
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const Int64 row = item * 16 + tile_row(2 * half);
    float total = sum_along_row(squares[half]);
    const float error = sqrtf(sum_along_row(errors[half]));
    Sizes sizes{rounded_up(sqrtf(total) + error), rounded_up(error)};
    float bias = row < a.rows ? total * (0.5F - summing_error(a.depth)) : largest_half * high_unit;
    const bool is_far = !(sizes.length < (are_centres ? longest_centre : longest_row));
    if (is_far) {
      sizes = {}, total = 0, bias = far_score;
      for (int step = 0; step + 1 < a.depth; ++step) word_at(step, half) = word_at(step, half + 2) = 0;
#pragma unroll
      for (int e = 0; e < 4; ++e) held.value[2 * half + e % 2 + e / 2 * 4] = 0;
    }
    if (lane() % 4 != 0) {
      const float2 added = are_centres ? added_to_centre(bias, sizes) : added_to_row(total, sizes);
      held.value[4 + 2 * half] = added.x, held.value[5 + 2 * half] = added.y;
    }
    if (is_far) sizes = {unknown_size, unknown_size};
    if (!are_centres && lane() % 4 == 0) a.sizes[row] = sizes;
    largest = larger_of(largest, sizes);
  }
  store(a.depth - 1);
#pragma unroll
  for (int other = 4; other < 32; other *= 2) {
    largest = larger_of(
        largest, {__shfl_xor_sync(~0U, largest.length, other), __shfl_xor_sync(~0U, largest.error, other)});
  }
  if (are_centres && lane() == 0) a.sizes[item] = largest;
}

extern "C" __global__ void __launch_bounds__(kmeans_threads) tile_rows(TileArguments a) {
  make_tiles<false>(a);
}

extern "C" __global__ void __launch_bounds__(kmeans_threads, 1) tile_centres(TileArguments a) {
  make_tiles<true>(a);
}
