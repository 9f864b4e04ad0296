#include "anymat/nets_layers.h"
#include "nets/row_sums.h"
#include "runtime/fail.h"

namespace anymat::nets {

Ragged context_window(const Ragged& x, std::int64_t size, std::int64_t before) {
  constexpr std::int64_t most = 1 << 16;
  if (size < 1 || size > most || before < -most || before > most) {
    fail<InvalidArgument>(
        "context_window: a window cannot have {} tokens and start {} before; the limit is {}", size, before,
        most);
  }
  if (x.sequences().tokens() * size >= (std::int64_t{1} << 31)) {
    fail<InvalidArgument>("context_window: {} windows of {} tokens are too many; use a smaller batch",
                          x.sequences().tokens(), size);
  }
  const auto& offsets = x.sequences().offsets();
  RowSums neighbours;
  for (std::int64_t i = 0; i < x.sequences().size(); ++i) {
    for (std::int64_t token = offsets[i]; token < offsets[i + 1]; ++token) {
      for (std::int64_t other = token - before; other < token - before + size; ++other) {
        if (other >= offsets[i] && other < offsets[i + 1]) neighbours.add(other);
        neighbours.end_sum();
      }
    }
  }
  const Variable tall = neighbours.of(x.values());
  const std::int64_t rows = tall.stored().rows(), cols = tall.stored().cols();
  return x.with(record(tall.value().reshape(rows / size, size * cols), {tall},
                       [=](std::size_t, const Matrix& gradient) { return gradient.reshape(rows, cols); }));
}

Convolution::Convolution(std::int64_t inputs, std::int64_t outputs, std::int64_t window, const Setup& setup,
                         bool bias)
    : window_(window) {
  if (window < 1) fail<InvalidArgument>("convolution: a window cannot have {} tokens", window);
  const Linear first(inputs * window, outputs, setup, bias);
  for (const Weights& own : first.weights()) add_weights(own);
}

Ragged Convolution::operator()(const Ragged& x) const {
  const std::int64_t inputs = at(0).stored().cols() / window_;
  if (x.values().stored().cols() != inputs)
    fail<InvalidArgument>("convolution: needs {} columns, not {}", inputs, x.values().stored().describe());
  const Ragged windows = context_window(x, window_, (window_ - 1) / 2);
  return x.with(linear(windows.values(), at(0), weights().size() > 1 ? at(1) : Variable()));
}

}  // namespace anymat::nets
