// A float32 matrix in 16 bits, padded with zeros.

#include "nets/recurrent/narrow.cuh"
#include "nets/recurrent/narrow_shared.h"

namespace anymat::recurrent {

extern "C" __global__ void narrow(const NarrowArguments a) {
  const Int64 thread = Int64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (thread >= a.rows * a.pieces_across) return;
  const int row = static_cast<int>(thread / a.pieces_across), within = row % a.padded_block;
  const Int64 col = (thread - row * a.pieces_across) * narrow_piece;
  const float* const from = a.from + (row / a.padded_block * a.block + within) * a.pitch + col;
  const auto value_of = [&](int i) { return within < a.block && col + i < a.cols ? from[i] : 0.0F; };
  static_cast<Piece*>(a.to)[thread] =
      a.to_float16 ? make_piece<Float16>(value_of) : make_piece<Bfloat16>(value_of);
}

}  // namespace anymat::recurrent
