// A CUDA driver for one thread. It keeps memory and copies it, but runs no kernel. FAKE_GPUS lists the
// archs of its cards, and FAKE_DRIVER_VERSION is its CUDA version.

#include "runtime/cuda/driver.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <new>
#include <sstream>
#include <vector>

#include "fake.h"

namespace {

using namespace anymat::cuda;

constexpr Status ok = Status::success, invalid_value{1}, invalid_image{200}, invalid_context{201};
constexpr std::size_t memory_bytes = std::size_t{1} << 30;
constexpr int static_shared_bytes = 1024;

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
};

struct Machine {
  std::vector<int> archs;
  int started_arch = 0;
  int context_depth = 0;
  std::map<void*, std::size_t> blocks;
  std::size_t used_bytes = 0;
  /// Copies happen only when waited for, so that a missing wait gives wrong data.
  std::deque<Copy> pending;
  std::size_t copies_done = 0;
  /// The count of copies that each event follows.
  std::deque<std::size_t> events;
  int dynamic_shared_limit = 48 << 10;
};

/// Never destroyed, as buffers are freed while the process exits.
Machine& machine = *new Machine;

Status in_context() { return machine.context_depth > 0 ? ok : invalid_context; }

template <class T, class Value>
Status give(T* out, Value value) {
  *out = value;
  return ok;
}

Status finish_copies(std::size_t count) {
  for (; machine.copies_done < count; ++machine.copies_done, machine.pending.pop_front()) {
    const Copy& copy = machine.pending.front();
    std::memcpy(copy.to, copy.from, copy.bytes);
  }
  return in_context();
}

std::size_t copies_issued() { return machine.copies_done + machine.pending.size(); }

std::vector<std::string> entries_of(const std::string& list) {
  std::vector<std::string> entries;
  std::istringstream stream(list);
  for (std::string entry; std::getline(stream, entry, ',');) entries.push_back(entry);
  return entries;
}

int attribute_of(DeviceAttribute attribute, int arch) {
  switch (attribute) {
    case DeviceAttribute::arch_major:
      return arch / 10;
    case DeviceAttribute::arch_minor:
      return arch % 10;
    case DeviceAttribute::shared_bytes:
      return 48 << 10;
    case DeviceAttribute::shared_bytes_on_request:
      return arch >= 70 ? 96 << 10 : 0;
    case DeviceAttribute::watchdog:
      return 0;
    default:
      return 1;
  }
}

void fake_devices(Driver& d) {
  d.cuGetErrorString = [](Status, const char** words) { return give(words, "a fake fault"); };
  d.cuDeviceGetCount = [](int* count) { return give(count, static_cast<int>(machine.archs.size())); };
  d.cuDeviceGet = [](int* device, int index) { return give(device, index); };
  d.cuDeviceGetName = [](char* name, int capacity, int device) {
    std::snprintf(name, capacity, "Fake %d", machine.archs[device]);
    return ok;
  };
  d.cuDeviceGetUuid = [](Uuid* uuid, int) { return give(uuid, Uuid{0xab, 1}); };
  d.cuDeviceTotalMem = [](std::size_t* bytes, int) { return give(bytes, memory_bytes); };
  d.cuDeviceGetAttribute = [](int* value, DeviceAttribute attribute, int device) {
    return give(value, attribute_of(attribute, machine.archs[device]));
  };
  d.cuDevicePrimaryCtxRetain = [](Handle* context, int device) {
    machine.started_arch = machine.archs[device];
    return give(context, &machine);
  };
  d.cuCtxPushCurrent = [](Handle) { return give(&machine.context_depth, machine.context_depth + 1); };
  d.cuCtxPopCurrent = [](Handle*) { return give(&machine.context_depth, machine.context_depth - 1); };
}

