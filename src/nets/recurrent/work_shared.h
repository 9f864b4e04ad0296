#pragma once

// The work of a stage comes in three parts, so that its loads can be under way while its sums are made, and
// its stores can wait until the next stage has its operand. Each path has its own `At`, which names a `row`,
// a `sequence` and a unit. It can load and store there, and publish(index, value) a block of that operand.

#include "nets/recurrent/cells_shared.h"

namespace anymat::recurrent {

template <class Cell>
constexpr bool is_lstm() {
  return Cell::shape().gates == Lstm::shape().gates;
}

/// What is the same for all tokens, so that a thread which keeps its units need load it only once.
template <class Cell, class T>
struct Constants {
  /// By slot. A gate's two biases are added up, unless its sum has a slot of its own.
  T bias[4], peephole[peephole_count];

  template <class At>
  Constants(const Sweep& sweep, const At& at, bool backward) {
    const bool has_peepholes = is_lstm<Cell>() && sweep.peepholes.data != nullptr;
    for (int i = 0; i < peephole_count; ++i)
      peephole[i] = has_peepholes ? at.load(sweep.peepholes, 0, i) : T(0);
    for (T& value : bias) value = T(0);
    if (backward || sweep.input_bias.data == nullptr) return;
    for (int gate = 0; gate < Cell::shape().gates; ++gate) {
      bias[gate] = at.load(sweep.input_bias, 0, gate);
      bias[Cell::shape().slot_of_sum(gate)] += at.load(sweep.recurrent_bias, 0, gate);
    }
  }
};

template <class Cell, int phase, class T>
class ForwardWork {
 public:
  static constexpr int sum_count = Cell::shape().gates_in(phase);

  template <class At>
  void load(const Sweep& sweep, const At& at) {
    unit_.h = at.load(sweep.hidden, at.sequence, 0);
    if constexpr (Cell::shape().has_c) unit_.c = at.load(sweep.cell, at.sequence, 0);
    for (int gate = first; gate < first + sum_count; ++gate) {
      unit_.gate[gate] = Cell::shape().saturates
                             ? at.load(sweep.inputs, at.row, gate)
                             : at.load(static_cast<const Rows&>(sweep.inputs), at.row, gate);
    }
  }

  template <class At>
  void compute(const At& at, const Constants<Cell, T>& constants, const T* sums) {
    for (int i = 0; i < peephole_count; ++i) unit_.peephole[i] = constants.peephole[i];
    for (int gate = first; gate < first + sum_count; ++gate) unit_.gate[gate] += constants.bias[gate];
    unit_.sum_bias = constants.bias[Cell::shape().slots - 1];
    old_h_ = unit_.h;
    at.publish(0, Cell::template forward<phase>(unit_, sums));
  }

  template <class At>
  void store(const Sweep& sweep, const At& at) const {
    if constexpr (Cell::shape().has_c) at.store(sweep.cell, at.sequence, 0, unit_.c);
    if constexpr (phase + 1 == Cell::shape().phases) {
      at.store(sweep.hidden, at.sequence, 0, unit_.h);
      at.store(sweep.output, at.row, 0, unit_.h);
    }
    if (is_lstm<Cell>() && sweep.cells.data != nullptr) at.store(sweep.cells, at.row, 0, unit_.c);
    if (sweep.gates.data == nullptr) return;
    for (int gate = first; gate < first + sum_count; ++gate)
      at.store(sweep.gates, at.row, gate, unit_.gate[gate]);
    if constexpr (phase == 0) at.store(sweep.kept, at.row, 0, old_h_);
    if constexpr (phase == 0 && Cell::shape().has_extra) at.store(sweep.kept, at.row, 1, unit_.extra);
  }

 private:
  static constexpr int first = Cell::shape().first_gate(phase);
  Unit<T> unit_;
  T old_h_;
};

template <class Cell, class T>
class ForwardWork<Cell, Stage::edge, T> {
 public:
  static constexpr int sum_count = 0;

  template <class At>
  void load(const Sweep& sweep, const At& at) {
    h_ = at.load(sweep.hidden, at.sequence, 0);
  }

