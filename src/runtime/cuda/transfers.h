#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "runtime/cuda/context.h"

namespace anymat::cuda {

/// Copies between ordinary host memory and a GPU. The driver's own way is several times slower than the
/// bus, so data goes through a ring of pinned slots: threads fill one while the GPU empties another.
/// Any thread may call, within a Scope.
class Transfers {
 public:
  explicit Transfers(const Context& context) : context_(&context) {}

  void upload(std::byte* to, const std::byte* from, std::int64_t bytes);
  void download(std::byte* to, const std::byte* from, std::int64_t bytes);

 private:
  static constexpr std::int64_t slot_bytes = 4 << 20;

  struct Slot {
    std::byte* data = nullptr;
    /// Passed once the GPU's last copy from or to the slot is done.
    Handle event = nullptr;
  };

  /// Pins the ring at first use. False if the system refused, as WSL may.
  bool has_ring();

  const Context* context_;
  std::mutex mutex_;
  std::array<Slot, 4> slots_;
  bool tried_pinning_ = false, pinned_ = false;
  /// Goes round across calls, so that an upload seldom waits for the one before.
  std::size_t next_upload_slot_ = 0;
};

}  // namespace anymat::cuda
