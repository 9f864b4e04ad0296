#include "nets/kernels.h"
#include "nets/layers/crf.h"
#include "support/kernels.h"

namespace anymat::nets {
namespace {

TEST_F(Kernels, OfTheLayersCompile) {
  for (const int arch : archs()) {
    const DType dtype = arch < 90 ? DType::float32 : DType::float64;
    expect_compiles(chain_source(false, dtype, arch == 75 || arch == 120 ? 130 : 5), arch);
    expect_compiles(kernel_source("layers/linear", "linear_forward", dtype), arch);
    expect_compiles(kernel_source("layers/losses", "cross_entropy", dtype), arch);
    expect_compiles(kernel_source("layers/pooling", "find_maxima", dtype), arch);
    expect_compiles(kernel_source("row_sums", "sum_rows", dtype), arch);
  }
}

}  // namespace
}  // namespace anymat::nets
