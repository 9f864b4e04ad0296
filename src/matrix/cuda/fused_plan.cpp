#include "matrix/cuda/fused_plan.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "runtime/sizes.h"
#include "runtime/text.h"

namespace anymat::cuda {
namespace {

Layout layout_of(const View& view) {
  if (view.address == nullptr) return Layout::scalar;
  return view.col_stride == 1 ? Layout::dense : view.col_stride == 0 ? Layout::repeated : Layout::strided;
}

std::int64_t power_of_two_over(std::int64_t count, std::int64_t most) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::min(count, most))));
}

/// Enough loads to keep memory busy, but not so much code that it is slow to compile and to fetch.
int quads_in_flight(const Fused& work) {
  if (work.steps.size() > 3 || work.views.size() > 5) return 1;
  return work.reduction != nullptr && work.views.size() <= 3 ? 4 : 2;
}

/// How many threads of a block lie along a row.
std::int64_t block_width(const Fused& work, std::int64_t rows, std::int64_t quads) {
  if (work.reduction == nullptr) {
    // A tall block uses whole sectors of an operand that lies the other way.
    const bool crosswise = std::ranges::any_of(
        work.views, [](const View& view) { return view.row_stride == 1 && view.col_stride > 1; });
    return power_of_two_over(quads, crosswise && rows >= 32 ? 8 : fused_block_size);
  }
  const std::int64_t least = fused_block_size / power_of_two_over(rows, fused_block_size);
  switch (work.reduction->action.over) {
    case Over::each_col:
      // The last block merges the parts, with one lane for each of its rows; few columns make many parts.
      return power_of_two_over(
          quads, std::max<std::int64_t>(least, rows >= 128 && (rows <= 512 || quads <= 128) ? 8 : 32));
    case Over::each_row:
      return power_of_two_over(
          quads, std::max({least, std::int64_t{32}, power_of_two_over(quads / 16, fused_block_size)}));
    default:
      return power_of_two_over(quads, fused_block_size);
  }
}

}  // namespace

const char* type_name(DType dtype) {
  constexpr const char* names[] = {"float", "double", "int", "long long", "bool"};
  return names[static_cast<int>(dtype)];
}

void describe_structure(const Fused& work, std::string& key) {
  const auto add = [&](auto... parts) { (key.push_back(static_cast<char>(parts)), ...); };
  key.clear();
  add(work.views.size(), work.steps.size());
  for (const View& view : work.views) add(view.dtype, layout_of(view));
  for (const Step& step : work.steps) {
    add(step.op, step.type, step.out, step.stores);
    for (int i = 0; i < info_of(step.op).operands; ++i) add(step.in[i]);
  }
  if (const Call* call = work.reduction)
    add(work.reduced, call->action.type, call->action.reduction, call->action.over);
}

KernelSource source_of(const Fused& work) {
  // All loads come first and all stores last, so that the loads are in flight together.
  std::string loads, steps, stores;
  std::vector<std::string> values(work.views.size());
  const auto access = [&](int view) {
    return format_text("<{}, Layout{{{}}}>({}", type_name(work.views[view].dtype),
                       static_cast<int>(layout_of(work.views[view])), view);
  };
  const auto value_of = [&](int view) {
    if (values[view].empty()) {
      values[view] = format_text("view{}", view);
      loads += format_text("const auto {} = at.template load{}); ", values[view], access(view));
    }
    return values[view];
  };
  for (std::size_t index = 0; index < work.steps.size(); ++index) {
    const Step& step = work.steps[index];
    std::string operands = value_of(step.in[0]);
    for (int i = 1; i < info_of(step.op).operands; ++i) operands += ", " + value_of(step.in[i]);
    values[step.out] = format_text("step{}", index);
    steps += format_text("[[maybe_unused]] const auto {} = as<{}>(apply<functor::{}_op, {}>({})); ",
                         values[step.out], type_name(work.views[step.out].dtype), info_of(step.op).name,
                         type_name(step.type), operands);
    if (step.stores) stores += format_text("at.template store{}, {}); ", access(step.out), values[step.out]);
  }
  std::string prelude = format_text("#define VIEWS {}\n", work.views.size());
  if (work.reduction != nullptr) {
    const Action& action = work.reduction->action;
    stores += format_text("return as<{}>({});", type_name(action.type), value_of(work.reduced));
    prelude += format_text("#define REDUCER Reducer<Reduction{{{}}}, {}>\n#define OVER {}\n",
                           static_cast<int>(action.reduction), type_name(action.type),
                           static_cast<int>(action.over));
  }
  return {"matrix/cuda/fused.cu", "run_fused",
          format_text("{}#define IN_FLIGHT {}\n#define LOADS {}\n#define STEPS {}{}\n", prelude,
                      quads_in_flight(work), loads, steps, stores)};
}

