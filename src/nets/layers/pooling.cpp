#include <algorithm>

#include "anymat/nets_ragged.h"
#include "anymat/ops.h"
#include "nets/kernels.h"
#include "nets/layers/pooling_shared.h"
#include "nets/row_sums.h"
#include "nets/tape.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/fail.h"
#include "runtime/sizes.h"

namespace anymat::nets {
namespace {

/// Each token's copy of the row of its sequence.
Matrix spread(const Matrix& rows, const Sequences& sequences) {
  std::vector<std::int32_t> owners(sequences.tokens());
  const auto& offsets = sequences.offsets();
  for (std::int64_t i = 0; i < sequences.size(); ++i)
    std::fill(owners.begin() + offsets[i], owners.begin() + offsets[i + 1], i);
  return SumTables{.rows = row_of(owners, rows.device())}.sums_of(rows);
}

RowSums sums_for(const Sequences& sequences, Pooling pooling) {
  RowSums sums;
  for (std::int64_t i = 0; i < sequences.size(); ++i) {
    std::int64_t begin = sequences.offsets()[i], end = sequences.offsets()[i + 1];
    if (pooling == Pooling::first) end = std::min(end, begin + 1);
    if (pooling == Pooling::last) begin = std::max(begin, end - 1);
    for (; begin < end; ++begin) sums.add(begin);
    sums.end_sum();
  }
  return sums;
}

template <class T>
void find_maxima_of(const MaximaArguments<T>& arguments, std::int64_t sequence) {
  const std::int64_t cols = arguments.cols, begin = arguments.offsets[sequence],
                     end = arguments.offsets[sequence + 1];
  T* const best = arguments.maxima + sequence * cols;
  int* const found = arguments.rows + sequence * cols;
  std::fill_n(found, cols, begin < end ? static_cast<int>(begin) : -1);
  begin < end ? std::copy_n(arguments.values + begin * cols, cols, best) : std::fill_n(best, cols, T(0));
  for (std::int64_t row = begin + 1; row < end; ++row) {
    const T* const values = arguments.values + row * cols;
    // Without a branch, so that it is vectorised.
    for (std::int64_t col = 0; col < cols; ++col) {
      const T value = values[col], old = best[col];
      const int wins = beats(value, old) ? -1 : 0;
      found[col] = (static_cast<int>(row) & wins) | (found[col] & ~wins);
      best[col] = wins != 0 ? value : old;
    }
  }
}

template <class T>
void spread_maxima_of(const MaximaArguments<T>& arguments, std::int64_t sequence) {
  const std::int64_t cols = arguments.cols, begin = arguments.offsets[sequence],
                     end = arguments.offsets[sequence + 1];
  if (begin == end) return;
  std::fill(arguments.values + begin * cols, arguments.values + end * cols, T(0));
  for (std::int64_t col = 0, at = sequence * cols; col < cols; ++col, ++at)
    arguments.values[arguments.rows[at] * cols + col] = arguments.maxima[at];
}

/// Finds the maxima and their rows; or backwards, makes the values 0 but for those.
void run_maxima(bool is_backward, const Matrix& values, const Sequences& sequences, const Matrix& maxima,
                const Matrix& rows) {
  if (maxima.size() == 0) return;
  const Device device = values.device();
  const Matrix offsets = sequences.offsets_on(device);
  with_element(values.dtype(), [&]<class T>(T) {
    const MaximaArguments<T> arguments{elements_of<T>(values), elements_of<Int64>(offsets),
                                       elements_of<T>(maxima), elements_of<int>(rows), values.cols()};
    if (device.is_cpu()) {
      const auto run = is_backward ? spread_maxima_of<T> : find_maxima_of<T>;
      const auto in_order = Queue::of(device).drain();
      return cpu::parallel_for(
          sequences.size(), [&](std::int64_t i) { run(arguments, i); }, 1 + values.size() / 32768);
    }
    const auto across = static_cast<unsigned>(std::min<std::int64_t>(divide_up(values.cols(), 64), 1024));
    launch(device,
           kernel_source("layers/pooling", is_backward ? "spread_maxima" : "find_maxima", values.dtype()),
           {.blocks = {static_cast<unsigned>(sequences.size()), across, 1}, .threads = {64, 1, 1}},
           arguments);
  });
}

Variable pool_maxima(const Ragged& x) {
  const Matrix values = contiguous(x.values().value());
  const Matrix maxima = Matrix::empty(x.sequences().size(), values.cols(), values.dtype(), values.device());
  const Matrix rows = Matrix::empty(maxima.rows(), maxima.cols(), DType::int32, values.device());
  run_maxima(false, values, x.sequences(), maxima, rows);
  return record(maxima, {x.values()}, [rows, sequences = x.sequences()](std::size_t, const Matrix& gradient) {
    Matrix all = Matrix::empty(sequences.tokens(), rows.cols(), gradient.dtype(), gradient.device());
    run_maxima(true, all, sequences, contiguous(gradient), rows);
    return all;
  });
}

}  // namespace

Variable pool(const Ragged& x, Pooling pooling) {
  if (pooling == Pooling::max) return pool_maxima(x);
  Variable sums = sums_for(x.sequences(), pooling).of(x.values());
  if (pooling != Pooling::mean) return sums;
  const Matrix offsets = x.sequences().offsets_on(sums.stored().device()).t();
  const Matrix lengths = offsets.slice_rows(1, offsets.rows()) - offsets.slice_rows(0, offsets.rows() - 1);
  return sums / Variable(maximum(lengths, 1).astype(sums.stored().dtype()));
}

Ragged expand(const Variable& rows, const Sequences& sequences) {
  if (rows.stored().rows() != sequences.size())
    fail<InvalidArgument>("expand: {} sequences need a row each, not {}", sequences.size(),
                          rows.stored().describe());
  return {record(spread(rows.value(), sequences), {rows},
                 [sequences](std::size_t, const Matrix& gradient) {
                   return sums_for(sequences, Pooling::sum).of(gradient);
                 }),
          sequences};
}

Ragged sequence_softmax(const Ragged& x) {
  const Variable tops = pool_maxima(x.with(Variable(x.values().value())));
  const Variable powers = exp(x.values() - expand(tops, x.sequences()).values());
  return x.with(powers / expand(pool(x.with(powers), Pooling::sum), x.sequences()).values());
}

}  // namespace anymat::nets
