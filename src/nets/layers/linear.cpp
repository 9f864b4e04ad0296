#include <algorithm>
#include <cmath>

#include "anymat/linalg.h"
#include "anymat/nets_layers.h"
#include "anymat/ops.h"
#include "nets/kernels.h"
#include "nets/layers/linear_shared.h"
#include "nets/tape.h"
#include "runtime/fail.h"
#include "runtime/sizes.h"

namespace anymat::nets {
namespace {

/// Whether a GPU would spend more on the launches of the general products than on their arithmetic.
bool is_small(const Matrix& x, const Matrix& weight) {
  constexpr std::int64_t most_outputs = 32, longest_side = 4096, most_terms = 1 << 23;
  return !x.device().is_cpu() && x.size() * weight.rows() > 0 && weight.rows() <= most_outputs &&
         std::max(x.rows(), x.cols()) <= longest_side && x.size() * weight.rows() <= most_terms;
}

/// Backwards, `y` is the result's gradient, and those of the input, the weight and the bias are filled.
void run_small(const Matrix& x, const Matrix& weight, const Matrix& bias, const Matrix& y,
               std::span<const Gradient> gradients = {}) {
  with_element(x.dtype(), [&]<class T>(T) {
    const auto gradient = [&](std::size_t place) {
      return gradients.empty() ? nullptr : elements_of<T>(gradients[place].values);
    };
    const LinearArguments<T> arguments{elements_of<T>(x),
                                       elements_of<T>(weight),
                                       elements_of<T>(bias),
                                       elements_of<T>(y),
                                       gradient(0),
                                       gradient(1),
                                       gradient(2),
                                       static_cast<int>(x.rows()),
                                       static_cast<int>(x.cols()),
                                       static_cast<int>(y.cols())};
    const std::int64_t blocks = gradients.empty()
                                    ? divide_up(y.rows() * arguments.warps_per_row(), linear_threads / 32)
                                    : arguments.weight_blocks() + divide_up(x.size(), linear_threads);
    launch(
        x.device(),
        kernel_source("layers/linear", gradients.empty() ? "linear_forward" : "linear_backward", x.dtype()),
        {.blocks = {static_cast<unsigned>(blocks), 1, 1}, .threads = {linear_threads, 1, 1}}, arguments);
  });
}

Variable small_linear(const Variable& x, const Variable& weight, const Variable& bias) {
  const Matrix input = contiguous(x.value()), table = contiguous(weight.value());
  const auto empty = [dtype = input.dtype(), device = input.device()](std::int64_t rows, std::int64_t cols) {
    return Matrix::empty(rows, cols, dtype, device);
  };
  const Matrix result = empty(input.rows(), table.rows());
  run_small(input, table, contiguous(bias.value()), result);
  const auto backward = [empty, saved_input = Saved(input),
                         saved_table = Saved(table)](std::span<const Matrix> given) {
    const Matrix &rows = saved_input.get(), &weights = saved_table.get();
    std::vector<Gradient> gradients{{empty(rows.rows(), rows.cols())},
                                    {empty(weights.rows(), weights.cols())},
                                    {empty(1, weights.rows())}};
    run_small(rows, weights, {}, contiguous(given[0]), gradients);
    return gradients;
  };
  return record(std::vector{result}, {x, weight, bias}, backward).front();
}

}  // namespace

Linear::Linear(std::int64_t inputs, std::int64_t outputs, const Setup& setup, bool bias) {
  const double bound = 1 / std::sqrt(static_cast<double>(inputs));
  add_weights("weight", outputs, inputs, false, bound, setup);
  if (bias) add_weights("bias", 1, outputs, true, bound, setup);
}

Variable Linear::operator()(const Variable& x) const {
  return linear(x, at(0), weights().size() > 1 ? at(1) : Variable());
}

Variable linear(const Variable& x, const Variable& weight, const Variable& bias) {
  require_alike("linear", x, weight);
  const Matrix& table = weight.value();
  if (x.stored().cols() != table.cols())
    fail<InvalidArgument>("linear: needs {} columns, not {}", table.cols(), x.stored().describe());
  if (bias.is_given()) {
    require_alike("linear", x, bias);
    if (bias.stored().rows() != 1 || bias.stored().cols() != table.rows())
      fail<InvalidArgument>("linear: the bias must be 1 x {}, not {}", table.rows(),
                            bias.stored().describe());
  }
  if (is_small(x.stored(), table)) return small_linear(x, weight, bias);
  const Matrix result = matmul(x.value(), table.t());
  if (bias.is_given()) result += bias.value();
  return record(result, {x, weight, bias},
                [input = Saved(x.value()), saved = Saved(table)](std::size_t place, const Matrix& gradient) {
                  if (place == 0) return matmul(gradient, saved.get());
                  return place == 1 ? matmul(gradient.t(), input.get()) : sum(gradient, Axis::rows);
                });
}

}  // namespace anymat::nets