KernelSource elements_source(const char* entry, DType type) {
  return {"matrix/cuda/elements.cu", entry,
          format_text("#define ELEMENT {}\n#define ENTRY {}\n", type_name(type), entry)};
}

FusedLaunch plan_launch(const Fused& work) {
  const bool flat = work.reduction == nullptr && work.has_no_gaps();
  const std::int64_t rows = flat ? 1 : work.rows, cols = flat ? work.rows * work.cols : work.cols;
  const std::int64_t quads = divide_up(cols, 4), width = block_width(work, rows, quads),
                     height = fused_block_size / width;
  std::int64_t across = std::min<std::int64_t>(divide_up(quads, width), 1 << 20),
               down = std::min(divide_up(rows, height), (1 << 30) / across);

  if (work.reduction == nullptr && across * down >= 4 * most_counters) {
    std::int64_t& longer = across > 2 * down ? across : down;
    longer = divide_up(longer, quads_in_flight(work));
  }

  FusedLaunch launch{};
  if (work.reduction != nullptr) {
    // Blocks share a result only as far as that fills the card and leaves each thread a few quads.
    const Over over = work.reduction->action.over;
    const auto parts = [](std::int64_t count, std::int64_t others) {
      return std::max<std::int64_t>(1, std::min(count / 4, most_counters / others));
    };
    if (over == Over::each_col) across = divide_up(quads, width);
    if (over == Over::each_row) down = divide_up(rows, height);
    if (over == Over::everything) {
      const std::int64_t blocks = parts(across * down, 1);
      across = std::min(across, blocks);
      down = std::clamp<std::int64_t>(blocks / across, 1, down);
    }
    if (over == Over::each_col) down = parts(down, across);
    if (over == Over::each_row) across = parts(across, down);
    launch.arguments.reduction = *work.reduction;
  }

  // Where rows cannot all be aligned, a thread's four columns are spread so that a warp's loads still join.
  // So are those of a map of 8-byte elements, of which one load takes only two.
  const bool wide =
      work.reduction == nullptr && width >= 32 && std::ranges::any_of(work.views, [](const View& view) {
        return layout_of(view) == Layout::dense && size_of(view.dtype) == 8;
      });
  const bool neighbours = (rows == 1 || cols % 4 == 0 || width == 1) && !wide;
  auto& arguments = launch.arguments;
  arguments.rows = rows;
  arguments.cols = cols;
  arguments.across = static_cast<int>(across);
  arguments.down = static_cast<int>(down);
  arguments.spacing = neighbours ? 1 : static_cast<int>(width);
  arguments.aligned = neighbours && std::ranges::all_of(work.views, [&](const View& view) {
                        const std::int64_t size = size_of(view.dtype),
                                           alignment = std::min<std::int64_t>(16, 4 * size);
                        return layout_of(view) != Layout::dense ||
                               (reinterpret_cast<std::intptr_t>(view.address) % alignment == 0 &&
                                (rows == 1 || view.row_stride * size % alignment == 0));
                      });
  std::ranges::copy(work.views, arguments.views);
  launch.shape = {.blocks = {static_cast<unsigned>(across * down), 1, 1},
                  .threads = {static_cast<unsigned>(width), static_cast<unsigned>(height), 1}};
  return launch;
}

}  // namespace anymat::cuda
