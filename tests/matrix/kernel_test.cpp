#include <bit>

#include "matrix/cuda/fused_plan.h"
#include "matrix/cuda/list_builder.h"
#include "matrix/cuda/long_launches.h"
#include "matrix/cuda/product_plan.h"
#include "matrix/cuda/softmax.h"
#include "matrix/queue.h"
#include "support/kernels.h"
#include "support/properties.h"

namespace anymat {
namespace {

/// x = tanh(x * 2 + column), and a reduction of that.
struct Example {
  Example(Reduction reduction, Over over, std::int64_t rows, std::int64_t cols, double scalar) {
    const View x{&memory[0], cols, 1, 0, DType::float32}, column{&memory[1 << 16], 1, 0, 0, DType::float32};
    const View two{nullptr, 0, 0, std::bit_cast<Int64>(scalar), DType::float32},
        out{&memory[1 << 17], 0, 1, 0, DType::float32};
    const DType type = reduction == Reduction::deviations ? DType::float64 : DType::float32;
    group.join({.action = {Kind::map, DType::float32, Op::multiply_add},
                .rows = rows,
                .cols = cols,
                .views = {x, x, two, column}});
    group.join(
        {.action = {Kind::map, DType::float32, Op::tanh}, .rows = rows, .cols = cols, .views = {x, x}});
    group.join(
        {.action = {Kind::reduce, type, {}, reduction, over}, .rows = rows, .cols = cols, .views = {out, x}});
    work = group.finish([](const void*) { return false; });
  }

  std::vector<float> memory = std::vector<float>(1 << 18);
  Group group;
  Fused work{};
};

TEST(FusedKernel, DependsOnNeitherSizesNorScalars) {
  const Example first(Reduction::sum, Over::each_row, 100, 200, 2),
      second(Reduction::sum, Over::each_row, 77, 131, -1);
  ASSERT_EQ(first.work.steps.size(), 2);
  ASSERT_NE(first.work.reduction, nullptr);
  EXPECT_FALSE(first.work.steps[0].stores);
  EXPECT_EQ(cuda::source_of(first.work).prelude, cuda::source_of(second.work).prelude);
}

TEST(FusedKernel, AnyReductionFitsTheReservedMemory) {
  check_property(3000, [] {
    const auto over = static_cast<Over>(pick(0, 2));
    const std::int64_t rows = pick(1, std::int64_t{1} << pick(0, 24)),
                       cols = pick(1, std::int64_t{1} << pick(0, 24));
    const Call call{
        .action = {Kind::reduce, DType::float32, {}, Reduction::sum, over}, .rows = rows, .cols = cols};
    Step unused{};
    const auto plan = cuda::plan_launch(Fused::of(call, unused)).arguments;
    const std::int64_t blocks = std::int64_t{plan.across} * plan.down;
    const std::int64_t parts = over == Over::each_row   ? plan.across
                               : over == Over::each_col ? plan.down
                                                        : blocks;
    const std::int64_t results = over == Over::each_row ? rows : over == Over::each_col ? cols : 1;
    if (parts > 1)
      RC_ASSERT(parts * results * 16 <= cuda::most_partial_bytes && blocks / parts <= cuda::most_counters);
  });
}

TEST(LongLaunches, EachPartOfAPutKeepsItsElementsAndTickets) {
  const cuda::GpuInfo card{.name = "", .multiprocessors = 1, .watchdog = true};
  constexpr std::int64_t count = 20'000'000, first_ticket = 5;
  const Matrix values = Matrix::empty(1, count, DType::boolean),
               indices = Matrix::empty(1, count, DType::int64);
  Call put{.action = {Kind::put, DType::boolean},
           .rows = 1,
           .cols = count,
           .views = {{}, view_of(values), view_of(indices), {nullptr, 0, 0, first_ticket, DType::int64}}};
  for (int turn = 0; turn < 2; ++turn, put.transpose()) {
    std::int64_t done = 0;
    for (const Call& part : cuda::split_call(card, put)) {
      EXPECT_LT(part.rows * part.cols, count / 2);
      EXPECT_EQ(part.a().address, values.slice_cols(done, count).address());
      EXPECT_EQ(part.b().address, indices.slice_cols(done, count).address());
      EXPECT_EQ(part.c().bits, first_ticket + done);
      done += part.rows * part.cols;
    }
    EXPECT_EQ(done, count);
  }
}

TEST_F(Kernels, MatrixKernelsCompileForOldAndNewCards) {
  int turn = 0;
  for (const int arch : archs()) {
    const auto type = static_cast<DType>(turn++ % 5);
    expect_compiles(cuda::list_source(type, turn % 3 != 0), arch);
    for (const char* entry : {"take", "take_packs", "claim", "put", "put_packs", "multiply", "draw"})
      expect_compiles(cuda::elements_source(entry, type), arch);
    expect_compiles(cuda::elements_source("draw_down", static_cast<DType>(turn % 2)), arch);
    expect_compiles(cuda::softmax_source(static_cast<DType>(turn % 2), turn % 4 < 2), arch);
    expect_compiles(cuda::product_source(turn % 2 == 0, turn % 4 < 2), arch);
    for (const Reduction reduction : {Reduction::sum, Reduction::deviations, Reduction::argmax}) {
      const Example example(reduction, static_cast<Over>((turn + static_cast<int>(reduction)) % 3), 100, 200,
                            2);
      expect_compiles(cuda::source_of(example.work), arch);
      expect_compiles(cuda::source_of({100, 200, example.work.views, example.work.steps}), arch);
    }
  }
}

}  // namespace
}  // namespace anymat
