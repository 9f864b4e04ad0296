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

/// A row with more nonzeros has a block to itself.
constexpr std::int64_t long_row = 256;

/// How a kernel that is made of by_length.cuh is compiled and launched.
class ByLength {
 public:
  /// A sample is shared by a warp, but most features are too rare for that.
  static ByLength of_samples(std::int64_t outputs) { return {outputs, 32, 256}; }
  static ByLength of_features(std::int64_t outputs) { return {outputs, lanes_for(outputs), 512}; }

  cuda::KernelSource source(const char* file, const char* entry) const {
    cuda::KernelSource source = plan_.source(file, entry);
    source.prelude +=
        format_text("#define THREADS {}\n#define CHUNK {}\n", threads_, outputs_ % 4 == 0 ? 4 : 1);
    return source;
  }

  RowsByLength factors(const SparseMatrix& x, const sparse::Table& table) const {
    const sparse::Structure& structure = x.structure();
    const auto packs = static_cast<int>(divide_up(outputs_, plan_.pack));
    return {.offsets = address_of<sparse::Offset>(structure.offsets()),
            .columns = address_of<int>(structure.columns()),
            .order = address_of<int>(structure.by_length().rows),
            .values = address_of<float>(x.values()),
            .count = static_cast<int>(x.rows()),
            .long_count = static_cast<int>(structure.rows_longer_than(long_row)),
            .table = {table.stored().address(), packs, packs}};
  }

  sparse::Spread spread(const RowsByLength& rows, const sparse::Table& table) const {
    const std::int64_t per_block = threads_ / plan_.team;
    return {.items = rows.long_count + divide_up(rows.count - rows.long_count, per_block),
            .items_per_block = 1,
            .bytes_each = 2 * plan_.tile_width() * std::max(table.rows() / 16, per_block * 32),
            .threads = threads_,
            .tiles = divide_up(outputs_, plan_.tile_width())};
  }

 private:
  static int lanes_for(std::int64_t outputs) {
    return static_cast<int>(
        std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(divide_up(outputs, sparse::rounded_pack), 32)));
  }

  ByLength(std::int64_t outputs, int team, int threads)
      : plan_{DType::float32, sparse::rounded_pack, lanes_for(outputs), 1, team, 8, true},
        outputs_(outputs),
        threads_(threads) {}

  sparse::RowPlan plan_;
  std::int64_t outputs_;
  int threads_;
};

}  // namespace

cuda::KernelSource sparse_scores_source(std::int64_t outputs) {
  return ByLength::of_samples(outputs).source("learn/linear/sparse_scores.cu", "sparse_scores");
}

cuda::KernelSource sparse_step_source(train::Method method, std::int64_t outputs) {
  cuda::KernelSource source =
      ByLength::of_features(outputs).source("learn/linear/sparse_step.cu", "sparse_step");
  source.prelude += format_text("#define METHOD {}\n", static_cast<int>(method));
  return source;
}

Matrix sparse_scores(const SparseMatrix& x, const sparse::Table& weights) {
  Matrix scores = Matrix::empty(x.rows(), weights.cols(), x.dtype(), x.device());
  const ByLength kernel = ByLength::of_samples(scores.cols());
  const RowsByLength samples = kernel.factors(x, weights);
  launch_over(x.device(), sparse_scores_source(scores.cols()), kernel.spread(samples, weights),
              SparseScoresArguments{
                  .samples = samples, .scores = address_of<float>(scores), .outputs = scores.cols()});
  return scores;
}

SparseStep::SparseStep(SparseMatrix transposed, sparse::Table slopes, double share, Matrix factors,
                       sparse::Table scaled, SparseMatrix ones, Matrix totals)
    : transposed_(std::move(transposed)),
      ones_(std::move(ones)),
      slopes_(std::move(slopes)),
      scaled_(std::move(scaled)),
      share_(share),
      factors_(std::move(factors)),
      totals_(std::move(totals)) {}

void SparseStep::take(const train::Rule<float>& rule, const train::Slot<float>& slot) const {
  const ByLength kernel = ByLength::of_features(slot.cols);
  const RowsByLength features = kernel.factors(transposed_, slopes_);
  sparse::Spread spread = kernel.spread(features, slopes_);
  ++spread.items;
  launch_over(transposed_.device(), sparse_step_source(rule.method, slot.cols), spread,
              SparseStepArguments{.features = features,
                                  .ones = kernel.factors(ones_, slopes_),
                                  .samples = slopes_.rows(),
                                  .totals = address_of<float>(totals_),
                                  .scaled = scaled_.stored().address(),
                                  .factors = address_of<float>(factors_),
                                  .share = static_cast<float>(share_),
                                  .rule = rule,
                                  .slot = slot});
}

}  // namespace anymat::learn
