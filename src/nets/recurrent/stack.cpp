#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "anymat/ops.h"
#include "matrix/checks.h"
#include "nets/recurrent/layer.h"
#include "runtime/fail.h"

namespace anymat::recurrent {

struct Activations {
  struct Layer {
    Matrix input;
    /// Where dropout let the input through, if it was applied.
    Matrix mask;
    /// Their weights and activations.
    std::vector<Track> tracks{};
  };

  Options options;
  Layout layout;
  Matrix tables;
  /// A backward pass that spends them takes them away, so that their memory serves its gradients.
  mutable std::vector<Layer> layers{};
};

namespace {

constexpr std::array<std::string_view, 5> cell_names{"lstm", "gru_reset_after", "gru_reset_before",
                                                     "rnn_tanh", "rnn_relu"};

/// Kernels hold strides in 32 bits.
constexpr std::int64_t widest_row = 1 << 30;

/// The weights that a direction has, in their order.
std::vector<Matrix Weights::*> members_of(const Options& options) {
  std::vector members{&Weights::input, &Weights::recurrent};
  if (options.bias) members.insert(members.end(), {&Weights::input_bias, &Weights::recurrent_bias});
  if (options.peepholes) members.push_back(&Weights::peepholes);
  return members;
}

/// x with contiguous rows, once it is known to have this shape, and the type and device of `model`.
Matrix checked(std::string_view name, const Matrix& x, std::int64_t rows, std::int64_t cols,
               const Matrix& model) {
  if (x.rows() != rows || x.cols() != cols)
    fail<InvalidArgument>("recurrent layers: {} must be {} x {}, but is {}", name, rows, cols, x.describe());
  if (x.device() != model.device()) {
    fail<InvalidArgument>("recurrent layers: {} is on {}, but the input is on {}; move one of them", name,
                          x.device().name(), model.device().name());
  }
  if (x.dtype() != model.dtype()) {
    fail<WrongType>("recurrent layers: {} is {}, but the input is {}; convert one of them", name,
                    name_of(x.dtype()), name_of(model.dtype()));
  }
  return x.col_stride() == 1 && x.row_stride() >= cols && x.row_stride() <= widest_row ? x : x.copy();
}

void require_cell_state(const Options& options) {
  if (options.cell != Cell::lstm)
    fail<InvalidArgument>("recurrent layers: only an LSTM has a cell state, not a {}",
                          cell_name(options.cell));
}

/// What the sweeps work on in place: a copy of `given`, or zeros.
State working_state(const Stack& stack, const Layout& layout, const State& given, const Matrix& model) {
  const Options& options = stack.options();
  const std::int64_t rows = options.layers * stack.directions() * layout.sequences(),
                     cols = options.hidden_size;
  const auto start_from = [&](std::string_view name, const Matrix& x) {
    return is_omitted(x) ? Matrix::full(rows, cols, 0, model.dtype(), model.device())
                         : checked(name, x, rows, cols, model).copy();
  };
  if (!is_omitted(given.cell)) require_cell_state(options);
  return {start_from("the hidden state", given.hidden),
          options.cell == Cell::lstm ? start_from("the cell state", given.cell) : Matrix()};
}

/// Gives each of a layer's tracks its part of the state, of the output and of the cells.
void connect(Pass& pass, std::int64_t layer, const State& state, const Matrix& output, const Matrix& cells) {
  const std::int64_t directions = std::ssize(pass.tracks), sequences = pass.schedule.sequences;
  const std::int64_t units = pass.options.hidden_size;
  for (std::int64_t direction = 0; direction < directions; ++direction) {
    Track& track = pass.tracks[direction];
    const std::int64_t first = (layer * directions + direction) * sequences;
    track.hidden = state.hidden.slice_rows(first, first + sequences);
    if (!is_omitted(state.cell)) track.cell = state.cell.slice_rows(first, first + sequences);
    if (!is_omitted(output)) track.output = output.slice_cols(direction * units, (direction + 1) * units);
    if (!is_omitted(cells)) track.cells = cells.slice_cols(direction * units, (direction + 1) * units);
  }
}

void apply_dropout(const Matrix& x, const Matrix& mask, double share) {
  where(mask, x * (share < 1 ? 1 / (1 - share) : 0.0), 0, x);
}

}  // namespace

std::string_view cell_name(Cell cell) { return cell_names.at(static_cast<std::size_t>(cell)); }

Cell parse_cell(std::string_view name) {
  const auto index = std::ranges::find(cell_names, name) - cell_names.begin();
  if (index == std::ssize(cell_names))
    fail<InvalidArgument>("'{}' is no recurrent cell; choose one of {}", name, fmt::join(cell_names, ", "));
  return static_cast<Cell>(index);
}

Stack::Stack(const Options& options) : options_(options) {
  const auto require = [](const char* name, std::int64_t value, std::int64_t most) {
    if (value < 1 || value > most)
      fail<InvalidArgument>("recurrent layers: {} must be from 1 to {}, not {}", name, most, value);
  };
  require("the input size", options.input_size, widest_row);
  require("the hidden size", options.hidden_size, 1 << 20);
  require("the number of layers", options.layers, 1 << 16);
  if (!(options.dropout >= 0 && options.dropout <= 1))
    fail<InvalidArgument>("recurrent layers: dropout must be from 0 to 1, not {}", options.dropout);
  if (options.peepholes && options.cell != Cell::lstm)
    fail<InvalidArgument>("recurrent layers: only an LSTM has peepholes, not a {}", cell_name(options.cell));
}

std::vector<WeightShape> Stack::weight_shapes() const {
  const std::int64_t units = options_.hidden_size, rows = shape_of(options_.cell).gates * units;
  std::vector<WeightShape> shapes;
  for (std::int64_t index = 0; index < options_.layers * directions(); ++index) {
    const std::int64_t layer = index / directions();
    const std::string suffix = format_text("_l{}{}", layer, index % directions() == 1 ? "_reverse" : "");
    shapes.push_back({"weight_ih" + suffix, rows, layer == 0 ? options_.input_size : output_size(), false});
    shapes.push_back({"weight_hh" + suffix, rows, units, false});
    if (options_.bias) shapes.push_back({"bias_ih" + suffix, 1, rows, true});
    if (options_.bias) shapes.push_back({"bias_hh" + suffix, 1, rows, true});
    if (options_.peepholes) shapes.push_back({"weight_peephole" + suffix, 1, peephole_count * units, true});
  }
  return shapes;
}

Result Stack::forward(std::span<const Matrix> weights, const Matrix& input, const Layout& layout,
                      const State& initial, const Mode& mode) const {
  if (!is_float(input.dtype()))
    fail<WrongType>("recurrent layers take float32 or float64, but the input is {}", input.describe());
  Matrix x = checked("the input", input, layout.tokens(), options_.input_size, input);
  const std::vector<WeightShape> shapes = weight_shapes();
  if (weights.size() != shapes.size())
    fail<InvalidArgument>("these recurrent layers have {} weights, not {}", shapes.size(), weights.size());
  std::vector<Matrix> usable(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i)
    usable[i] = checked(shapes[i].name, weights[i], shapes[i].rows, shapes[i].cols, input);
  const State state = working_state(*this, layout, initial, input);
  if (mode.with_cells) require_cell_state(options_);

  const Schedule& schedule = layout.schedule();
  const Device device = input.device();
  Activations kept{
      options_, layout,
      device.is_cpu() ? Matrix() : Matrix::from(schedule.tables, 1, std::ssize(schedule.tables), device)};
  Matrix cells;
  auto next_weights = usable.begin();
  for (std::int64_t layer = 0; layer < options_.layers; ++layer) {
    Matrix mask;
    if (layer > 0 && mode.dropout != nullptr && options_.dropout > 0) {
      mask =
          mode.dropout->uniform(Matrix::empty(x.rows(), x.cols(), DType::float32, device)) > options_.dropout;
      apply_dropout(x, mask, options_.dropout);
    }
    Pass pass{options_, schedule, kept.tables, false, is_omitted(initial.hidden)};
    for (std::int64_t direction = 0; direction < directions(); ++direction) {
      Track& track = pass.tracks.emplace_back();
      track.reversed = direction == 1 || options_.direction == Direction::reverse;
      for (const auto member : members_of(options_)) track.weights.*member = *next_weights++;
    }
    connect(pass, layer, state, {}, {});
    // A narrow copy frees the memory of the layer below for this one's output.
    x = multiply_inputs(pass, x, layer > 0 && options_.cell != Cell::rnn_relu && options_.dropout < 0.99,
                        mode.keep_activations);
    const Matrix output = Matrix::empty(x.rows(), output_size(), input.dtype(), device);
    if (mode.with_cells && layer + 1 == options_.layers)
      cells = Matrix::empty(x.rows(), output_size(), input.dtype(), device);
    connect(pass, layer, state, output, cells);
    forward_layer(pass, mode.keep_activations);
    if (mode.keep_activations) {
      Activations::Layer& saved = kept.layers.emplace_back(Activations::Layer{x, mask});
      for (const Track& track : pass.tracks) {
        saved.tracks.push_back(
            {.reversed = track.reversed, .weights = track.weights, .gates = track.gates, .kept = track.kept});
      }
    }
    x = output;
  }
  return {x, state, mode.keep_activations ? std::make_shared<const Activations>(std::move(kept)) : nullptr,
          cells};
}

Gradients Stack::backward(const Activations& activations, const Matrix& output_gradient,
                          const State& state_gradient, const Wanted& wanted,
                          const Matrix& cells_gradient) const {
  if (activations.options != options_)
    fail<InvalidArgument>("recurrent layers: these activations are from layers with other options");
  if (activations.layers.empty())
    fail<InvalidArgument>("recurrent layers: an earlier backward pass has spent these activations");
  const Layout& layout = activations.layout;
  const Matrix input = activations.layers[0].input;
  const auto of_tokens = [&](std::string_view name, const Matrix& given) {
    return is_omitted(given) ? Matrix() : checked(name, given, layout.tokens(), output_size(), input);
  };
  Matrix gradient = of_tokens("the output's gradient", output_gradient);
  if (!is_omitted(cells_gradient)) require_cell_state(options_);
  const Matrix of_cells = of_tokens("the cells' gradient", cells_gradient);
  const State state = working_state(*this, layout, state_gradient, input);
  const auto members = members_of(options_);
  std::vector<Matrix> weights(wanted.weights ? options_.layers * directions() * members.size() : 0);

  std::vector layers = wanted.activations ? activations.layers : std::exchange(activations.layers, {});
  for (std::int64_t layer = options_.layers - 1; layer >= 0; --layer) {
    Activations::Layer saved = std::move(layers[layer]);
    Pass pass{options_, layout.schedule(), activations.tables, true, !wanted.state, std::move(saved.tracks)};
    connect(pass, layer, state, gradient, layer + 1 == options_.layers ? of_cells : Matrix());
    const LayerGradients found = backward_layer(
        pass, saved.input,
        {.input = wanted.input || layer > 0, .weights = wanted.weights, .activations = wanted.activations});
    std::size_t next = layer * directions() * members.size();
    for (const Weights& of_track : found.weights) {
      for (const auto member : members) weights[next++] = of_track.*member;
    }
    gradient = found.input;
    if (!is_omitted(saved.mask)) apply_dropout(gradient, saved.mask, options_.dropout);
  }
  return {gradient, wanted.state ? state : State{}, std::move(weights)};
}

}  // namespace anymat::recurrent
