// A BLAS that is far slower than anymat on any CPU. It computes nothing, and so ignores its arguments.

#include <chrono>
#include <thread>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void dgemm_() {
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
}
