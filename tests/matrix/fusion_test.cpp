#include <gmock/gmock.h>

#include <functional>

#include "matrix/cuda/list_builder.h"
#include "matrix/queue.h"
#include "support/devices.h"
#include "support/properties.h"
#include "support/settings.h"

namespace anymat {
namespace {

ANYMAT_SUITE_ON_EACH_DEVICE(Fusion);

using Statement = std::function<void(const std::vector<Matrix>&)>;

/// A rows x cols view of one of the program's matrices; mostly the plain one, so that calls can fuse.
auto pick_place(std::int64_t rows, std::int64_t cols) {
  const std::int64_t which = pick(0, 3), kind = pick(0, 15);
  return [=](const std::vector<Matrix>& all) {
    const Matrix whole = kind == 0 ? all[which].t() : all[which];
    const std::int64_t row = kind == 1 ? 1 : 0, col = kind == 2 ? 1 : 0;
    return whole.slice_rows(row, row + rows).slice_cols(col, col + cols);
  };
}

Statement pick_statement(std::int64_t rows, std::int64_t cols) {
  const auto out = pick_place(rows, cols), a = pick_place(rows, cols);
  const auto b = pick_place(pick(0, 4) == 0 ? 1 : rows, pick(0, 4) == 0 ? 1 : cols);
  const auto column = pick_place(rows, 1), row = pick_place(1, cols),
             square = pick_place(std::min(rows, cols), std::min(rows, cols));
  switch (pick(0, 8)) {
    case 0:
      return [=](const auto& m) { sum(a(m) * b(m), Axis::cols, column(m), 0.1, 0.5); };
    case 1:
      return [=](const auto& m) { mean(out(m) += 0.25, Axis::rows, row(m)); };
    case 2:
      return [=](const auto& m) {
        rows < cols ? matmul(square(m), a(m), out(m), 0.05) : matmul(a(m), square(m), out(m), 0.05);
      };
    case 3:
      return [=](const auto& m) { out(m).assign(where(a(m) > b(m), a(m), -0.5)); };
    case 4:
      return [=](const auto& m) { tanh(a(m) - b(m), out(m)); };
    default:
      return [=](const auto& m) { multiply_add(a(m), 0.5, b(m), out(m)); };
  }
}

TEST_P(Fusion, ChangesNoBitOfRandomProgramsOverAliasedViews) {
  const WithSetting compiled("ANYMAT_FUSION", "always");
  check_property(GetParam().is_cpu() ? 150 : 40, [&] {
    const bool large = pick(0, 3) == 0;
    std::int64_t rows = large             ? pick(100, 400)
                        : pick(0, 4) == 0 ? pick(700, 1000)
                                          : pick(2, 300),
                 cols = large ? pick(90, 130) : pick(2, 12);
    if (pick(0, 2) == 0) std::swap(rows, cols);
    std::vector<Statement> program(pick(1, large ? 6 : 60));
    for (Statement& statement : program) statement = pick_statement(rows, cols);
    const DType last = pick_dtype();
    const auto run = [&](bool fused) {
      set_fusion(fused);
      Random random;
      std::vector<Matrix> all;
      const std::int64_t side = std::max(rows, cols) + 2;
      for (const DType dtype : {DType::float32, DType::float32, DType::float32, last}) {
        all.push_back(random.normal(Matrix::empty(side, side, dtype, GetParam())));
      }
      for (const Statement& statement : program) statement(all);
      std::vector<std::vector<double>> results(all.size());
      std::ranges::transform(all, results.begin(), [](const Matrix& x) { return x.to_vector<double>(); });
      return results;
    };
    const auto wanted = run(false);
    const bool same = run(true) == wanted;
    RC_ASSERT(same);
  });
}

TEST_P(Fusion, AResultThatNobodyHoldsNeverReachesMemory) {
  const WithSetting compiled("ANYMAT_FUSION", "always");
  const Matrix x = Matrix::full(300, 300, 1, DType::float32, GetParam());
  Matrix scratch = Matrix::full(300, 300, 7, DType::float32, GetParam());
  const void* address = scratch.address();
  synchronize(GetParam());
  const Matrix total = sum(add(x, 1, scratch));
  scratch = {};
  EXPECT_EQ(total.item(), 180'000);
  const Matrix reused = Matrix::empty(300, 300, DType::float32, GetParam());
  ASSERT_EQ(reused.address(), address);
  EXPECT_EQ(min(reused).item(), 7);
}

TEST(SharedMemory, IsWrittenBeforeTheCallReturnsAndMayAlias) {
  std::vector<float> values(20'000, 1);
  const auto wrap = [&](std::int64_t first, bool read_only) {
    return Matrix::wrap({.address = values.data() + first,
                         .rows = 1,
                         .cols = 19'999,
                         .row_stride = 0,
                         .col_stride = 1,
                         .dtype = DType::float32,
                         .read_only = read_only});
  };
  wrap(1, false) += wrap(0, true);
  EXPECT_EQ(values.back(), 2);
  EXPECT_THROW(wrap(0, true) += 1, InvalidArgument);

  const Matrix own = Matrix::full(200, 200, 3, DType::float32);
  const auto* exported = static_cast<const float*>(own.share());
  own *= 2;
  EXPECT_EQ(exported[39'999], 6);
}

TEST(CallList, IsSharedOutOnlyWhileRowsAreIndependent) {
  const Matrix x = Matrix::empty(256, 11, DType::float32), sums = Matrix::empty(256, 1, DType::float32);
  cuda::ListBuilder list;
  const auto copy = [&](const Matrix& out, const Matrix& in) {
    list.add({.action = {.kind = Kind::map, .type = DType::float32},
              .rows = out.rows(),
              .cols = out.cols(),
              .views = {view_of(out), view_of(in)}},
             {&out, &in});
    return list.shape().blocks[0];
  };
  EXPECT_GT(copy(x, sums), 1);
  EXPECT_GT(copy(sums, x.slice_cols(0, 1)), 1);
  EXPECT_EQ(copy(x, sums.slice_rows(3, 4)), 1);
}

}  // namespace
}  // namespace anymat
