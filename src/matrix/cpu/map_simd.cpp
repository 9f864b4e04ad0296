// Runs a group's maps over one tile at a time, so that what passes between them stays in cache.

#include <algorithm>
#include <cstring>

#include "matrix/cpu/kernels.h"
#include "matrix/functors_shared.h"
#include "runtime/cpu/simd.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/sizes.h"

namespace anymat::cpu {
namespace {

constexpr std::int64_t line = 64;
// The spare line also keeps the slots from sharing cache sets.
constexpr std::int64_t slot_bytes = tile_size * 8 + line;
static_assert((Group::most_views + 4) * slot_bytes <= scratch_bytes);

/// Elements without gaps; or, with a mask of 0, as many as a kernel takes at a time, which stand for all.
struct Source {
  const std::byte* data;
  std::int64_t mask;

  const void* at(std::int64_t offset) const { return data + (offset & mask); }
};

/// `bytes` is a whole number of lines.
template <class Functor, class T>
ANYMAT_FLATTEN void map_lines(std::byte* out, const Source* in, std::int64_t bytes) {
  const Source a = in[0], b = in[1], c = in[2];
  if constexpr (is_real<T>) {
    using Batch = xsimd::batch<T>;
    for (std::int64_t offset = 0; offset < bytes; offset += sizeof(Batch)) {
      const auto load = [&](const Source& source) {
        return Batch::load_unaligned(static_cast<const T*>(source.at(offset)));
      };
      functor::call<Functor>(load(a), load(b), load(c)).store_unaligned(reinterpret_cast<T*>(out + offset));
    }
  } else {
    // xsimd lacks much for integers, but compilers vectorise this.
    for (std::int64_t offset = 0; offset < bytes; offset += line) {
      const auto *x = static_cast<const T*>(a.at(offset)), *y = static_cast<const T*>(b.at(offset)),
                 *z = static_cast<const T*>(c.at(offset));
      T* result = reinterpret_cast<T*>(out + offset);
      ANYMAT_INDEPENDENT_ITERATIONS
      for (std::size_t i = 0; i < line / sizeof(T); ++i) result[i] = functor::call<Functor>(x[i], y[i], z[i]);
    }
  }
}

/// A test straight to booleans, a line of them at a time; `bytes` counts the operands'.
template <class Functor, class T>
ANYMAT_FLATTEN void test_lines(std::byte* out, const Source* in, std::int64_t bytes) {
  const Source a = in[0], b = in[1];
  for (std::int64_t offset = 0; offset < bytes; offset += line * sizeof(T), out += line) {
    const auto *x = static_cast<const T*>(a.at(offset)), *y = static_cast<const T*>(b.at(offset));
    ANYMAT_INDEPENDENT_ITERATIONS
    for (std::int64_t i = 0; i < line; ++i)
      out[i] = static_cast<std::byte>(functor::call<Functor>(x[i], y[i], y[i]) != T(0));
  }
}

using Kernel = void (*)(std::byte*, const Source*, std::int64_t);

struct Kernels {
  Kernel to_same = nullptr, to_boolean = nullptr;
};

template <class Functor, class T, OpResult result>
constexpr Kernels kernels_for() {
  Kernels found;
  if constexpr (functor::takes<T>(result)) found.to_same = map_lines<Functor, T>;
  if constexpr (result == OpResult::test) found.to_boolean = test_lines<Functor, T>;
  return found;
}

#define ANYMAT_ROW(name, result, text) kernels_for<functor::name##_op, T, OpResult::result>(),
template <class T>
constexpr Kernels kernels[] = {ANYMAT_OPS(ANYMAT_ROW)};
#undef ANYMAT_ROW

/// Whether the step's kernel can write elements of this type.
bool writes_directly(const Step& step, DType dtype) {
  return dtype == step.type || (dtype == DType::boolean && info_of(step.op).result == OpResult::test);
}

/// How many elements a kernel that writes `dtype` takes at a time.
std::int64_t unit_for(DType dtype) { return line / size_of(dtype); }

void run_step(const Step& step, DType dtype, std::byte* out, const Source (&in)[3], std::int64_t count) {
  const Kernels both = with_type(step.type, [&]<class T> { return kernels<T>[static_cast<int>(step.op)]; });
  const Kernel kernel = dtype == step.type ? both.to_same : both.to_boolean;
  const std::int64_t size = size_of(step.type), unit = unit_for(dtype), whole = count & -unit;
  kernel(out, in, whole * size);
  if (whole == count) return;
  alignas(line) std::byte rest[4][line * 8];
  const Source padded[3] = {{rest[0], -1}, {rest[1], -1}, {rest[2], -1}};
  for (int i = 0; i < 3; ++i) {
    for (std::int64_t at = 0; at < unit * size; at += line) std::memset(rest[i] + at, 0, line);
    if (i < info_of(step.op).operands) std::memcpy(rest[i], in[i].at(whole * size), (count - whole) * size);
  }
  kernel(rest[3], padded, unit * size);
  std::memcpy(out + whole * size_of(dtype), rest[3], (count - whole) * size_of(dtype));
}

/// Where the tile lies, if it has no gaps there.
std::byte* dense_in(const View& view, const Tile& tile) {
  if ((view.col_stride != 1 && tile.cols > 1) || (tile.rows > 1 && view.row_stride != tile.cols) ||
      view.address == nullptr)
    return nullptr;
  return static_cast<std::byte*>(view.address) + view.offset(tile.row, tile.col) * size_of(view.dtype);
}

bool is_uniform(const View& view, const Tile& tile) {
  return view.col_stride == 0 && (tile.rows == 1 || view.row_stride == 0);
}

class TileRun {
 public:
  TileRun(const Fused& work, const Tile& tile) : views_(work.views.data()), tile_(tile) {
    std::fill_n(latest_, work.views.size(), nullptr);
  }

