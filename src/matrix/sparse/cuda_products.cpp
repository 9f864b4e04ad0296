#include "matrix/sparse/cuda_products.h"

#include <algorithm>
#include <bit>

#include "matrix/sparse/arguments_shared.h"
#include "matrix/sparse/bfloat16_shared.h"
#include "matrix/sparse/cuda_launcher.h"
#include "runtime/text.h"

namespace anymat::sparse {
namespace {

constexpr int widest_load_bytes = 16;

int power_of_two_for(std::int64_t count, int most) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(count, most)));
}

/// Each way should have a nonzero of most rows.
int team_for(int lanes, const RowWork& work) {
  const auto filled =
      std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(work.nnz / work.rows * lanes, 4, 32));
  return std::max(lanes, static_cast<int>(filled));
}

RowWork work_for(const Structure& structure, const Matrix& dense, int pack) {
  if (dense.dtype() == DType::int32)
    return {structure.rows(),
            structure.cols(),
            structure.nnz(),
            2 * dense.cols(),
            rounded_pack,
            DType::float32,
            true};
  return {structure.rows(), structure.cols(), structure.nnz(), dense.cols(), pack, dense.dtype()};
}

/// The most elements that one aligned load can take anywhere in x.
int pack_of(const Matrix& x) {
  const auto first = reinterpret_cast<std::uintptr_t>(x.address()) / size_of(x.dtype());
  const std::uint64_t all =
      first | x.cols() | (x.rows() > 1 ? x.row_stride() : 0) | widest_load_bytes / size_of(x.dtype());
  return 1 << std::countr_zero(all);
}

bool loads_poorly(const Matrix& x) {
  return x.cols() > 2 && pack_of(x) * size_of(x.dtype()) < widest_load_bytes;
}

/// A copy that the widest loads can read, with zeros in the columns that it adds.
Matrix padded(const Matrix& x) {
  const std::int64_t width = round_up(x.cols(), widest_load_bytes / size_of(x.dtype()));
  Matrix copy = Matrix::empty(x.rows(), width, x.dtype(), x.device());
  copy.slice_cols(0, x.cols()).assign(x);
  copy.slice_cols(x.cols(), width).assign(0);
  return copy;
}

DenseArgument argument_for(const Matrix& x, std::int64_t first_col, int pack) {
  return {.address = x.slice_cols(first_col, x.cols()).address(),
          .pitch = static_cast<int>(x.rows() > 1 ? x.row_stride() / pack : 0),
          .width = static_cast<int>((x.cols() - first_col) / pack)};
}

/// The launches of one of the files that are made of rows.cuh.
struct RowLaunches {
  /// A block takes a long stretch of the schedule, so that its tails meet in its multiprocessor's cache.
  void tails(int threads, const RowArguments& arguments) const {
    const bool scheduled = arguments.pieces.schedule != nullptr;
    run("tails", arguments.pieces.chunks, 32, scheduled ? threads : head_threads,
        scheduled ? 1024 / threads : 256, arguments);
  }

  void runs(const RowArguments& arguments) const {
    run("runs", arguments.pieces.chunks / tails_per_run, plan.lanes, head_threads, 64, arguments);
  }

  void heads(std::int64_t rows, const RowArguments& arguments) const {
    run("heads", rows, plan.team, head_threads, 64, arguments);
  }

  void run(const char* entry, std::int64_t items, int team, int threads, int blocks_a_multiprocessor,
           const RowArguments& arguments) const {
    const std::int64_t multiprocessors = cuda::Gpu::get(device.index()).info().multiprocessors;
    launch_over(
        device, plan.source(file, entry),
        {.items = items,
         .items_per_block = threads / team,
         // No piece is longer than two chunks.
         .bytes_each = (plan.tile_width() * size_of(plan.dtype) + 32) << (arguments.pieces.chunk_bits + 1),
         .threads = threads,
         .most_blocks = multiprocessors * blocks_a_multiprocessor,
         .tiles = tiles},
        arguments);
  }

  Device device;
  const char* file;
  RowPlan plan;
  std::int64_t tiles;
};

}  // namespace

cuda::KernelSource RowPlan::source(const char* file, const char* entry) const {
  return {file, entry,
          format_text(
              "#define ELEMENT {}\n#define PACK {}\n#define LANES {}\n#define PACKS {}\n#define TEAM {}\n"
              "#define IN_FLIGHT {}\n#define ROUNDED {:d}\n",
              dtype == DType::float32 ? "float" : "double", pack, lanes, packs, team, in_flight, is_rounded)};
}

