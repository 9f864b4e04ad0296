// Matrices in 16 bits.

#include "matrix/cuda/across.cuh"
#include "matrix/cuda/launch_order.cuh"
#include "nets/recurrent/narrow.cuh"
#include "nets/recurrent/narrow_shared.h"
#include "nets/recurrent/sweep_shared.h"

namespace anymat::recurrent {

/// From float32, padded with zeros.
extern "C" __global__ void narrow(const NarrowArguments a) {
  wait_for_turn();
  const Int64 thread = Int64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (thread >= a.rows * a.pieces_across) return;
  const int row = static_cast<int>(thread / a.pieces_across), within = row % a.padded_block;
  const Int64 col = (thread - row * a.pieces_across) * narrow_piece;
  const float* const from = a.from + (row / a.padded_block * a.block + within) * a.pitch + col;
  const auto value_of = [&](int i) { return within < a.block && col + i < a.cols ? from[i] : 0.0F; };
  static_cast<Piece*>(a.to)[thread] =
      a.to_float16 ? make_piece<Float16>(value_of) : make_piece<Bfloat16>(value_of);
}

/// From float16.
extern "C" __global__ void to_bfloat16(const RecodeArguments a) {
  wait_for_turn();
  const Int64 thread = Int64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (thread >= a.pieces) return;
  const Piece old = static_cast<const Piece*>(a.from)[thread];
  static_cast<Piece*>(a.to)[thread] =
      make_piece<Bfloat16>([&](int i) { return Float16::to_float(old.pair[i / 2] >> i % 2 * 16); });
}

/// A warp takes a row of either factor, and if that is large makes all its products. float16 ends at 65,504,
/// and well before that, the digits that a tiny partner has lost would show. This is slow, so tokens, which
/// are often unscaled, get more room.
extern "C" __global__ void mend(const MendArguments a) {
  wait_for_turn();
  const Int64 item = a.first + (Int64{blockIdx.x} * blockDim.x + threadIdx.x) / 32;
  if (item >= a.end) return;
  const bool is_token = item < a.x.rows;
  const MendArguments::Side own = is_token ? a.x : a.weights, other = is_token ? a.weights : a.x;
  const Int64 row = is_token ? item : item - a.x.rows;
  const float* const values = own.values + row * own.pitch;
  const int lane = threadIdx.x % 32;
  bool is_large = false;
#pragma unroll 4
  for (Int64 k = lane; k < a.depth; k += 32) is_large |= fabsf(values[k]) > (is_token ? 16384 : 1024);
  if (!__any_sync(~0U, is_large)) return;
  const auto place = [&](Int64 token, Int64 sums) {
    return static_cast<unsigned short*>(a.product) + token * a.pitch +
           sums / a.units * narrow_block(a.units) + sums % a.units;
  };
  for (Int64 partner = 0; partner < other.rows; ++partner) {
    float sum = 0;
    for (Int64 k = lane; k < a.depth; k += 32)
      sum = fmaf(values[k], other.values[partner * other.pitch + k], sum);
    sum = across_lanes<Sum, 32>(sum);
    const Int64 token = is_token ? row : partner, sums = is_token ? partner : row;
    // The padding after a block's last unit holds infinity times 0.
    const int padding = is_token && (sums + 1) % a.units == 0 ? narrow_block(a.units) - a.units : 0;
    if (lane <= padding) place(token, sums)[lane] = Float16::from(lane == 0 ? sum : 0);
  }
}

}  // namespace anymat::recurrent