  void run(const Step& step) {
    const int operands = info_of(step.op).operands;
    const View& view = views_[step.out];
    const DType written = writes_directly(step, view.dtype) ? view.dtype : step.type;
    Source in[3];
    for (int i = 0; i < 3; ++i)
      in[i] = i < operands ? fetch(step.in[i], step.type, spare(i), unit_for(written)) : in[0];

    std::byte* memory = step.stores ? dense_in(view, tile_) : nullptr;
    std::byte* result = memory != nullptr ? memory : spare(4 + step.out);
    if (view.dtype == written) {
      run_step(step, written, result, in, count_);
    } else if (step.op == Op::positive && in[0].mask != 0) {
      convert<this_isa>(in[0].data, step.type, result, view.dtype, count_);
    } else {
      run_step(step, written, spare(3), in, count_);
      convert<this_isa>(spare(3), step.type, result, view.dtype, count_);
    }
    if (step.stores && memory == nullptr) unpack<this_isa>(result, tile_, view);
    latest_[step.out] = result;
  }

  /// The tile of a view, in `type`. If it is not to be had as it lies, it is made in `room`: just `unit`
  /// elements, if that is not 0 and they are all alike.
  Source fetch(int number, DType type, std::byte* room, std::int64_t unit) const {
    const View& view = views_[number];
    if (const std::byte* dense = latest_[number] != nullptr ? latest_[number] : dense_in(view, tile_)) {
      if (view.dtype == type) return {dense, -1};
      convert<this_isa>(dense, view.dtype, room, type, count_);
      return {room, -1};
    }
    const bool repeats = unit > 0 && is_uniform(view, tile_);
    pack<this_isa>(view, repeats ? Tile{tile_.row, tile_.col, 1, unit} : tile_, type, room);
    return {room, repeats ? 0 : -1};
  }

  std::byte* spare(int slot) const { return scratch_ + slot * slot_bytes; }