  template <class At>
  void compute(const At& at, const Constants<Cell, T>&, const T*) {
    at.publish(0, h_);
  }

  template <class At>
  void store(const Sweep&, const At&) const {}

 private:
  T h_;
};

template <class Cell, int phase, class T>
class BackwardWork {
 public:
  static constexpr int sum_count = 1;

  template <class At>
  void load(const Sweep& sweep, const At& at) {
    for (int gate = 0; gate < Cell::shape().gates; ++gate)
      unit_.gate[gate] = at.load(sweep.gates, at.row, gate);
    unit_.h = at.load(sweep.kept, at.row, 0);
    if constexpr (Cell::shape().has_extra) unit_.extra = at.load(sweep.kept, at.row, 1);
    gradient_.h = at.load(sweep.hidden, at.sequence, 0);
    if constexpr (Cell::shape().has_c) gradient_.c = at.load(sweep.cell, at.sequence, 0);
    if (is_last && sweep.output.data != nullptr) gradient_.h += at.load(sweep.output, at.row, 0);
    if (is_lstm<Cell>() && sweep.cells.data != nullptr) gradient_.c += at.load(sweep.cells, at.row, 0);
  }

  template <class At>
  void compute(const At& at, const Constants<Cell, T>& constants, const T* sums) {
    for (int i = 0; i < peephole_count; ++i) unit_.peephole[i] = constants.peephole[i];
    Cell::template backward<phase>(unit_, gradient_, at.settled(sums[0]));
    for (int i = 0; i < Cell::shape().gates_in(phase); ++i)
      at.publish(i, gradient_.slot[Cell::shape().slot_of_sum(first + i)]);
  }

  template <class At>
  void store(const Sweep& sweep, const At& at) const {
    for (int slot = first; slot < end; ++slot) at.store(sweep.slots, at.row, slot, gradient_.slot[slot]);
    at.store(sweep.hidden, at.sequence, 0, at.settled(gradient_.h));
    if constexpr (Cell::shape().has_c) at.store(sweep.cell, at.sequence, 0, at.settled(gradient_.c));
    if (sweep.totals.data == nullptr) return;
    for (int slot = first; slot < end; ++slot) at.add(sweep.totals, at.sequence, slot, gradient_.slot[slot]);
    if constexpr (is_lstm<Cell>()) {
      if (sweep.peepholes.data == nullptr) return;
      for (int i = 0; i < peephole_count; ++i)
        at.add(sweep.totals, at.sequence, end + i, gradient_.peephole[i]);
    }
  }

 private:
  static constexpr bool is_last = phase + 1 == Cell::shape().phases;
  static constexpr int first = Cell::shape().first_gate(phase);
  static constexpr int end = is_last ? Cell::shape().slots : Cell::shape().split;
  Unit<T> unit_;
  UnitGradient<T> gradient_;
};

template <class Cell, class T>
class BackwardWork<Cell, Stage::edge, T> {
 public:
  static constexpr int sum_count = 1;

  template <class At>
  void load(const Sweep&, const At&) {}

  template <class At>
  void compute(const At&, const Constants<Cell, T>&, const T* sums) {
    sum_ = sums[0];
  }

  template <class At>
  void store(const Sweep& sweep, const At& at) const {
    at.add(sweep.hidden, at.sequence, 0, sum_);
  }

 private:
  T sum_;
};

/// All three parts, once the sums are there.
template <class Cell, class Work, class At, class T>
void do_work(const Sweep& sweep, const At& at, const T* sums) {
  Work work;
  work.load(sweep, at);
  work.compute(at, Constants<Cell, T>(sweep, at, sweep.order.backward), sums);
  work.store(sweep, at);
}

/// Calls `body.operator()<phase>()`.
template <class Cell, class Body>
decltype(auto) with_phase(int phase, const Body& body) {
  if (phase == Stage::edge) return body.template operator()<Stage::edge>();
  if constexpr (Cell::shape().phases == 2) {
    if (phase == 1) return body.template operator()<1>();
  }
  return body.template operator()<0>();
}

}  // namespace anymat::recurrent
