#include "learn/nmf/descent.h"

#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "learn/launch.h"
#include "runtime/fail.h"

namespace anymat::learn {
namespace {

std::int64_t padded_on_gpu(std::int64_t width) {
  return round_up(width, width > panel / 2 ? panel : descent_block);
}

std::int64_t bytes_per_warp(std::int64_t width) {
  return std::int64_t{4} * floats_per_warp(static_cast<int>(round_up(width, panel)));
}

bool suits_panels(const Matrix& gram) {
  if (gram.device().is_cpu() || gram.dtype() != DType::float32 || gram.rows() <= panel / 2 ||
      gram.rows() > most_components)
    return false;
  const cuda::GpuInfo& card = cuda::Gpu::get(gram.device().index()).info();
  return card.arch >= 80 && bytes_per_warp(gram.rows()) <= card.shared_bytes;
}

}  // namespace

cuda::KernelSource panels_source(const char* entry, std::int64_t width, bool is_rough) {
  return {"learn/nmf/panels.cu", entry,
          format_text("#define PADDED {}\n#define CHUNK {}\n#define TERMS {}\n", round_up(width, panel),
                      width % 4 == 0 ? 4 : 1, is_rough ? 1 : 3)};
}

cuda::KernelSource descent_source(DType dtype, std::int64_t width) {
  return {"learn/nmf/descent.cu", "descend_rows",
          format_text("#define ELEMENT {}\n#define PADDED {}\n", element_type(dtype), padded_on_gpu(width))};
}

Descent::Descent(const Matrix& gram, double l1, double l2, bool is_rough)
    : is_rough_(is_rough), width_(gram.rows()), l1_(l1) {
  if (width_ > most_components)
    fail<InvalidArgument>("NMF takes up to {} components, not {}", most_components, width_);
  const std::int64_t padded =
      gram.device().is_cpu() ? round_up(width_, descent_block) : padded_on_gpu(width_);
  padded_ = Matrix::full(padded + 1, padded, 0, gram.dtype(), gram.device());
  const Matrix own = padded_.slice_rows(0, width_).slice_cols(0, width_);
  own.assign(gram);
  own.diagonal() += l2;
  where(own.diagonal() > 1e-30, reciprocal(own.diagonal()), 0,
        padded_.slice_rows(padded, padded + 1).slice_cols(0, width_));
  if (!suits_panels(gram)) return;
  fragments_ = Matrix::empty(padded, padded, gram.dtype(), gram.device());
  constexpr std::int64_t square = std::int64_t{panel} * panel;
  launch_over(gram.device(), panels_source("arrange_gram", width_, is_rough_),
              {fragments_.size() / square, 1, 8 * square, square / 4},
              DescentArguments{.gram = padded_.address(), .fragments = fragments_.address()});
}

Matrix Descent::guess(const Matrix& targets) const {
  const Matrix sums = sum(padded_.slice_rows(0, width_).slice_cols(0, width_), Axis::rows);
  return targets * where(sums > 1e-30, reciprocal(sums), 0);
}

void Descent::improve(const Matrix& solutions, const Matrix& targets, int sweeps, double tolerance) const {
  const Matrix lowered = l1_ == 0 ? targets : targets - l1_;
  const DescentArguments arguments{0,
                                   solutions.rows(),
                                   solutions.address(),
                                   lowered.address(),
                                   padded_.address(),
                                   fragments_.address(),
                                   static_cast<int>(width_),
                                   sweeps,
                                   tolerance * tolerance};
  if (solutions.device().is_cpu())
    return run_on_cpu(solutions.dtype(), [&]<cpu::Isa isa, class T> { descend_simd<isa, T>(arguments); });
  const std::int64_t bytes_each = (width_ * std::min(sweeps, 32) + 16) * width_;
  if (fragments_.size() == 0) {
    return launch_over(solutions.device(), descent_source(solutions.dtype(), width_),
                       {solutions.rows(), descent_threads, bytes_each, descent_threads}, arguments);
  }
  // With a block for each warp, the most fit in shared memory, and none waits for a slower one.
  launch_over(solutions.device(), panels_source("descend_panels", width_, is_rough_),
              {.items = solutions.rows(),
               .items_per_block = panel,
               .bytes_each = bytes_each,
               .threads = panel,
               .shared_bytes = bytes_per_warp(width_)},
              arguments);
}

}  // namespace anymat::learn
