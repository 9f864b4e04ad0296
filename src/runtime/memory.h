#pragma once

#include <cstddef>
#include <cstdint>

#include "anymat/device.h"

namespace anymat {

class Pool;

/// Pooled memory on one device, aligned to at least 64 bytes. Throws OutOfMemory.
/// GPU memory may be dropped while kernels still use it: the device's one stream orders its reuse.
class Buffer {
 public:
  Buffer(Device device, std::int64_t bytes);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::byte* data() const { return data_; }
  std::int64_t bytes() const { return bytes_; }

 private:
  Device device_;
  std::int64_t bytes_;
  Pool* pool_;
  std::byte* data_ = nullptr;
};

}  // namespace anymat
