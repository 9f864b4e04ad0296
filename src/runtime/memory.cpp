#include "runtime/memory.h"

#include <new>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/gpu.h"
#include "runtime/fail.h"
#include "runtime/os.h"
#include "runtime/pool.h"

namespace anymat {
namespace {

class HostMemory final : public MemorySource {
 public:
  std::byte* allocate(std::int64_t bytes) override {
    // A system that promises memory it does not have would kill the process later.
    if (bytes >= paged_bytes && bytes > os::physical_memory()) return nullptr;
    const auto size = static_cast<std::size_t>(bytes);
    return static_cast<std::byte*>(bytes >= paged_bytes ? os::allocate_pages(size)
                                                        : operator new(size, alignment, std::nothrow));
  }

  void deallocate(std::byte* block, std::int64_t bytes) noexcept override {
    if (bytes >= paged_bytes) {
      os::free_pages(block, static_cast<std::size_t>(bytes));
    } else {
      operator delete(block, alignment);
    }
  }

  std::int64_t free_bytes() override { return os::available_memory(); }

 private:
  /// Blocks this large bypass the heap, which would keep them resident once freed.
  static constexpr std::int64_t paged_bytes = 256 << 10;
  static constexpr std::align_val_t alignment{64};
};

/// Never destroyed: a static matrix may be dropped after it would have been.
Pool& host_pool() {
  // Idle blocks count towards a job's peak memory, so few are kept.
  static Pool& pool = *new Pool(
      *new HostMemory, "cpu",
      {.total = std::int64_t{1} << 62, .idle = 32 << 20, .cure = "close other programs or use less data"});
  return pool;
}

// Registered when the library loads, so that this lock is the last taken before a fork: the handlers
// registered later finish pending work, which releases buffers.
[[maybe_unused]] const bool fork_handlers_registered = []() noexcept {
  const auto unlock = [] { host_pool().mutex().unlock(); };
  os::on_fork([] { host_pool().mutex().lock(); }, unlock, unlock);
  return true;
}();

}  // namespace

Buffer::Buffer(Device device, std::int64_t bytes)
    : device_(device),
      bytes_(bytes),
      pool_(device.is_cpu() ? &host_pool() : &cuda::Gpu::get(device.index()).pool()) {
  if (bytes < 0) fail<InvalidArgument>("cannot allocate {} bytes on {}", bytes, device.name());
  data_ = pool_->acquire(bytes);
}

Buffer::~Buffer() {
  // In a forked child, the GPU's memory is still the parent's.
  if (pool_ != nullptr && (device_.is_cpu() || !cuda::forked())) pool_->release(data_, bytes_);
}

}  // namespace anymat
