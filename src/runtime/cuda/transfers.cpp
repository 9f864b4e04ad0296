#include "runtime/cuda/transfers.h"

#include <algorithm>
#include <cstring>

#include "runtime/cpu/thread_pool.h"
#include "runtime/sizes.h"

namespace anymat::cuda {
namespace {

/// One thread's share of a copy, and the size up to which a download gains nothing from the ring.
constexpr std::int64_t piece_bytes = 256 << 10;

void copy_on_threads(std::byte* to, const std::byte* from, std::int64_t bytes) {
  cpu::parallel_for(divide_up(bytes, piece_bytes), [&](std::int64_t piece) {
    const std::int64_t offset = piece * piece_bytes;
    std::memcpy(to + offset, from + offset, std::min(piece_bytes, bytes - offset));
  });
}

}  // namespace

void Transfers::upload(std::byte* to, const std::byte* from, std::int64_t bytes) {
  const auto check = [&](Status status) { context_->check(status, "copying to"); };
  const Driver& api = driver();
  Handle stream = Context::stream();
  const std::scoped_lock lock(mutex_);
  if (!has_ring()) {
    check(api.cuMemcpyHtoDAsync(to, from, bytes, stream));
    check(api.cuStreamSynchronize(stream));
    return;
  }
  for (std::int64_t offset = 0; offset < bytes; offset += slot_bytes) {
    const std::int64_t size = std::min(slot_bytes, bytes - offset);
    const Slot& slot = slots_[next_upload_slot_++ % slots_.size()];
    check(api.cuEventSynchronize(slot.event));
    copy_on_threads(slot.data, from + offset, size);
    check(api.cuMemcpyHtoDAsync(to + offset, slot.data, size, stream));
    check(api.cuEventRecord(slot.event, stream));
  }
}

void Transfers::download(std::byte* to, const std::byte* from, std::int64_t bytes) {
  const auto check = [&](Status status) { context_->check(status, "copying from"); };
  const Driver& api = driver();
  Handle stream = Context::stream();
  const std::scoped_lock lock(mutex_);
  if (bytes <= piece_bytes || !has_ring()) {
    check(api.cuMemcpyDtoHAsync(to, from, bytes, stream));
    check(api.cuStreamSynchronize(stream));
    return;
  }
  // The stream orders these copies after any upload that still reads a slot.
  const auto slot_at = [&](std::int64_t offset) { return slots_[offset / slot_bytes % slots_.size()]; };
  const auto size_at = [&](std::int64_t offset) { return std::min(slot_bytes, bytes - offset); };
  std::int64_t requested = 0;
  for (std::int64_t offset = 0; offset < bytes; offset += slot_bytes) {
    const std::int64_t horizon = std::min<std::int64_t>(bytes, offset + std::ssize(slots_) * slot_bytes);
    for (; requested < horizon; requested += slot_bytes) {
      check(api.cuMemcpyDtoHAsync(slot_at(requested).data, from + requested, size_at(requested), stream));
      check(api.cuEventRecord(slot_at(requested).event, stream));
    }
    check(api.cuEventSynchronize(slot_at(offset).event));
    copy_on_threads(to + offset, slot_at(offset).data, size_at(offset));
  }
}

bool Transfers::has_ring() {
  if (tried_pinning_) return pinned_;
  tried_pinning_ = true;
  void* ring = nullptr;
  if (driver().cuMemHostAlloc(&ring, slots_.size() * slot_bytes, 0) != Status::success) return false;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].data = static_cast<std::byte*>(ring) + i * slot_bytes;
    context_->check(driver().cuEventCreate(&slots_[i].event, event_without_timing), "creating an event on");
  }
  pinned_ = true;
  return true;
}

}  // namespace anymat::cuda
