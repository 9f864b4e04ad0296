#pragma once

// One layer's sweeps, forward or backward: the primitive that each path implements.

#include <vector>

#include "anymat/recurrent.h"
#include "nets/recurrent/schedule.h"
#include "nets/recurrent/sweep_shared.h"
#include "runtime/cpu/isa.h"
#include "runtime/cuda/gpu.h"

namespace anymat::recurrent {

struct Lstm;
struct GruResetAfter;
struct GruResetBefore;
template <bool>
struct Rnn;

/// Calls `body.operator()<the cell's struct>()`.
template <class Body>
decltype(auto) with_cell(Cell cell, const Body& body) {
  if (cell == Cell::lstm) return body.template operator()<Lstm>();
  if (cell == Cell::gru_reset_after) return body.template operator()<GruResetAfter>();
  if (cell == Cell::gru_reset_before) return body.template operator()<GruResetBefore>();
  if (cell == Cell::rnn_tanh) return body.template operator()<Rnn<false>>();
  return body.template operator()<Rnn<true>>();
}

CellShape shape_of(Cell cell);
/// The prelude that names that struct CELL.
std::string define_cell(Cell cell);
/// And the one that names the WORK of work_shared.h.
std::string define_work(bool backward);

/// Of one direction of one layer, or their gradients.
struct Weights {
  Matrix input{}, recurrent{}, input_bias{}, recurrent_bias{}, peepholes{};
};

/// One direction: the matrices behind a Sweep, with contiguous rows. One of int32 holds pairs of 16-bit
/// numbers, in blocks that are padded to narrow_block().
struct Track {
  bool reversed = false;
  Weights weights{};
  Matrix hidden{}, cell{}, totals{}, inputs{}, output{}, cells{}, gates{}, kept{}, slots{};
};

struct Pass {
  const Options& options;
  const Schedule& schedule;
  /// The schedule's, on a GPU.
  const Matrix& tables;
  bool backward, skips_edge;
  std::vector<Track> tracks{};
  bool is_persistent = false;

  Device device() const { return tracks[0].hidden.device(); }
  DType dtype() const { return tracks[0].hidden.dtype(); }
  Order host_order() const;
  Rows rows_of(const Matrix& matrix) const;
  Sweep sweep_of(const Track& track) const;
};

/// The plain version: for each stage one product, and one pass over the units.
void run_steps(const Pass& pass);
cuda::KernelSource step_source(Cell cell, DType dtype, bool backward);

/// That pass on the CPU.
using FinishPart = void (*)(const Sweep&, const StagePart&);
template <cpu::Isa>
FinishPart finisher(Cell cell, DType dtype, bool backward, int phase);

/// With packed weights.
template <cpu::Isa>
void run_cpu_sweeps(const Pass& pass);

}  // namespace anymat::recurrent
