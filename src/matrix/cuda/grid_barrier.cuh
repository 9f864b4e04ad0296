#pragma once

namespace anymat {

/// A barrier across the blocks of a cooperative launch, in two halves so that work can fill the wait.
/// The counter starts at 0.
class GridBarrier {
 public:
  explicit GridBarrier(unsigned* counter) : counter_(counter) {}

  void arrive() {
    awaited_ += gridDim.x;
    __syncthreads();
    if (threadIdx.x != 0) return;
#if __CUDA_ARCH__ >= 700
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter_) : "memory");
#else
    __threadfence();
    atomicAdd(counter_, 1);
#endif
  }

  /// Afterwards, what any block wrote before arrive() can be read.
  void wait() const {
    if (threadIdx.x == 0) {
      unsigned arrived;
      do {
#if __CUDA_ARCH__ >= 700
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(arrived) : "l"(counter_) : "memory");
#else
        arrived = *static_cast<volatile unsigned*>(counter_);
        __threadfence();
#endif
      } while (arrived < awaited_);
    }
    __syncthreads();
  }

 private:
  unsigned* counter_;
  unsigned awaited_ = 0;
};

}  // namespace anymat
