#include "runtime/cuda/compiler.h"

#include <gmock/gmock.h>

#include <set>

#include "anymat/error.h"
#include "test_kernels.h"

namespace anymat::cuda {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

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
