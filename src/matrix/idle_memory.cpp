#include "anymat/idle_memory.h"

#include "anymat/matrix.h"
#include "runtime/cuda/gpu.h"
#include "runtime/pool.h"

namespace anymat {

void release_idle_memory(Device device) {
  if (device.is_cpu()) return;
  // Pending work holds results that nobody else does.
  flush(device);
  cuda::Gpu::get(device.index()).pool().give_back_idle();
}

}  // namespace anymat
