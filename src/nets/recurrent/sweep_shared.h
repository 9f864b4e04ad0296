#pragma once

// A sweep takes one direction of one layer through all its steps. This is what every path agrees on: the
// order of the stages, and where their data lie.

#include "matrix/call_shared.h"

namespace anymat::recurrent {

struct CellShape {
  int gates;
  /// The gates from this one on have a phase of their own, or a gradient of their own for their sums.
  int split;
  int phases;
  /// Gradients of a token: one for each gate, then those of such sums.
  int slots;
  /// Whether it uses Unit::c, and Unit::extra.
  bool has_c, has_extra;
  bool saturates = true;

  constexpr int first_gate(int phase) const { return phase == 0 ? 0 : split; }
  constexpr int end_gate(int phase) const { return phase + 1 < phases ? split : gates; }
  constexpr int gates_in(int phase) const { return end_gate(phase) - first_gate(phase); }
  constexpr int slot_of_sum(int gate) const { return gate < split ? gate : gate + slots - gates; }
};

constexpr int peephole_count = 3;

/// A phase of a step, or the edge before the first step, where the initial state enters the products.
struct Stage {
  static constexpr int edge = -1;
  int step, phase;
};

/// Sequences are ranked from the longest down, so a step covers the first few ranks. A reversed sequence
/// starts at step 0 too, with its last token.
struct Order {
  /// By rank. A sequence's token t is in row first_row + step_row[t].
  const int *sequence, *length, *first_row;
  /// By step. `alive` ends with a 0.
  const int *step_row, *alive;
  int steps, phases;
  bool reversed, backward;
  /// The initial state is zero, or its gradient is not wanted.
  bool skips_edge;

  constexpr int stage_count() const { return steps == 0 ? 0 : steps * phases + (skips_edge ? 0 : 1); }

  /// In the order in which they run.
  constexpr Stage stage(int index) const {
    const int position = backward ? steps * phases - 1 - index : index - (skips_edge ? 0 : 1);
    return position < 0 ? Stage{0, Stage::edge} : Stage{position / phases, position % phases};
  }

  /// How many ranks get sums from the stage before; those of the others are zero.
  constexpr int fed(int index) const {
    if (index == 0) return 0;
    const int now = alive[stage(index).step], before = alive[stage(index - 1).step];
    return now < before ? now : before;
  }

  /// The phase whose weights make those sums.
  constexpr int weights_for(Stage stage) const { return backward ? (stage.phase + 1) % phases : stage.phase; }

  constexpr int row(int rank, int step) const {
    return first_row[rank] + step_row[reversed ? length[rank] - 1 - step : step];
  }
};

/// A matrix whose rows are blocks of units. One without data is absent.
struct Rows {
  void* data;
  int pitch, block;

  template <class Element>
  constexpr Element* at(int row, int index, int unit) const {
    return static_cast<Element*>(data) + Int64{row} * pitch + (index * block + unit);
  }
};

/// The persistent kernels keep these in 16 bits: activations as float16, and as bfloat16 whatever has no
/// bounds.
struct NarrowRows : Rows {};
struct BoundedRows : NarrowRows {};
struct UnboundedRows : NarrowRows {};
/// A block of units in those is padded with zeros to this.
constexpr Int64 narrow_block(Int64 units) { return (units + 31) / 32 * 32; }

/// Only their sum over all rows is used.
struct TotalRows : Rows {};

struct Sweep {
  Order order;
  int units;
  /// One row each.
  Rows input_bias, recurrent_bias, peepholes;
  /// By sequence: the state, or going backward its gradient.
  Rows hidden, cell;
  /// By sequence, the sums over its tokens of each slot's gradient, then of each peephole's.
  TotalRows totals;
  /// By token: the input's products, which are floats on every path for a cell that never saturates.
  BoundedRows inputs;
  /// By token: the output and an LSTM's cell state, or their gradients.
  Rows output, cells;
  /// By token, for the backward pass: the activations; the old h, then Unit::extra.
  BoundedRows gates;
  UnboundedRows kept;
  UnboundedRows slots;
};

/// Part of a stage whose sums are in memory: `count` ranks, `rank_step` apart, and a range of their units.
struct StagePart {
  Stage stage;
  int first_rank, rank_step, count;
  /// How many of them have sums.
  int fed;
  int first_unit, end_unit;
  /// A row for each of them. The sums start at first_unit.
  Rows sums, operand;
};

/// What steps.cu takes.
struct StepArguments {
  Sweep sweep;
  StagePart part;
};

}  // namespace anymat::recurrent
