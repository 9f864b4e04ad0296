#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "runtime/cuda/compiler.h"
#include "runtime/settings.h"

namespace anymat {

/// Compiles kernels with no GPU, wherever an NVRTC is found. Each *.cu needs a test of this suite that
/// calls expect_compiles() for all of archs(), or those that it is for:
/// tests/runtime/test_every_cuda.py checks that, and runs the suite under each NVRTC. It sets
/// ANYMAT_TEST_KERNELS to "all" for more archs, or to "list" to compile nothing.
class Kernels : public testing::Test {
 protected:
  void SetUp() override {
    if (!compiler_ && mode_ != "list") GTEST_SKIP() << "no NVRTC";
  }

  /// One of each generation whose instructions differ, as far as this NVRTC knows them.
  std::vector<int> archs() const {
    std::vector wanted = mode_ ? std::vector{50, 61, 75, 86, 90, 100, 120} : std::vector{50, 75, 86, 90, 120};
    std::erase_if(wanted, [&](int arch) {
      return mode_ != "list" && !std::ranges::binary_search(compiler_->version().archs, arch);
    });
    return wanted;
  }

  bool knows_hopper() const { return mode_ == "list" || compiler_->version().knows_hopper(); }

  void expect_compiles(const cuda::KernelSource& source, int arch) const {
    if (mode_) std::printf("kernel %s sm_%d\n", source.file.c_str(), arch);
    if (mode_ == "list") return;
    const cuda::Compiled compiled = compiler_->compile(source, {.arch = arch});
    EXPECT_NE(compiled.image.find(source.entry), std::string::npos) << source.file << " for sm_" << arch;
    // A warning about the source names its file; NVRTC 12 also warns that old cards are deprecated.
    EXPECT_THAT(compiled.log,
                testing::Not(testing::AnyOf(testing::HasSubstr(".cu"), testing::HasSubstr(".h("))));
  }

 private:
  std::optional<std::string> mode_ = setting("ANYMAT_TEST_KERNELS");
  std::optional<cuda::Compiler> compiler_ = cuda::Compiler::find_any();
};

}  // namespace anymat
