#include <algorithm>
#include <xsimd/xsimd.hpp>

#include "matrix/cpu/tile.h"
#include "matrix/execute.h"
#include "matrix/reduce_shared.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/memory.h"

namespace anymat::cpu {
namespace {

using Batch = xsimd::batch<double>;

// Running results kept side by side: of this many rows, or interleaved along one row.
constexpr std::int64_t lanes = 64;
constexpr std::int64_t part_size = 16384;

template <Reduction reduction>
void combine_into(double* results, const double* values, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += Batch::size) {
    combine<reduction>(Batch::load_unaligned(results + i), Batch::load_unaligned(values + i))
        .store_unaligned(results + i);
  }
}

/// Reduces the rows of `part`, of which there are at most `lanes`, into the first `results`.
template <Reduction reduction>
void reduce_part(const View& in, const Tile& part, double (&results)[lanes]) {
  alignas(64) double values[lanes];
  for (std::int64_t i = 0; i < lanes; ++i) results[i] = values[i] = neutral<reduction>();
  if (part.rows > 1) {
    for (std::int64_t col = part.col; col < part.col + part.cols; ++col) {
      pack(in.transposed(), {col, part.row, 1, part.rows}, values, 0);
      combine_into<reduction>(results, values, part.rows);
    }
    return;
  }
  for (std::int64_t done = 0; done < part.cols; done += lanes) {
    const std::int64_t count = std::min(lanes, part.cols - done);
    pack(in, {part.row, part.col + done, 1, count}, values, 0);
    for (std::int64_t i = count; i < lanes; ++i) values[i] = neutral<reduction>();
    combine_into<reduction>(results, values, lanes);
  }
  for (std::int64_t half = lanes / 2; half > 0; half /= 2)
    combine_into<reduction>(results, results + half, half);
}

template <Reduction reduction>
void reduce(const ReduceWork& work) {
  const bool along_rows = work.in.col_stride <= work.in.row_stride && work.cols >= lanes;
  const std::int64_t rows = along_rows ? 1 : lanes,
                     cols = along_rows || work.rows == 1 ? part_size : part_size / 8;
  const std::int64_t parts = std::max<std::int64_t>(1, divide_up(work.cols, cols));
  const Buffer partials(Device::cpu(), parts > 1 ? work.rows * parts * 8 : 0);
  const ReduceWork second = second_pass(work, partials.data(), parts);

  const std::int64_t pieces = divide_up(work.rows, rows) * parts;
  const std::int64_t per_task = divide_up(part_size, rows * std::max<std::int64_t>(1, work.cols));
  parallel_for(divide_up(pieces, per_task), [&](std::int64_t task) {
    for (std::int64_t piece = task * per_task; piece < std::min(pieces, (task + 1) * per_task); ++piece) {
      const std::int64_t row = piece / parts * rows, col = piece % parts * cols;
      const Tile part{row, col, std::min<std::int64_t>(rows, work.rows - row),
                      std::min<std::int64_t>(cols, work.cols - col)};
      alignas(64) double results[lanes];
      reduce_part<reduction>(work.in, part, results);
      for (std::int64_t i = 0; i < part.rows; ++i) {
        if (parts > 1) {
          second.in.store(row + i, piece % parts, results[i]);
        } else {
          work.out.store(row + i, 0, results[i] * work.scale);
        }
      }
    }
  });
  if (parts > 1) reduce<reduction>(second);
}

}  // namespace

template <Isa>
void run(const ReduceWork& work) {
  if (work.reduction == Reduction::sum) reduce<Reduction::sum>(work);
  if (work.reduction == Reduction::max) reduce<Reduction::max>(work);
  if (work.reduction == Reduction::min) reduce<Reduction::min>(work);
}

template void run<this_isa>(const ReduceWork&);

}  // namespace anymat::cpu
