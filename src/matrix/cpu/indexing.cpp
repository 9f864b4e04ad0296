#include <algorithm>

#include "anymat/device.h"
#include "matrix/cpu/kernels.h"
#include "runtime/cpu/copy_short.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/sizes.h"

namespace anymat::cpu {
namespace {

/// A take, which looks up its input, or a put, which looks up its output. It is passed by value, so that no
/// store can change it and it stays in registers.
template <class T, bool takes>
struct Move {
  explicit Move(const Call& call)
      : out(call.out()), in(call.a()), indices(call.b()), count(call.depth), high(call.depth) {}

  std::int64_t index_at(std::int64_t row, std::int64_t col) const {
    return resolve_index(static_cast<const Int64*>(indices.address)[indices.offset(row, col)], count);
  }
  const T* from(std::int64_t row, std::int64_t col, std::int64_t index) const {
    return static_cast<const T*>(in.address) + in.offset(row, col) + (takes ? index * in.bits : 0);
  }
  T* to(std::int64_t row, std::int64_t col, std::int64_t index) const {
    return static_cast<T*>(out.address) + out.offset(row, col) + (takes ? 0 : index * out.bits);
  }
  void element(std::int64_t row, std::int64_t col, std::int64_t index) const {
    *to(row, col, index) = takes && index < 0 ? missing_value<T>() : *from(row, col, index);
  }

  View out, in, indices;
  /// A put of whole rows writes only where the index is from `low` to before `high`.
  std::int64_t count, low = 0, high;
};

/// Each row has one index.
template <class T, bool takes>
void move_whole_rows(const Move<T, takes> move, const Tile tile) {
  const std::size_t bytes = tile.cols * sizeof(T);
  const bool is_plain = move.in.col_stride == 1 && move.out.col_stride == 1 && bytes >= 4;
  for (std::int64_t row = tile.row; row < tile.row + tile.rows; ++row) {
    const std::int64_t index = move.index_at(row, 0);
    if (!takes && (index < move.low || index >= move.high)) continue;
    if (!is_plain || index < 0) {
      for (std::int64_t col = tile.col; col < tile.col + tile.cols; ++col) move.element(row, col, index);
    } else if (bytes <= 128) {
      copy_short<64>(move.to(row, tile.col, index), move.from(row, tile.col, index), bytes);
    } else {
      std::copy_n(move.from(row, tile.col, index), tile.cols, move.to(row, tile.col, index));
    }
  }
}

/// Each column has one index, which is resolved once for so many rows.
template <int rows, class T, bool takes>
void move_columns(const Move<T, takes> move, const Tile tile) {
  for (std::int64_t col = tile.col; col < tile.col + tile.cols; ++col) {
    const std::int64_t index = move.index_at(0, col);
    for (std::int64_t r = 0; r < rows; ++r) move.element(tile.row + r, col, index);
  }
}

template <class T, bool takes>
void move_tile(const Move<T, takes>& move, const Tile& tile) {
  if (move.indices.col_stride == 0) return move_whole_rows(move, tile);
  const std::int64_t end = tile.row + tile.rows;
  std::int64_t row = tile.row;
  for (; tile.cols < 16 && row + 64 <= end; row += 64) move_columns<64>(move, {row, tile.col, 64, tile.cols});
  for (; row + 4 <= end; row += 4) move_columns<4>(move, {row, tile.col, 4, tile.cols});
  for (; row < end; ++row) move_columns<1>(move, {row, tile.col, 1, tile.cols});
}

}  // namespace

void run_take(const Call& call) {
  const std::int64_t rows = divide_up(task_size, call.cols), across = divide_up(call.cols, task_size);
  parallel_for(divide_up(call.rows, rows) * across, [&](std::int64_t task) {
    const std::int64_t row = task / across * rows, col = task % across * task_size;
    with_type(call.action.type, [&]<class T> {
      move_tile(Move<T, true>(call),
                {row, col, std::min(rows, call.rows - row), std::min(task_size, call.cols - col)});
    });
  });
}

void run_put(const Call& call) {
  // No two tasks write one element, and each goes in order: so the last of equal indices wins.
  const bool by_rows = call.out().row_stride != 0;
  const std::int64_t tasks =
      std::min<std::int64_t>({divide_up(call.rows * call.cols, task_size), call.rows, thread_count()});
  parallel_for(tasks, [&](std::int64_t task) {
    const auto share = [&](std::int64_t count, std::int64_t part) { return count * part / tasks; };
    const std::int64_t first = by_rows ? share(call.rows, task) : 0,
                       end = by_rows ? share(call.rows, task + 1) : call.rows;
    with_type(call.action.type, [&]<class T> {
      Move<T, false> move(call);
      if (!by_rows) move.low = share(call.depth, task), move.high = share(call.depth, task + 1);
      move_tile(move, {first, 0, end - first, call.cols});
    });
  });
}

}  // namespace anymat::cpu
