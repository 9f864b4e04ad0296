#pragma once

// One layer: the products that need no loop over steps, around its sweeps.

#include "nets/recurrent/pass.h"

namespace anymat::recurrent {

/// The first half of the forward pass. The tracks come with their weights and initial state. An input
/// `is_bounded` if it is the h of a cell that squashes it. Returns the input as the backward pass needs it,
/// which may be narrow, in float16.
Matrix multiply_inputs(Pass& pass, const Matrix& input, bool is_bounded, bool keep);
/// The second. The tracks now have room for their output. They leave with the final state, and if they are to
/// `keep` them with their activations.
void forward_layer(Pass& pass, bool keep);

struct LayerGradients {
  Matrix input{};
  /// By direction.
  std::vector<Weights> weights{};
};

/// The tracks come with their weights and activations, and the gradients of their output and final state.
/// They leave with that of the initial state.
LayerGradients backward_layer(Pass& pass, const Matrix& input, const Wanted& wanted);

}  // namespace anymat::recurrent