 private:
  const View* views_;
  const Tile& tile_;
  std::int64_t count_ = tile_.rows * tile_.cols;
  std::byte* scratch_ = thread_scratch();
  /// Where each view that has been written has its values.
  const std::byte* latest_[Group::most_views];
};

/// A lone map whose operands are all used as they lie needs no scratch, and so no small tiles.
bool needs_no_scratch(const Fused& work) {
  if (work.steps.size() != 1 || !work.steps[0].stores) return false;
  const Step& step = work.steps[0];
  const View& out = work.views[step.out];
  return out.col_stride == 1 && writes_directly(step, out.dtype) &&
         std::all_of(step.in, step.in + info_of(step.op).operands, [&](int number) {
           const View& view = work.views[number];
           return view.col_stride == 0 || (view.col_stride == 1 && view.dtype == step.type);
         });
}

}  // namespace

template <Isa>
const void* evaluate_tile(const Fused& work, const Tile& tile) {
  TileRun run(work, tile);
  for (const Step& step : work.steps) run.run(step);
  return work.reduction == nullptr
             ? nullptr
             : run.fetch(work.reduced, work.reduction->action.type, run.spare(0), 0).data;
}

template <Isa isa>
void run_maps(const Fused& work) {
  const bool flat = work.has_no_gaps();
  const std::int64_t all_rows = flat ? 1 : work.rows, all_cols = flat ? work.rows * work.cols : work.cols;
  // Square tiles use whole cache lines of an operand that lies the other way.
  const bool crosswise =
      all_rows > 1 && std::ranges::any_of(work.views, [](const View& view) {
        return view.row_stride != 0 && std::abs(view.row_stride) < std::abs(view.col_stride);
      });
  const std::int64_t widest = crosswise ? std::max<std::int64_t>(32, tile_size / all_rows)
                              : all_cols > 1 && needs_no_scratch(work) ? task_size
                                                                       : tile_size;
  // A lone map of narrow types can fill its slots. Short rows are taken by 16s, which makes whole lines.
  const bool roomy =
      work.steps.size() == 1 && !crosswise && size_of(work.steps[0].type) <= 4 &&
      std::ranges::all_of(work.views, [](const View& view) { return size_of(view.dtype) <= 4; });
  const std::int64_t cols = std::min(all_cols, widest), fitting = (roomy ? 2 : 1) * tile_size / cols;
  const std::int64_t rows = fitting >= 32 ? fitting / 16 * 16 : cols > tile_size / 2 ? 1 : fitting;
  const auto run_rectangle = [&](const Tile& part) {
    for (std::int64_t row = part.row; row < part.row + part.rows; row += rows) {
      for (std::int64_t col = part.col; col < part.col + part.cols; col += cols) {
        evaluate_tile<isa>(work, {row, col, std::min(rows, part.row + part.rows - row),
                                  std::min(cols, part.col + part.cols - col)});
      }
    }
  };
  std::int64_t cost = crosswise ? 2 : 0;
  for (const Step& step : work.steps)
    cost += info_of(step.op).result == OpResult::real || step.op == Op::power ? 4
            : size_of(step.type) == 8                                         ? 2
                                                                              : 1;
  const std::int64_t least = divide_up(task_size, cost);
  if (all_rows * all_cols <= 2 * least) return run_rectangle({0, 0, all_rows, all_cols});

  // Long tasks keep threads out of one another's pages.
  const std::int64_t size = std::clamp<std::int64_t>(all_rows * all_cols / 128, least, 1 << 19);
  const std::int64_t task_cols =
      std::min(all_cols, round_up(crosswise ? 256 : size, std::min(cols, tile_size)));
  const std::int64_t task_rows = round_up(divide_up(size, task_cols), rows),
                     across = divide_up(all_cols, task_cols);
  parallel_for(across * divide_up(all_rows, task_rows), [&](std::int64_t task) {
    const std::int64_t row = task / across * task_rows, col = task % across * task_cols;
    run_rectangle({row, col, std::min(task_rows, all_rows - row), std::min(task_cols, all_cols - col)});
  });
}

template const void* evaluate_tile<this_isa>(const Fused&, const Tile&);
template void run_maps<this_isa>(const Fused&);

}  // namespace anymat::cpu
