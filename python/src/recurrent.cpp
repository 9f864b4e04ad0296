// The engine's recurrent layers as they are, without a tape, for anymat.torch.

#include "anymat/recurrent.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "conversion.h"
#include "long_work.h"

namespace anymat::python {
namespace {

using recurrent::Layout;
using recurrent::Stack;
using Numbers = std::vector<std::int64_t>;
using MaybeMatrix = std::optional<MatrixObject>;

struct Kept {
  std::shared_ptr<const recurrent::Activations> activations;
  Device device;
  std::int64_t cost;
};

/// Without a copy. None is a matrix that is left out.
Matrix borrowed(nb::handle value) { return value.is_none() ? Matrix() : borrow_array(value).matrix; }

MaybeMatrix unless_left_out(const Matrix& matrix) {
  return matrix.buffer() != nullptr ? MaybeMatrix(to_python({matrix})) : std::nullopt;
}

void construct(Stack* self, const std::string& cell, std::int64_t input_size, std::int64_t hidden_size,
               std::int64_t layers, bool bidirectional, bool reverse, bool bias, bool peepholes,
               double dropout, bool full_precision, bool per_step) {
  using recurrent::Direction;
  const Direction one_way = reverse ? Direction::reverse : Direction::forward;
  new (self) Stack({.cell = recurrent::parse_cell(cell),
                    .input_size = input_size,
                    .hidden_size = hidden_size,
                    .layers = layers,
                    .direction = bidirectional ? Direction::both : one_way,
                    .bias = bias,
                    .peepholes = peepholes,
                    .dropout = dropout,
                    .full_precision = full_precision,
                    .per_step = per_step});
}

std::tuple<MatrixObject, MatrixObject, MaybeMatrix, std::optional<Kept>> run_forward(
    const Stack& self, const std::vector<Anything>& weights, const Anything& input, const Layout& layout,
    const Anything& hidden, const Anything& cell, bool keep, std::optional<std::uint64_t> seed) {
  const Matrix x = borrowed(input);
  const recurrent::State initial{borrowed(hidden), borrowed(cell)};
  std::vector<Matrix> matrices;
  std::int64_t cost = 0;
  for (const Anything& weight : weights) cost += matrices.emplace_back(borrowed(weight)).size() * x.rows();
  Random random(seed.value_or(0));
  const recurrent::Result result = guarded(x.device(), cost, [&] {
    return self.forward(matrices, x, layout, initial, {keep, seed ? &random : nullptr});
  });
  return {to_python({result.output}), to_python({result.state.hidden}), unless_left_out(result.state.cell),
          keep ? std::optional(Kept{result.activations, x.device(), cost}) : std::nullopt};
}

std::tuple<MaybeMatrix, MaybeMatrix, MaybeMatrix, std::vector<MatrixObject>> run_backward(
    const Stack& self, const Kept& kept, const Anything& output, const Anything& hidden, const Anything& cell,
    bool of_input, bool of_weights, bool of_state, bool keep) {
  const Matrix gradient = borrowed(output);
  const recurrent::State state{borrowed(hidden), borrowed(cell)};
  const recurrent::Gradients found = guarded(kept.device, kept.cost, [&] {
    return self.backward(*kept.activations, gradient, state, {of_input, of_weights, of_state, keep});
  });
  const std::vector<recurrent::WeightShape> shapes = self.weight_shapes();
  std::vector<MatrixObject> weights;
  weights.reserve(found.weights.size());
  for (const Matrix& weight : found.weights)
    weights.push_back(to_python({weight, shapes[weights.size()].is_vector ? 1 : 2}));
  return {unless_left_out(found.input), unless_left_out(found.state.hidden),
          unless_left_out(found.state.cell), weights};
}

}  // namespace

void bind_recurrent(nb::module_& module) {
  nb::class_<Layout>(module, "_SequenceLayout", "Which rows of a matrix of tokens make up each sequence.")
      .def_static(
          "ragged", [](const Numbers& offsets) { return Layout::ragged(offsets); }, "offsets"_a)
      .def_static(
          "packed", [](const Numbers& sizes) { return Layout::packed(sizes); }, "batch_sizes"_a)
      .def_static("batch_major", &Layout::batch_major, "sequences"_a, "steps"_a)
      .def_static("time_major", &Layout::time_major, "sequences"_a, "steps"_a);

  const nb::class_<Kept> kept(module, "_RecurrentActivations", "What a backward pass needs.");

  nb::class_<Stack>(module, "_RecurrentStack", "Recurrent layers whose weights are the caller's.")
      .def("__init__", construct, "cell"_a, "input_size"_a, "hidden_size"_a, nb::kw_only(), "layers"_a = 1,
           "bidirectional"_a = false, "reverse"_a = false, "bias"_a = true, "peepholes"_a = false,
           "dropout"_a = 0.0, "full_precision"_a = false, "per_step"_a = false)
      .def("weight_shapes",
           [](const Stack& self) {
             std::vector<std::tuple<std::string, Numbers>> shapes;
             for (const auto& [name, rows, cols, is_vector] : self.weight_shapes())
               shapes.emplace_back(name, is_vector ? Numbers{cols} : Numbers{rows, cols});
             return shapes;
           })
      .def("forward", run_forward, "weights"_a, "input"_a, "layout"_a, "hidden"_a = nb::none(),
           "cell"_a = nb::none(), nb::kw_only(), "keep"_a = false, "dropout_seed"_a = nb::none(),
           "The output, the final hidden and cell state, and the activations.")
      .def("backward", run_backward, "activations"_a, "output"_a = nb::none(), "hidden"_a = nb::none(),
           "cell"_a = nb::none(), nb::kw_only(), "of_input"_a = true, "of_weights"_a = true,
           "of_state"_a = true, "keep"_a = true,
           "From the gradients of what forward() gave, those of the input, the initial state and the "
           "weights. Without `keep`, the activations are spent.");
}

}  // namespace anymat::python