void fake_memory(Driver& d) {
  static constexpr std::align_val_t alignment{256};
  d.cuMemAlloc = [](void** block, std::size_t bytes) {
    if (machine.used_bytes + bytes > memory_bytes) return Status::out_of_memory;
    *block = operator new(bytes, alignment);
    machine.used_bytes += machine.blocks[*block] = bytes;
    return in_context();
  };
  d.cuMemFree = [](void* block) {
    machine.used_bytes -= machine.blocks.extract(block).mapped();
    operator delete(block, alignment);
    return in_context();
  };
  d.cuMemGetInfo = [](std::size_t* free, std::size_t* total) {
    *total = memory_bytes;
    return give(free, memory_bytes - machine.used_bytes);
  };
  d.cuMemHostAlloc = [](void** block, std::size_t bytes, unsigned) {
    return give(block, operator new(bytes));
  };
  d.cuMemcpyHtoDAsync = d.cuMemcpyDtoHAsync = [](void* to, const void* from, std::size_t bytes, Handle) {
    machine.pending.push_back({to, from, bytes});
    return in_context();
  };
  d.cuStreamWaitEvent = [](Handle, Handle, unsigned) { return in_context(); };
  d.cuStreamQuery = d.cuStreamSynchronize = [](Handle) { return finish_copies(copies_issued()); };
  d.cuEventCreate = [](Handle* event, unsigned) { return give(event, &machine.events.emplace_back()); };
  d.cuEventRecord = [](Handle event, Handle) {
    return give(static_cast<std::size_t*>(event), copies_issued());
  };
  d.cuEventSynchronize = [](Handle event) { return finish_copies(*static_cast<std::size_t*>(event)); };
}

Status launch(unsigned shared_bytes) {
  return static_cast<int>(shared_bytes) > machine.dynamic_shared_limit ? invalid_value : in_context();
}

void fake_kernels(Driver& d) {
  d.cuModuleLoadData = [](Handle* loaded, const void* image) {
    // The fake NVRTC's images hold its FAKE_IMAGE, so that a test can make cached ones stale.
    if (fake::text_setting("FAKE_IMAGE", "image") != static_cast<const char*>(image)) return invalid_image;
    *loaded = &machine;
    return in_context();
  };
  d.cuModuleGetFunction = [](Handle* function, Handle loaded, const char*) { return give(function, loaded); };
  d.cuFuncGetAttribute = [](int* value, FunctionAttribute, Handle) {
    return give(value, static_shared_bytes);
  };
  d.cuFuncSetAttribute = [](Handle, FunctionAttribute, int bytes) {
    const int most = attribute_of(DeviceAttribute::shared_bytes_on_request, machine.started_arch);
    return bytes + static_shared_bytes > most ? invalid_value : give(&machine.dynamic_shared_limit, bytes);
  };
  d.cuOccupancyMaxActiveBlocksPerMultiprocessor = [](int* blocks, auto...) { return give(blocks, 1); };
  d.cuLaunchKernelEx = [](const LaunchConfig* config, Handle, void**, void**) {
    return launch(config->shared_bytes);
  };
}

Driver bodies;

}  // namespace

FAKE_API Status cuInit(unsigned /*flags*/) {
  if (const int forced = fake::enter("cuInit")) return Status{forced};
  fake_devices(bodies);
  fake_memory(bodies);
  fake_kernels(bodies);

  // As the real driver does, take the visible cards up to the first entry that names none.
  const auto cards = entries_of(fake::text_setting("FAKE_GPUS", "90"));
  for (const auto& entry : entries_of(fake::text_setting("CUDA_VISIBLE_DEVICES", "0,1,2,3"))) {
    const auto index = static_cast<std::size_t>(entry.size() == 1 ? entry[0] - '0' : -1);
    if (index >= cards.size()) break;
    machine.archs.push_back(std::stoi(cards[index]));
  }
  return machine.archs.empty() ? Status::no_device : ok;
}

FAKE_API Status cuDriverGetVersion(int* version) {
  return give(version, fake::number_setting("FAKE_DRIVER_VERSION", 13000));
}

FAKE_API Status cuGetProcAddress_v2(const char* wanted, void** address, int version, std::uint64_t /*flags*/,
                                    int* /*why*/) {
  *address = nullptr;
  if (version > fake::number_setting("FAKE_DRIVER_VERSION", 13000)) return invalid_value;
  if (fake::text_setting("FAKE_LACKS", "") == wanted) return ok;
#define FAKE_OFFER(name, ...)                                          \
  if (std::strcmp(wanted, #name) == 0) {                               \
    const decltype(Driver::name) function = [](auto... arguments) {    \
      const int forced = fake::enter(#name);                           \
      return forced != 0 ? Status{forced} : bodies.name(arguments...); \
    };                                                                 \
    *address = reinterpret_cast<void*>(function);                      \
  }
  ANYMAT_DRIVER_FUNCTIONS(FAKE_OFFER)
  return ok;
}
