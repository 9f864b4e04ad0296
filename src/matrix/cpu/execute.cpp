#include "matrix/execute.h"

#include <algorithm>
#include <cmath>

#include "matrix/draw_shared.h"
#include "runtime/cpu/thread_pool.h"

namespace anymat::cpu {
namespace {

template <class Body>
void for_each_row(std::int64_t rows, std::int64_t cols, const Body& body) {
  const std::int64_t rows_per_task = std::max<std::int64_t>(1, 16384 / cols);
  parallel_for((rows + rows_per_task - 1) / rows_per_task, [&](std::int64_t task) {
    const std::int64_t end = std::min(rows, (task + 1) * rows_per_task);
    for (std::int64_t row = task * rows_per_task; row < end; ++row) body(row);
  });
}

void perform(const RandomWork& work) {
  const auto draw = work.out.is_double ? draw_element<double> : draw_element<float>;
  for_each_row(work.rows, work.cols, [&](std::int64_t row) {
    for (std::int64_t col = 0; col < work.cols; ++col) draw(work, row, col);
  });
}

void perform(const GatherWork& work) {
  for_each_row(work.rows, work.cols, [&](std::int64_t row) {
    const std::int64_t source = work.shuffle(work.first + row);
    for (std::int64_t col = 0; col < work.cols; ++col)
      work.out.store(row, col, work.in.load<double>(source, col));
  });
}

void perform(const auto& work) {
  dispatch([&]<Isa isa> { run<isa>(work); });
}

}  // namespace

void execute(const Work& work) {
  std::visit([](const auto& kind) { perform(kind); }, work);
}

}  // namespace anymat::cpu
