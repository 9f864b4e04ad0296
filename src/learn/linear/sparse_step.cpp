#include "learn/linear/sparse_step.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "learn/launch.h"
#include "learn/linear/sparse_step_shared.h"
#include "matrix/sparse/bfloat16_shared.h"
#include "matrix/sparse/cuda_products.h"
#include "runtime/text.h"

namespace anymat::learn {
namespace {

sparse::RowPlan plan_for(std::int64_t outputs) {
  const auto lanes = static_cast<int>(
      std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(divide_up(outputs, sparse::rounded_pack), 32)));
  return {DType::float32, sparse::rounded_pack, lanes, 1, lanes, 8, true};
}

}  // namespace

cuda::KernelSource sparse_step_source(train::Method method, std::int64_t outputs) {
  cuda::KernelSource source = plan_for(outputs).source("learn/linear/sparse_step.cu", "sparse_step");
  source.prelude += format_text("#define METHOD {}\n#define CHUNK {}\n", static_cast<int>(method),
                                outputs % 4 == 0 ? 4 : 1);
  return source;
}

SparseStep::SparseStep(SparseMatrix transposed, sparse::Table slopes, double share, Matrix factors,
                       sparse::Table scaled)
    : transposed_(std::move(transposed)),
      slopes_(std::move(slopes)),
      scaled_(std::move(scaled)),
      share_(share),
      factors_(std::move(factors)) {}

void SparseStep::take(const train::Rule<float>& rule, const train::Slot<float>& slot) const {
  const sparse::Structure& structure = transposed_.structure();
  const std::int64_t common = structure.rows_longer_than(common_feature);
  const sparse::RowPlan plan = plan_for(slot.cols);
  const std::int64_t per_block = sparse_step_threads / plan.lanes;
  const auto packs = static_cast<int>(divide_up(slot.cols, plan.pack));
  launch_over(transposed_.device(), sparse_step_source(rule.method, slot.cols),
              {.items = common + divide_up(slot.count - common, per_block),
               .items_per_block = 1,
               .bytes_each = 2 * plan.tile_width() * std::max(slopes_.rows() / 16, per_block * 32),
               .threads = sparse_step_threads,
               .tiles = divide_up(packs, plan.lanes)},
              SparseStepArguments{.offsets = address_of<sparse::Offset>(structure.offsets()),
                                  .samples = address_of<int>(structure.columns()),
                                  .order = address_of<int>(structure.by_length().rows),
                                  .values = address_of<float>(transposed_.values()),
                                  .common = static_cast<int>(common),
                                  .slopes = {slopes_.stored().address(), packs, packs},
                                  .scaled = scaled_.stored().address(),
                                  .factors = address_of<float>(factors_),
                                  .share = static_cast<float>(share_),
                                  .rule = rule,
                                  .slot = slot});
}

}  // namespace anymat::learn
