#include <algorithm>
#include <cmath>

#include "anymat/nets_layers.h"

namespace anymat::nets {

Recurrent::Recurrent(const recurrent::Options& options, const Setup& setup) : stack_(options) {
  const double bound = 1 / std::sqrt(static_cast<double>(options.hidden_size));
  for (const auto& [name, rows, cols, is_vector] : stack_.weight_shapes())
    add_weights(name, rows, cols, is_vector, bound, setup);
}

Recurrent::Result Recurrent::operator()(const Ragged& x, const State& initial, Random* dropout,
                                        bool with_cells) const {
  constexpr std::size_t first_weight = 3;
  std::vector<Variable> inputs{x.values(), initial.hidden, initial.cell};
  for (const Weights& own : weights()) inputs.push_back(own.variable);
  std::vector<Saved> saved;
  std::vector<Matrix> values;
  values.reserve(inputs.size());
  for (const Variable& input : inputs) values.push_back(saved.emplace_back(input.value()).get());

  recurrent::Result result =
      stack_.forward(std::span(values).subspan(first_weight), values[0],
                     recurrent::Layout::ragged(x.sequences().offsets()), {values[1], values[2]},
                     {.keep_activations = is_recorded(inputs), .dropout = dropout, .with_cells = with_cells});
  const recurrent::Wanted wanted{
      .input = x.values().needs_gradient(),
      .weights = std::ranges::any_of(std::span(inputs).subspan(first_weight), &Variable::needs_gradient),
      .state = initial.hidden.needs_gradient() || initial.cell.needs_gradient(),
      .activations = false};
  const auto backward = [stack = stack_, saved, wanted,
                         activations = result.activations](std::span<const Matrix> given) {
    for (const Saved& matrix : saved) matrix.get();
    const recurrent::Gradients found =
        stack.backward(*activations, given[0], {given[1], given[2]}, wanted, given[3]);
    std::vector<Gradient> gradients{{found.input}, {found.state.hidden}, {found.state.cell}};
    for (const Matrix& gradient : found.weights) gradients.push_back({gradient});
    gradients.resize(saved.size());
    return gradients;
  };
  const auto made =
      record({result.output, result.state.hidden, result.state.cell, result.cells}, inputs, backward);
  return {x.with(made[0]), {made[1], made[2]}, made[3]};
}

}  // namespace anymat::nets
