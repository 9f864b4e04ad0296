#pragma once

#include "anymat/nets_ragged.h"
#include "runtime/cuda/gpu.h"

namespace anymat::nets {

/// One call of a linear-chain CRF.
struct Chains {
  Sequences sequences;
  Matrix emissions, start, end, transitions;
  /// An int32 for each token: given if there are `losses` to fill, else filled with the likeliest.
  Matrix tags{};
  Matrix losses{};

  bool wants_gradients = false;
  /// Then made: the gradient of each sequence's loss for its emissions; and in a row for each sequence, for
  /// the start row, the end row and the transitions, whose rows may be padded.
  Matrix slopes{}, counts{};
};

void run_on_cpu(Chains& chains);
void run_on_gpu(Chains& chains);

cuda::KernelSource chain_source(bool decodes, DType dtype, std::int64_t tags);

}  // namespace anymat::nets
