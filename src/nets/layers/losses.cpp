#include <algorithm>
#include <numeric>

#include "anymat/ops.h"
#include "matrix/checks.h"
#include "nets/kernels.h"
#include "nets/layers/losses_shared.h"
#include "nets/tape.h"
#include "runtime/fail.h"
#include "runtime/sizes.h"

namespace anymat::nets {
namespace {

/// Kernels count rows and classes in 32 bits.
constexpr std::int64_t longest_side = (std::int64_t{1} << 31) - 1;

// Both fill the losses and, unless they are left out, their gradients.

void entropies_on_cpu(const Matrix& x, const Matrix& classes, const Matrix& losses, const Matrix& slopes) {
  std::vector<std::int32_t> all(x.cols());
  std::iota(all.begin(), all.end(), 0);
  const Matrix is_wanted = equal(classes.t(), row_of(all, x.device()));
  const Matrix shifted = x - max(x, Axis::cols), powers = exp(shifted), totals = sum(powers, Axis::cols);
  subtract(log(totals), sum(where(is_wanted, shifted, 0), Axis::cols), losses);
  if (!is_omitted(slopes)) subtract(powers / totals, is_wanted, slopes);
}

void entropies_on_gpu(const Matrix& x, const Matrix& classes, const Matrix& losses, const Matrix& slopes) {
  const Matrix scores = with_plain_rows(x);
  const std::int64_t warps = std::min<std::int64_t>(divide_up(x.cols(), 256), 32);
  with_element(x.dtype(), [&]<class T>(T) {
    launch(
        x.device(), kernel_source("layers/losses", "cross_entropy", x.dtype()),
        {.blocks = {static_cast<unsigned>(x.rows()), 1, 1},
         .threads = {static_cast<unsigned>(32 * warps), 1, 1}},
        CrossEntropyArguments<T>{elements_of<T>(scores), scores.row_stride(), x.cols(),
                                 elements_of<int>(classes), elements_of<T>(losses), elements_of<T>(slopes)});
  });
}

}  // namespace

Variable cross_entropy(const Variable& scores, std::span<const std::int64_t> classes) {
  const Matrix& x = scores.value();
  if (std::ssize(classes) != x.rows())
    fail<InvalidArgument>("cross_entropy: {} classes do not suit scores of {}", classes.size(), x.describe());
  if (std::max(x.rows(), x.cols()) > longest_side)
    fail<InvalidArgument>("cross_entropy: scores of {} are too many; a side's limit is 2^31 - 1",
                          x.describe());
  const Matrix wanted = row_of(checked_ids("cross_entropy", "class", classes, x.cols()), x.device());
  const Matrix losses = Matrix::empty(x.rows(), 1, x.dtype(), x.device());
  const Matrix slopes =
      is_recorded({scores}) ? Matrix::empty(x.rows(), x.cols(), x.dtype(), x.device()) : Matrix();
  if (x.rows() > 0) (x.device().is_cpu() ? entropies_on_cpu : entropies_on_gpu)(x, wanted, losses, slopes);
  return record(losses, {scores},
                [slopes](std::size_t, const Matrix& gradient) { return slopes *= gradient; });
}

Variable squared_error(const Variable& x, const Variable& target) {
  if (x.stored().rows() != target.stored().rows() || x.stored().cols() != target.stored().cols()) {
    fail<InvalidArgument>("squared_error: {} and its target, {}, must have one shape", x.stored().describe(),
                          target.stored().describe());
  }
  const Variable error = x - target;
  return mean(error * error, Axis::cols);
}

}  // namespace anymat::nets
