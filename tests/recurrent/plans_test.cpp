#include <set>

#include "nets/recurrent/cpu_plan.h"
#include "nets/recurrent/hopper/plan.h"
#include "nets/recurrent/persistent.h"
#include "nets/recurrent/products.h"
#include "support/kernels.h"

namespace anymat::recurrent {
namespace {

constexpr std::array cells{Cell::lstm, Cell::gru_reset_after, Cell::gru_reset_before, Cell::rnn_tanh,
                           Cell::rnn_relu};

cuda::GpuInfo card(int arch, int multiprocessors, std::int64_t shared_kib) {
  return {.name = "",
          .arch = arch,
          .multiprocessors = multiprocessors,
          .shared_bytes = shared_kib << 10,
          .cooperative_launch = true,
          .is_hopper = arch == 90};
}

cuda::GpuInfo h100() { return card(90, 132, 227); }

/// On a card whose clusters come from seven sets of 18 multiprocessors.
std::int64_t room_for(int cluster) { return std::int64_t{18} / cluster * cluster * 7; }

std::optional<HopperPlan> on_h100(const Options& options, std::int64_t sequences, bool backward) {
  return plan_for_hopper(h100(), room_for, options, sequences, backward);
}

TEST_F(Kernels, RecurrentSweepsCompileForOldAndNewCards) {
  // Each arch takes the next cell, and the next direction.
  std::size_t turn = 0;
  for (const int arch : archs()) {
    const Cell cell = cells.at(turn % cells.size());
    const bool backward = turn++ % 2 == 0;
    expect_compiles(narrow_source(), arch);
    expect_compiles(step_source(cell, backward ? DType::float32 : DType::float64, !backward), arch);
    expect_compiles(
        plan_persistent(h100(), {.cell = cell, .hidden_size = 100}, 8, backward).value().source("sweep"),
        arch);
  }
}

TEST_F(Kernels, HoppersSweepsCompile) {
  for (const bool backward : {false, true}) {
    if (backward && !knows_hopper()) break;
    expect_compiles(on_h100({.cell = Cell::rnn_relu, .hidden_size = 33}, 8, backward).value().source(false),
                    90);
    expect_compiles(on_h100({.hidden_size = 650, .peepholes = true}, 64, backward).value().source(true), 90);
  }
}

TEST(HopperPlan, SeatsEverySequenceAndFitsTheCard) {
  for (const std::int64_t units : {1, 100, 512, 513, 1280}) {
    for (const bool backward : {false, true}) {
      std::set<std::string> kernels;
      for (std::int64_t sequences = 1; sequences < 2000; sequences += 1 + sequences / 4) {
        const HopperPlan plan = on_h100({.hidden_size = units}, sequences, backward).value();
        const HopperTiling& tiling = plan.tiling;
        EXPECT_GE(plan.groups * plan.slices * tiling.width, sequences);
        EXPECT_LE(plan.slices, tiling.most_slices());
        EXPECT_LE(plan.shape().shared_bytes, h100().shared_bytes);
        EXPECT_TRUE(!tiling.is_relayed() || tiling.blocks() * plan.groups <= room_for(tiling.cluster()));
        kernels.insert(plan.source(true).prelude);
      }
      EXPECT_LE(kernels.size(), 4U);
    }
  }
}

TEST(HopperPlan, LeavesTheRestToTheOtherPaths) {
  EXPECT_FALSE(on_h100({.hidden_size = 1536}, 64, false));
  EXPECT_FALSE(on_h100({.cell = Cell::gru_reset_before, .hidden_size = 64}, 64, false));
  EXPECT_FALSE(plan_for_hopper(card(120, 170, 99), room_for, {.hidden_size = 64}, 64, false));
}

TEST(PersistentPlan, FitsTheCardAndHasFewKernelsForAllBatchSizes) {
  for (const cuda::GpuInfo& gpu : {h100(), card(86, 28, 99)}) {
    for (const Cell cell : cells) {
      for (const std::int64_t units : {1, 100, 300, 650}) {
        std::set<std::string> kernels;
        for (std::int64_t sequences = 1; sequences < 5000; sequences += 1 + sequences / 4) {
          const Options options{.cell = cell, .hidden_size = units, .direction = Direction::both};
          const PersistentPlan plan = plan_persistent(gpu, options, sequences, true).value();
          const cuda::LaunchShape shape = plan.shape();
          EXPECT_LE(shape.blocks[0] * shape.blocks[1] * shape.blocks[2],
                    static_cast<unsigned>(gpu.multiprocessors));
          EXPECT_GE(shape.blocks[0] * plan.tiling.units, units);
          EXPECT_LE(shape.shared_bytes, gpu.shared_bytes);
          kernels.insert(plan.source("sweep").prelude);
        }
        EXPECT_LE(kernels.size(), 4U);
      }
    }
  }
}

TEST(PersistentPlan, LeavesOldCardsAndLargeLayersToThePerStepPath) {
  EXPECT_TRUE(plan_persistent(h100(), {.hidden_size = 1280}, 256, false));
  EXPECT_TRUE(plan_persistent(h100(), {.hidden_size = 1280}, 256, true));
  EXPECT_FALSE(plan_persistent(h100(), {.hidden_size = 4096}, 64, false));
  EXPECT_FALSE(plan_persistent(card(75, 40, 64), {.hidden_size = 64}, 64, false));
}

TEST(PersistentPlan, CutsLongSweepsOnlyUnderAWatchdog) {
  cuda::GpuInfo gpu = card(86, 28, 99);
  EXPECT_GT(plan_persistent(gpu, {.hidden_size = 512}, 64, false)->stages_per_launch, 1'000'000);
  gpu.watchdog = true;
  EXPECT_LT(plan_persistent(gpu, {.hidden_size = 512}, 64, false)->stages_per_launch, 10'000);
}

TEST(CpuPlan, SharesOutSequencesIfThereAreManyAndUnitsIfThereAreFew) {
  const auto plan = [](std::int64_t units, std::int64_t sequences) {
    const CpuPlan made =
        plan_cpu_sweeps({.hidden_size = units}, Layout::batch_major(sequences, 50).schedule(), 4);
    return std::array{made.threads, made.groups, made.parts};
  };
  EXPECT_EQ(plan(32, 256), (std::array{4, 4, 1}));
  EXPECT_EQ(plan(650, 1), (std::array{4, 1, 4}));
  EXPECT_EQ(plan(16, 1), (std::array{1, 1, 1}));
}

}  // namespace
}  // namespace anymat::recurrent
