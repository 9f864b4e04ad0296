#pragma once

// Stacks of recurrent layers, with their gradients. They own no weights and record on no tape, so that
// anymat's networks and PyTorch's can both be built on them. docs/recurrent.md has the equations.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymat/export.h"
#include "anymat/matrix.h"
#include "anymat/random.h"

namespace anymat::recurrent {

/// The two GRUs reset after the recurrent product, as in PyTorch and cuDNN, or before it, as in PaddlePaddle.
/// The weights of one do not suit the other.
enum class Cell : std::uint8_t { lstm, gru_reset_after, gru_reset_before, rnn_tanh, rnn_relu };

/// As spelt above. An unknown name throws InvalidArgument.
ANYMAT_API std::string_view cell_name(Cell cell);
ANYMAT_API Cell parse_cell(std::string_view name);

enum class Direction : std::uint8_t { forward, reverse, both };

struct Options {
  Cell cell = Cell::lstm;
  std::int64_t input_size = 0, hidden_size = 0, layers = 1;
  Direction direction = Direction::forward;
  bool bias = true;
  /// For an LSTM: its gates also see the cell state.
  bool peepholes = false;
  /// The share of each layer's output, but the last one's, that training drops.
  double dropout = 0;
  /// On a GPU, true float32 products in place of the tensor cores'. State and sums are always float32.
  bool full_precision = false;
  /// One product and one pass a step, which suits any size and device, even where a tuned sweep would run.
  bool per_step = false;

  bool operator==(const Options&) const = default;
};

struct Schedule;

/// Which rows of a matrix of tokens make up each sequence. No layout needs a copy of the tokens.
class ANYMAT_API Layout {
 public:
  /// Sequence i has rows offsets[i] to offsets[i + 1] - 1. Lengths come in any order, and may be 0.
  static Layout ragged(std::span<const std::int64_t> offsets);
  /// Sequences of one length, one after another.
  static Layout batch_major(std::int64_t sequences, std::int64_t steps);
  /// Sequences of one length: all their first tokens, then all their second ones...
  static Layout time_major(std::int64_t sequences, std::int64_t steps);
  /// PyTorch's PackedSequence: time-major, and step t has the first batch_sizes[t] sequences.
  static Layout packed(std::span<const std::int64_t> batch_sizes);

  std::int64_t sequences() const;
  std::int64_t tokens() const;
  const Schedule& schedule() const { return *schedule_; }

 private:
  explicit Layout(std::shared_ptr<const Schedule> schedule) : schedule_(std::move(schedule)) {}

  std::shared_ptr<const Schedule> schedule_;
};

/// Each is (layers * directions * sequences) x hidden_size, in that order as in PyTorch. One that is left out
/// stands for zeros. Only an LSTM has a `cell`.
struct State {
  Matrix hidden{}, cell{};
};

/// A vector is one row.
struct WeightShape {
  std::string name;
  std::int64_t rows, cols;
  bool is_vector;
};

/// What a backward pass needs. It holds the input and the weights, which must not change until then.
struct Activations;

struct Mode {
  bool keep_activations = false;
  /// Draws the dropout masks. Without it nothing is dropped.
  Random* dropout = nullptr;
  /// For an LSTM: also gives Result::cells.
  bool with_cells = false;
};

struct Result {
  /// tokens x output_size(), in the input's order of rows; the forward direction's columns come first.
  Matrix output;
  /// After each sequence's last step. An empty sequence keeps its initial state.
  State state;
  /// Null unless they were to be kept.
  std::shared_ptr<const Activations> activations;
  /// Each token's cell state in the last layer, laid out as the output.
  Matrix cells;
};

/// A gradient that is not wanted is left out, and its products are saved.
struct Wanted {
  bool input = true, weights = true, state = true;
  /// If false, the activations are spent, which saves memory, and cannot be used again.
  bool activations = true;
};

struct Gradients {
  Matrix input;
  State state;
  /// In the order of weight_shapes().
  std::vector<Matrix> weights;
};

/// All matrices of a call are float32, or all float64, on one device. Results are new matrices.
class ANYMAT_API Stack {
 public:
  explicit Stack(const Options& options);

  const Options& options() const { return options_; }
  std::int64_t directions() const { return options_.direction == Direction::both ? 2 : 1; }
  std::int64_t output_size() const { return directions() * options_.hidden_size; }

  /// PyTorch's names, order and layout. For each layer and direction: weight_ih_l0, weight_hh_l0, then with a
  /// bias bias_ih_l0 and bias_hh_l0, then with peepholes weight_peephole_l0 (a vector: input, forget and
  /// output gate). The names of the second of two directions end in _reverse.
  std::vector<WeightShape> weight_shapes() const;

  /// `input` is tokens x input_size.
  Result forward(std::span<const Matrix> weights, const Matrix& input, const Layout& layout,
                 const State& initial = {}, const Mode& mode = {}) const;

  /// From the gradients of a Result's output, state and cells, of which any may be left out. It can be
  /// repeated.
  Gradients backward(const Activations& activations, const Matrix& output_gradient,
                     const State& state_gradient = {}, const Wanted& wanted = {},
                     const Matrix& cells_gradient = {}) const;

 private:
  Options options_;
};

}  // namespace anymat::recurrent
