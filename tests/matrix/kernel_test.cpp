#include "matrix/op_info.h"
#include "support/kernels.h"

namespace anymat {
namespace {

TEST_F(Kernels, MatrixKernelsCompileForOldAndNewCards) {
  for (const int arch : archs()) {
    expect_compiles({"matrix/cuda/reduce.cu", "reduce", "#define REDUCTION 1\n"}, arch);
    for (const std::string real : {"#define REAL float\n", "#define REAL double\n"}) {
      expect_compiles({"matrix/cuda/elements.cu", "draw", real}, arch);
      if (arch != archs().front()) continue;
      for (const OpInfo& op : op_infos) {
        expect_compiles(
            {"matrix/cuda/elements.cu", "map", real + "#define FUNCTOR " + std::string(op.name) + "_op\n"},
            arch);
      }
    }
  }
}

}  // namespace
}  // namespace anymat
