#include "runtime/cuda/compiler.h"

#include <gmock/gmock.h>

#include <chrono>
#include <csignal>
#include <set>
#include <thread>

#include "anymat/error.h"
#include "runtime/os_signals.h"
#include "test_kernels.h"

namespace anymat::cuda {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

#ifndef _WIN32
TEST(Signals, ThoseThatALibraryTakesAreGivenBackWhileItWorks) {
  void (*const intruder)(int) = [](int) {};
  for (const int signal : {SIGINT, SIGTERM}) {
    const auto before = std::signal(signal, SIG_IGN);
    struct sigaction now{};
    os::keeping_signals_from(reinterpret_cast<const void*>(intruder), [&] {
      std::signal(signal, intruder);
      for (int turn = 0; turn < 10000 && now.sa_handler != SIG_IGN; ++turn) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        sigaction(signal, nullptr, &now);
      }
    });
    std::signal(signal, before);
    EXPECT_EQ(now.sa_handler, SIG_IGN);
  }
}
#endif

class RealCompiler : public testing::Test {
 protected:
  void SetUp() override {
    if (!compiler) GTEST_SKIP() << "no NVRTC";
  }

  std::optional<Compiler> compiler = Compiler::find_any();
  KernelSource source = test_kernel("a.values[i] = a.values[i] * a.values[0] + a.values[1];");
};

TEST_F(RealCompiler, MakesCubinsForItsOldestAndNewestArch) {
  const auto& archs = compiler->version().archs;
  for (const int arch : {archs.front(), archs.back()}) {
    EXPECT_THAT(compiler->compile(source, {arch}).image, testing::StartsWith("\177ELF"));
  }
}

TEST_F(RealCompiler, DoesNotContractAProductAndASum) {
  const auto [ptx, log] = compiler->compile(source, {.arch = 80, .is_ptx = true});
  EXPECT_THAT(ptx, AllOf(HasSubstr(".target sm_80"), HasSubstr("mul.rn.f32"), Not(HasSubstr("fma."))));
  EXPECT_EQ(log, "");
}

TEST_F(RealCompiler, ReportsAMistakeWithTheCompilersLog) {
  EXPECT_THAT([&] { compiler->compile(test_kernel("misspelt();"), {80}); },
              testing::ThrowsMessage<Error>(AllOf(HasSubstr("sm_80"), HasSubstr("misspelt"))));
}

TEST_F(RealCompiler, KeysDifferBySourceAndTarget) {
  const std::set keys{compiler->cache_key(source, {80}), compiler->cache_key(source, {90}),
                      compiler->cache_key(source, {80, true}), compiler->cache_key(test_kernel(""), {80}),
                      compiler->cache_key({"another.cu", source.entry, source.prelude}, {80})};
  EXPECT_EQ(keys.size(), 5U);
}

}  // namespace
}  // namespace anymat::cuda
