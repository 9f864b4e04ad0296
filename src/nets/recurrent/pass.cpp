#include "nets/recurrent/pass.h"

#include <array>

#include "nets/recurrent/cells_shared.h"
#include "nets/recurrent/products.h"
#include "runtime/text.h"

namespace anymat::recurrent {
namespace {

Order order_in(const std::int32_t* tables, const Pass& pass, bool reversed) {
  const std::int64_t sequences = pass.schedule.sequences, steps = pass.schedule.steps;
  return {.sequence = tables,
          .length = tables + sequences,
          .first_row = tables + 2 * sequences,
          .step_row = tables + 3 * sequences,
          .alive = tables + 3 * sequences + steps,
          .steps = static_cast<int>(steps),
          .phases = shape_of(pass.options.cell).phases,
          .reversed = reversed,
          .backward = pass.backward,
          .skips_edge = pass.skips_edge};
}

}  // namespace

CellShape shape_of(Cell cell) {
  return with_cell(cell, []<class Kind> { return Kind::shape(); });
}

std::string define_cell(Cell cell) {
  constexpr std::array names{"Lstm", "GruResetAfter", "GruResetBefore", "Rnn<false>", "Rnn<true>"};
  return format_text("#define CELL {}\n", names.at(static_cast<std::size_t>(cell)));
}

std::string define_work(bool backward) {
  return backward ? "#define WORK BackwardWork\n" : "#define WORK ForwardWork\n";
}

Order Pass::host_order() const { return order_in(schedule.tables.data(), *this, false); }

Rows Pass::rows_of(const Matrix& matrix) const {
  const auto units = static_cast<int>(options.hidden_size), pitch = static_cast<int>(matrix.row_stride());
  if (is_narrow(matrix)) return {matrix.address(), 2 * pitch, static_cast<int>(narrow_block(units))};
  return {matrix.address(), pitch, units};
}

Sweep Pass::sweep_of(const Track& track) const {
  const void* const on_device = device().is_cpu() ? schedule.tables.data() : tables.address();
  return {.order = order_in(static_cast<const std::int32_t*>(on_device), *this, track.reversed),
          .units = static_cast<int>(options.hidden_size),
          .input_bias = rows_of(track.weights.input_bias),
          .recurrent_bias = rows_of(track.weights.recurrent_bias),
          .peepholes = rows_of(track.weights.peepholes),
          .hidden = rows_of(track.hidden),
          .cell = rows_of(track.cell),
          .totals = {rows_of(track.totals)},
          .inputs = {{rows_of(track.inputs)}},
          .output = rows_of(track.output),
          .cells = rows_of(track.cells),
          .gates = {{rows_of(track.gates)}},
          .kept = {{rows_of(track.kept)}},
          .slots = {{rows_of(track.slots)}}};
}

}  // namespace anymat::recurrent