// A narrow tile keeps more rows in cache, and a wide one reads the sparse matrix fewer times.
RowPlan plan_product(const RowWork& work) {
  const std::int64_t loads = work.width / work.pack,
                     load_bytes = std::int64_t{work.pack} * (work.is_rounded ? 2 : size_of(work.dtype));
  const bool splits_lines = loads <= 32 && loads * load_bytes % 128 != 0;
  const std::int64_t tile_bytes = work.nnz < few_nonzeros || splits_lines ? 512
                                  : work.cols < (1 << 18)                 ? 256
                                                                          : 128;
  const int lanes =
      power_of_two_for(loads, static_cast<int>(std::min<std::int64_t>(tile_bytes / load_bytes, 32)));
  return {work.dtype, work.pack, lanes, 1, team_for(lanes, work), lanes == 8 ? 8 : 4, work.is_rounded};
}

RowPlan plan_sample(const RowWork& work) {
  const std::int64_t loads = work.width / work.pack;
  const bool few = work.nnz < few_nonzeros;
  const int packs = loads > 8 ? 2 : 1, lanes = power_of_two_for(divide_up(loads, packs), few ? 32 : 8);
  return {work.dtype, work.pack, lanes, packs, team_for(lanes, work), few ? 16 : 8};
}

void multiply_cuda(const Structure& structure, const Product& product) {
  const Matrix& out = product.out;
  const Matrix dense =
      structure.rereads() && loads_poorly(product.dense) ? padded(product.dense) : product.dense;
  const RowPlan plan = plan_product(work_for(structure, dense, pack_of(dense)));
  const Pieces& pieces = structure.pieces();
  const int per_word = plan.is_rounded ? 2 : 1;

  // The result is made a band of tiles at a time, which bounds the memory for the tails' sums.
  constexpr std::int64_t most_tail_elements = 32 << 20, most_tiles = 1024;
  const std::int64_t per_tile = pieces.chunks * plan.tile_width();
  const std::int64_t band = std::clamp<std::int64_t>(
      most_tail_elements / per_tile, 1, std::min(most_tiles, divide_up(out.cols(), plan.tile_width())));
  const Matrix tail_sums = Matrix::empty(band, per_tile, out.dtype(), out.device());
  for (std::int64_t first = 0; first < out.cols(); first += band * plan.tile_width()) {
    const Matrix part = out.slice_cols(first, std::min(out.cols(), first + band * plan.tile_width()));
    const RowArguments arguments{.pieces = pieces,
                                 .values = product.values.address(),
                                 .right = argument_for(dense, first / per_word, plan.pack / per_word),
                                 .out = part.address(),
                                 .tail_sums = tail_sums.address(),
                                 .out_pitch = out.row_stride(),
                                 .out_width = static_cast<int>(part.cols()),
                                 .out_is_aligned = pack_of(out) >= plan.pack / per_word,
                                 .alpha = product.alpha,
                                 .beta = product.beta};
    const RowLaunches launch{out.device(), "matrix/sparse/multiply.cu", plan,
                             divide_up(part.cols(), plan.tile_width())};
    launch.tails(multiply_tail_threads, arguments);
    if (merges_runs(plan.lanes)) launch.runs(arguments);
    launch.heads(out.rows(), arguments);
  }
}

void sample_cuda(const Structure& structure, const Matrix& left, const Matrix& right, const Matrix& out) {
  const bool pads = structure.rereads() && structure.nnz() >= 4 * structure.rows();
  const auto ready = [&](const Matrix& x) { return pads && loads_poorly(x) ? padded(x) : x; };
  const Matrix a = ready(left), b = ready(right);
  const RowPlan plan = plan_sample(work_for(structure, a, std::min(pack_of(a), pack_of(b))));
  for (std::int64_t first = 0; first < left.cols(); first += plan.tile_width()) {
    const RowArguments arguments{.pieces = structure.pieces(),
                                 .left = argument_for(a, first, plan.pack),
                                 .right = argument_for(b, first, plan.pack),
                                 .out = out.address(),
                                 .beta = first > 0 ? 1.0 : 0.0};
    const RowLaunches launch{out.device(), "matrix/sparse/sample.cu", plan, 1};
    launch.tails(sample_tail_threads, arguments);
    launch.heads(structure.rows(), arguments);
  }
}

}  // namespace anymat::sparse
