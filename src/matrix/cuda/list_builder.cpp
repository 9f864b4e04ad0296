#include "matrix/cuda/list_builder.h"

#include <algorithm>
#include <cstdlib>

#include "matrix/cuda/fused_plan.h"
#include "runtime/sizes.h"
#include "runtime/text.h"

namespace anymat::cuda {
namespace {

// A list that blocks can share is worth a launch of its own from this length on.
constexpr int worth_a_launch = 12;
constexpr std::int64_t narrow = 32, most_elements = 65535;

bool fits_32_bits(const View& view, std::int64_t rows, std::int64_t cols) {
  return (rows - 1) * std::abs(view.row_stride) + (cols - 1) * std::abs(view.col_stride) <
         (std::int64_t{1} << 31);
}

ListedCall packed(const Call& call) {
  const Action& action = call.action;
  const auto code = action.kind == Kind::map      ? static_cast<unsigned char>(action.op)
                    : action.kind == Kind::reduce ? static_cast<unsigned char>(action.reduction)
                                                  : static_cast<unsigned char>(action.distribution);
  ListedCall listed{.places = {},
                    .alpha = call.alpha,
                    .beta = call.beta,
                    .dtypes = {},
                    .kind = action.kind,
                    .code = code,
                    .over = action.over,
                    .divides = action.divides,
                    .rows = static_cast<unsigned short>(call.rows),
                    .cols = static_cast<unsigned short>(call.cols),
                    .depth = static_cast<int>(call.depth)};
  for (int i = 0; i < 4; ++i) {
    const View& view = call.views[i];
    const bool scalar = view.address == nullptr;
    listed.places[i] = {scalar ? view.bits : reinterpret_cast<Int64>(view.address),
                        static_cast<int>(view.row_stride), static_cast<int>(view.col_stride)};
    listed.dtypes[i] = scalar ? ListedCall::scalar : static_cast<unsigned char>(view.dtype);
  }
  return listed;
}

/// The same map, product or reduction of each column, with rows for columns.
Call turned(Call call) {
  const View out = call.out();
  call.transpose();
  if (call.action.kind == Kind::product) std::swap(call.views[1], call.views[2]);
  if (call.action.kind == Kind::reduce) {
    call.views[0] = out;
    call.action.over = Over::each_row;
  }
  return call;
}

/// Which row of the call touches each element of view `i`.
ListBuilder::Ownership ownership_of(const Call& call, int i) {
  View view = call.views[i];
  std::int64_t cols = call.cols;
  if (call.action.kind == Kind::reduce && i == 0) view = view.transposed(), cols = 1;
  if (call.action.kind == Kind::product && i == 1) cols = call.depth;
  if ((call.action.kind == Kind::product && i == 2) || view.row_stride <= 0 || view.col_stride < 0) return {};
  const std::int64_t size = size_of(view.dtype);
  if ((cols - 1) * view.col_stride < view.row_stride) return {view.address, view.row_stride * size, 0};
  if ((call.rows - 1) * view.row_stride < view.col_stride)
    return {view.address, view.row_stride * size, view.col_stride * size};
  return {};
}

}  // namespace

KernelSource list_source(DType type, bool with_rare_calls) {
  return {"matrix/cuda/list.cu", "run_list",
          format_text("#define ELEMENT {}\n#define RARE_CALLS {}\n", type_name(type), with_rare_calls)};
}

bool ListBuilder::is_small(const Call& call) {
  const Action& action = call.action;
  const std::int64_t size = call.rows * call.cols;
  // A thread sums a product's element alone.
  if (action.kind == Kind::product && call.depth > narrow) return false;
  if (size <= small_size) return true;
  // Many short samples: blocks share them out.
  const bool tall = call.cols > 1 && call.cols <= narrow, wide = call.rows > 1 && call.rows <= narrow;
  if (size > most_elements || !(tall || wide)) return false;
  if (action.kind == Kind::reduce) return action.over == (tall ? Over::each_row : Over::each_col);
  return action.kind == Kind::map || action.kind == Kind::product;
}

bool ListBuilder::suits(const Call& call) {
  const Kind kind = call.action.kind;
  if (!is_small(call) || kind == Kind::take || kind == Kind::put ||
      (kind == Kind::draw && !is_float(call.action.type)))
    return false;
  const std::int64_t rows = std::max(call.rows, call.depth), cols = std::max(call.cols, call.depth);
  return fits_32_bits(call.out(), rows, kind == Kind::reduce ? std::max(rows, cols) : cols) &&
         std::all_of(call.views + 1, call.views + 4,
                     [&](const View& view) { return fits_32_bits(view, rows, cols); });
}

bool ListBuilder::add(Call call, Touched touched) {
  // Samples, which are independent, are usually the longer side, whichever way they lie in memory.
  const Action& action = call.action;
  const bool may_turn = action.kind == Kind::map || action.kind == Kind::product ||
                        (action.kind == Kind::reduce && action.over == Over::each_col);
  const std::int64_t rows = empty() ? std::max(call.rows, call.cols) : list_.calls[0].rows;
  if (may_turn && by_rows_ && call.cols == rows && call.rows != rows) {
    call = turned(call);
    if (action.kind == Kind::product) std::swap(touched[1], touched[2]);
  }
  if (!empty() && (list_.count == CallList::capacity || call.action.type != type_)) return false;

  const bool has_rows = call.action.kind != Kind::draw &&
                        (call.action.kind != Kind::reduce || call.action.over == Over::each_row);
  // Noting too much does no harm: a list that is refused here is launched as it was.
  const bool independent =
      note_uses(call, touched) && has_rows && (empty() || call.rows == list_.calls[0].rows);
  const bool too_much_for_one_block = std::max(most_elements_, call.rows * call.cols) > small_size;
  if (!empty() && !(by_rows_ && independent) &&
      (too_much_for_one_block || (by_rows_ && list_.count >= worth_a_launch)))
    return false;
  by_rows_ = by_rows_ && independent;
  type_ = call.action.type;
  has_rare_calls_ =
      has_rare_calls_ || action.kind == Kind::draw || (action.kind == Kind::map && is_rare(action.op));
  most_cols_ = std::max(most_cols_, call.cols);
  most_elements_ = std::max(most_elements_, call.rows * call.cols);
  list_.calls[list_.count++] = packed(call);
  return true;
}

bool ListBuilder::note_uses(const Call& call, const Touched& touched) {
  bool independent = true;
  for (int i = 0; i < 4; ++i) {
    if (touched[i] == nullptr) continue;
    const Ownership ownership = ownership_of(call, i);
    auto use = std::ranges::find(uses_, touched[i]->buffer(), &Use::buffer);
    if (use == uses_.end()) use = uses_.insert(use, {touched[i]->buffer(), ownership, false});
    if (use->ownership != ownership) use->ownership = {};
    use->written = use->written || i == 0;
    independent = independent && (!use->written || use->ownership.address != nullptr);
  }
  return independent;
}

LaunchShape ListBuilder::shape() const {
  if (!by_rows_)
    return {.threads = {most_elements_ <= 256 ? 256U : most_elements_ <= 1024 ? 512U : 1024U, 1, 1}};
  const std::int64_t blocks = divide_up(list_.calls[0].rows, std::max<std::int64_t>(1, 128 / most_cols_));
  return {.blocks = {static_cast<unsigned>(std::min<std::int64_t>(blocks, 128)), 1, 1},
          .threads = {256, 1, 1}};
}

void ListBuilder::clear() {
  list_.count = 0;
  by_rows_ = true;
  has_rare_calls_ = false;
  most_cols_ = most_elements_ = 0;
  uses_.clear();
}

}  // namespace anymat::cuda
