#include "ica/infomax/blocks_cuda.h"
#include "support/kernels.h"

namespace anymat::ica {
namespace {

TEST_F(Kernels, InfomaxCompilesForOldAndNewCards) {
  for (const int arch : archs()) {
    const cuda::GpuInfo card{
        .name = "", .arch = arch, .shared_bytes = (arch < 80 ? 48 : 99) << 10, .cooperative_launch = true};
    expect_compiles(plan_blocks(card, 19, 100).value().source("train_blocks"), arch);
    if (arch >= 75) expect_compiles(plan_blocks(card, 306, 256).value().source("train_blocks"), arch);
  }
}

}  // namespace
}  // namespace anymat::ica
