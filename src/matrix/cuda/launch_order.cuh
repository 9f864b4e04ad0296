#pragma once

namespace anymat {

/// The first thing that a kernel launched with `starts_early` does, before it touches global memory:
/// waits for the kernel before it, and lets the one after it be set up meanwhile.
inline void wait_for_turn() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

}  // namespace anymat
