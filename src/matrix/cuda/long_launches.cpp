#include "matrix/cuda/long_launches.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/cuda/watchdog.h"
#include "runtime/sizes.h"

namespace anymat::cuda {
namespace {

/// What memory moves for an element that lies alone.
constexpr std::int64_t sector_bytes = 32;

double seconds_per_element(const Call& call) {
  if (call.action.kind != Kind::draw) return 2 * sector_bytes * slow_card::byte;
  return seconds_of(Op::log, call.action.type) + size_of(call.action.type) * slow_card::byte;
}

void move_to(View& view, std::int64_t row, std::int64_t col) {
  if (view.address != nullptr)
    view.address = static_cast<std::byte*>(view.address) + view.offset(row, col) * size_of(view.dtype);
}

Call part_of(Call call, const Piece& piece) {
  auto& [out, a, b, c] = call.views;
  call.rows = piece.rows;
  call.cols = piece.cols;
  move_to(out, piece.first_row, piece.first_col);
  if (call.action.kind == Kind::product) {
    call.depth = piece.depth;
    move_to(a, piece.first_row, piece.first_term);
    move_to(b, piece.first_term, piece.first_col);
    if (piece.first_term > 0) call.beta = 1;
    return call;
  }
  move_to(a, piece.first_row, piece.first_col);
  move_to(b, piece.first_row, piece.first_col);
  if (call.action.kind == Kind::draw && out.row_stride != 0) {
    c.bits += piece.first_col * call.depth + piece.first_row;
    return call;
  }
  // A draw's place in its stream, and a put's first ticket.
  c.bits += call.action.kind == Kind::draw || b.col_stride != 0 ? piece.first_col
            : b.row_stride != 0                                 ? piece.first_row
                                                                : 0;
  return call;
}

}  // namespace

double seconds_of(Op op, DType type) {
  const bool longest = op == Op::power || op == Op::gamma || op == Op::lgamma;
  const bool series = info_of(op).result == OpResult::real || op == Op::floor_divide || op == Op::remainder;
  const int operations = longest ? 250 : series ? 50 : 2;
  return operations * (size_of(type) == 8 ? slow_card::float64_operation : slow_card::float32_operation);
}

double seconds_per_block(const Fused& work, std::int64_t blocks) {
  double each = work.reduction != nullptr ? seconds_of(Op::add, DType::float64) : 0;
  for (const Step& step : work.steps) each += seconds_of(step.op, step.type);
  for (const View& view : work.views)
    each += std::min(std::abs(view.col_stride) * size_of(view.dtype), sector_bytes) * slow_card::byte;
  // A thread computes four columns, whether they are there or not.
  return each * static_cast<double>(work.rows * round_up(work.cols, 4)) / static_cast<double>(blocks);
}

std::vector<Call> split_call(const GpuInfo& gpu, const Call& call) {
  if (!gpu.watchdog) return {call};
  // A product's thread loads each of its terms itself.
  const std::vector<Piece> pieces =
      call.action.kind == Kind::product
          ? split_product(gpu, {call.rows, call.cols, call.depth},
                          size_of(call.action.type) * slow_card::byte)
          : split_elements(gpu, call.rows, call.cols, seconds_per_element(call));
  std::vector<Call> parts(pieces.size());
  std::ranges::transform(pieces, parts.begin(), [&](const Piece& piece) { return part_of(call, piece); });
  return parts;
}

}  // namespace anymat::cuda
