#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <vector>

#include "runtime/cuda/compiler.h"

namespace anymat {

/// Compiles kernels with no GPU, wherever an NVRTC is found.
class Kernels : public testing::Test {
 protected:
  void SetUp() override {
    if (!compiler_) GTEST_SKIP() << "no NVRTC";
  }

  /// One of each generation whose instructions differ, as far as this NVRTC knows them.
  std::vector<int> archs() const {
    std::vector<int> known;
    std::ranges::set_intersection(std::vector{50, 75, 86, 90, 120}, compiler_->version().archs,
                                  std::back_inserter(known));
    return known;
  }

  void expect_compiles(const cuda::KernelSource& source, int arch) const {
    const cuda::Compiled compiled = compiler_->compile(source, {.arch = arch});
    EXPECT_NE(compiled.image.find(source.entry), std::string::npos) << source.file << " for sm_" << arch;
    // A warning about the source names its file; NVRTC 12 also warns that old cards are deprecated.
    EXPECT_THAT(compiled.log,
                testing::Not(testing::AnyOf(testing::HasSubstr(".cu"), testing::HasSubstr(".h("))));
  }

 private:
  std::optional<cuda::Compiler> compiler_ = cuda::Compiler::find_any();
};

}  // namespace anymat
