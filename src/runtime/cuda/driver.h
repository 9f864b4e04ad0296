#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "anymat/diagnosis.h"

namespace anymat::cuda {

/// The values of CUresult that get their own treatment.
enum class Status : int {
  success = 0,
  out_of_memory = 2,
  not_initialized = 3,
  deinitialized = 4,
  stub_library = 34,
  no_device = 100,
  invalid_device = 101,
  not_ready = 600,
  launch_timeout = 702,
  system_not_ready = 802,
  driver_mismatch = 803,
  compatibility_unsupported = 804,
  invalid_cluster_size = 912,
};

/// Values of CUdevice_attribute.
enum class DeviceAttribute : int {
  shared_bytes = 8,
  multiprocessors = 16,
  watchdog = 17,
  l2_bytes = 38,
  arch_major = 75,
  arch_minor = 76,
  cooperative_launch = 95,
  shared_bytes_on_request = 97,
};

/// Values of CUfunction_attribute.
enum class FunctionAttribute : int {
  static_shared_bytes = 1,
  most_dynamic_shared_bytes = 8,
  large_clusters = 14
};

/// Values of CUpointer_attribute.
enum class PointerAttribute : int { memory_type = 2, range_start = 11, range_bytes = 12 };

/// Values of CUmemorytype.
enum class MemoryType : unsigned { unknown = 0, host = 1, device = 2 };

constexpr unsigned event_without_timing = 2, stream_non_blocking = 1, pinned_for_every_context = 1;

/// A context, stream, event, module or function.
using Handle = void*;
using Uuid = std::array<unsigned char, 16>;

/// CUlaunchAttribute, with a value of one to three ints.
struct LaunchAttribute {
  static constexpr int cooperative = 2, cluster = 4, starts_early = 6;

  int id;
  alignas(8) std::array<int, 16> value;
};

/// CUlaunchConfig.
struct LaunchConfig {
  std::array<unsigned, 3> blocks, threads;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// CUDA_MEMCPY2D.
struct Copy2D {
  struct Side {
    std::size_t first_byte, first_line;
    MemoryType type;
    const void *on_host, *on_device, *array;
    std::size_t pitch;
  };

  Side from, to;
  std::size_t line_bytes, lines;
};

/// Each driver function: its name, the CUDA version that its prototype belongs to, and its parameters.
/// Device addresses are 64-bit integers there, and pointers here: both are passed alike.
// clang-format off
#define ANYMAT_DRIVER_FUNCTIONS(X)                                                                          \
  X(cuGetErrorString, 6000, Status, const char**)                                                           \
  X(cuDeviceGetCount, 2000, int*)                                                                           \
  X(cuDeviceGet, 2000, int* device, int index)                                                              \
  X(cuDeviceGetName, 2000, char*, int capacity, int device)                                                 \
  X(cuDeviceGetUuid, 11040, Uuid*, int device)                                                              \
  X(cuDeviceTotalMem, 3020, std::size_t*, int device)                                                       \
  X(cuDeviceGetAttribute, 2000, int*, DeviceAttribute, int device)                                          \
  X(cuDevicePrimaryCtxRetain, 7000, Handle* context, int device)                                            \
  X(cuCtxPushCurrent, 4000, Handle context)                                                                 \
  X(cuCtxPopCurrent, 4000, Handle* context)                                                                 \
  X(cuStreamCreate, 2000, Handle* stream, unsigned flags)                                                   \
  X(cuStreamDestroy, 4000, Handle stream)                                                                   \
  X(cuStreamQuery, 2000, Handle stream)                                                                     \
  X(cuStreamWaitEvent, 3020, Handle stream, Handle event, unsigned flags)                                   \
  X(cuStreamSynchronize, 2000, Handle stream)                                                               \
  X(cuEventCreate, 2000, Handle* event, unsigned flags)                                                     \
  X(cuEventRecord, 2000, Handle event, Handle stream)                                                       \
  X(cuEventQuery, 2000, Handle event)                                                                       \
  X(cuMemAlloc, 3020, void**, std::size_t)                                                                  \
  X(cuMemFree, 3020, void*)                                                                                 \
  X(cuMemGetInfo, 3020, std::size_t* free, std::size_t* total)                                              \
  X(cuMemHostAlloc, 2020, void**, std::size_t, unsigned flags)                                              \
  X(cuMemFreeHost, 2000, void*)                                                                             \
  X(cuPointerGetAttributes, 7000, unsigned count, const PointerAttribute*, void** values, const void*)      \
  X(cuMemcpyHtoDAsync, 3020, void* to, const void* from, std::size_t, Handle stream)                        \
  X(cuMemcpyDtoHAsync, 3020, void* to, const void* from, std::size_t, Handle stream)                        \
  X(cuMemcpy2DAsync, 3020, const Copy2D*, Handle stream)                                                    \
  X(cuModuleLoadData, 2000, Handle* loaded, const void* image)                                              \
  X(cuModuleGetFunction, 2000, Handle* function, Handle loaded, const char* name)                           \
  X(cuFuncGetAttribute, 2020, int*, FunctionAttribute, Handle function)                                     \
  X(cuFuncSetAttribute, 9000, Handle function, FunctionAttribute, int)                                      \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int*, Handle function, int threads,                  \
    std::size_t shared_bytes)                                                                               \
  X(cuOccupancyMaxActiveClusters, 11070, int*, Handle function, const LaunchConfig*)                        \
  X(cuLaunchKernelEx, 11060, const LaunchConfig*, Handle function, void** arguments, void** extra)
// clang-format on

static_assert(sizeof(void*) == sizeof(std::uint64_t), "CUDA needs a 64-bit program");

struct Driver {
  /// The newest CUDA that it supports, as 12040 for 12.4.
  int version = 0;
#define ANYMAT_DECLARE(name, since, ...) Status (*name)(__VA_ARGS__) = nullptr;
  ANYMAT_DRIVER_FUNCTIONS(ANYMAT_DECLARE)
#undef ANYMAT_DECLARE
};

/// The machine has no GPU, or the user hid it: normal, unless a GPU was asked for.
class NoGpu : public SetupError {
 public:
  using SetupError::SetupError;
};

/// Opens and initialises the driver at first use. Throws SetupError.
const Driver& driver();

/// This process was forked from one that had initialised the driver, so it must leave the GPU alone.
bool forked();
/// Throws after a fork, or after an error that broke CUDA for the whole process.
void require_working_driver();

/// The driver's words for a status, and its number.
std::string describe(Status status);
/// Throws "<action> <subject> failed: ...", unless the call succeeded or the process is exiting.
void check(Status status, std::string_view action, std::string_view subject);

/// "12.4" for 12040.
std::string version_text(int version);
constexpr int major_of(int version) { return version / 1000; }

}  // namespace anymat::cuda
