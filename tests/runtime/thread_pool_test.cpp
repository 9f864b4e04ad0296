#include "runtime/cpu/thread_pool.h"

#include <gmock/gmock.h>

#include <thread>

#include "support/devices.h"

namespace anymat::cpu {
namespace {

std::int64_t nested_count() {
  std::atomic<std::int64_t> count = 0;
  parallel_for(20, [&](std::int64_t) { parallel_for(50, [&](std::int64_t) { ++count; }); });
  return count;
}

TEST(ThreadPool, RunsEachTaskOnce) {
  const WithThreads threads(4);
  std::vector<int> runs(10'000);
  parallel_for(std::ssize(runs), [&](std::int64_t index) { ++runs[index]; });
  EXPECT_THAT(runs, testing::Each(1));
}

TEST(ThreadPool, PassesOnAFailureAndGoesOn) {
  const WithThreads threads(4);
  const auto failing = [](std::int64_t index) {
    if (index == 57) throw Cancelled();
  };
  EXPECT_THROW(parallel_for(100, failing), Cancelled);
  EXPECT_EQ(nested_count(), 1000);
}

TEST(ThreadPool, ServesSeveralCallers) {
  const WithThreads threads(3);
  const auto call = [] {
    for (int i = 0; i < 200; ++i) EXPECT_EQ(nested_count(), 1000);
  };
  std::thread other(call);
  call();
  other.join();
}

TEST(ThreadPool, ATeamPassesEachBarrierTogether) {
  const WithThreads threads(3);
  std::array<int, 3> rounds{};
  run_team(8, [&](Teammate& self) {
    for (int round = 1; round <= 300; ++round) {
      rounds.at(self.rank()) = round;
      self.barrier();
      EXPECT_THAT(std::vector(rounds.begin(), rounds.begin() + self.size()), testing::Each(round));
      self.barrier();
    }
  });
}

TEST(ThreadPool, WorksInAForkedChild) {
  const WithThreads threads(3);
  const Matrix pending = Matrix::full(2, 2, static_cast<double>(nested_count()), DType::float32);
  const auto child = [&] {
    std::atomic<int> members = 0;
    // On a new thread, whose teams have not been cut down.
    std::thread([&] { run_team(3, [&](Teammate&) { ++members; }); }).join();
    std::_Exit(members == 3 && sum(pending).item() == 4000 ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace anymat::cpu
