// A CUDA driver that keeps memory and copies it, but runs no kernel. FAKE_GPUS lists the archs of its cards,
// which share FAKE_GPU_MEMORY MiB and have FAKE_MULTIPROCESSORS each. FAKE_DRIVER_VERSION is its CUDA
// version.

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

constexpr Status ok = Status::success, invalid_value{1}, invalid_image{200}, invalid_context{201},
                 invalid_handle{400};
constexpr int static_shared_bytes = 1024;

std::size_t memory_bytes() {
  return static_cast<std::size_t>(fake::number_setting("FAKE_GPU_MEMORY", 1024)) << 20;
}

struct Event {
  const void* context;
  fake::Stream* stream = nullptr;
  /// How much of the stream's work it follows.
  std::size_t position = 0;
};

struct Block {
  std::size_t bytes;
  /// Null for pinned host memory.
  const void* context;
};

struct Machine {
  std::mutex mutex;
  /// A context is the address of its card's entry.
  std::vector<int> archs;
  int started_arch = 0;
  std::map<const void*, Block> blocks;
  std::size_t used_bytes = 0;
  fake::Stream default_stream{nullptr};
  std::deque<fake::Stream> streams;
  std::deque<Event> events;
  int dynamic_shared_limit = 48 << 10;
  Status lasting_fault = ok;
};

/// Never destroyed, as buffers are freed while the process exits.
Machine& machine = *new Machine;

thread_local std::array<const void*, 16> contexts;
thread_local int context_depth = 0;

const void* current_context() { return context_depth > 0 ? contexts[context_depth - 1] : nullptr; }
Status in_context() { return context_depth > 0 ? ok : invalid_context; }

template <class T, class Value>
Status give(T* out, Value value) {
  *out = value;
  return ok;
}

fake::Stream& stream_of(Handle handle) {
  return handle != nullptr ? *static_cast<fake::Stream*>(handle) : machine.default_stream;
}

Status finish(fake::Stream& stream, std::size_t count) {
  while (!stream.advance(count)) {
  }
  return in_context();
}

/// The entry of the block that holds all these bytes, or null.
const std::pair<const void* const, Block>* block_holding(const void* first, std::size_t bytes) {
  auto found = machine.blocks.upper_bound(first);
  if (found == machine.blocks.begin()) return nullptr;
  --found;
  const std::size_t offset = static_cast<const char*>(first) - static_cast<const char*>(found->first);
  return offset + bytes <= found->second.bytes ? &*found : nullptr;
}

Status copy(const Copy2D* given, Handle stream) {
  const Copy2D c = *given;
  if (in_context() != ok) return invalid_context;
  if (stream != nullptr && stream_of(stream).context() != current_context()) return invalid_handle;
  for (const Copy2D::Side& side : {c.from, c.to}) {
    if (side.pitch < c.line_bytes) return invalid_value;
    if (side.type != MemoryType::device) continue;
    const auto* block = block_holding(side.on_device, (c.lines - 1) * side.pitch + c.line_bytes);
    if (block == nullptr || block->second.context != current_context()) return invalid_value;
  }
  stream_of(stream).add([c] {
    const auto line_of = [](const Copy2D::Side& side, std::size_t line) {
      const void* first = side.type == MemoryType::device ? side.on_device : side.on_host;
      return static_cast<char*>(const_cast<void*>(first)) + line * side.pitch;
    };
    for (std::size_t line = 0; line < c.lines; ++line)
      std::memcpy(line_of(c.to, line), line_of(c.from, line), c.line_bytes);
  });
  return ok;
}

template <MemoryType from_type, MemoryType to_type>
Status copy_line(void* to, const void* from, std::size_t bytes, Handle stream) {
  const Copy2D line{
      {0, 0, from_type, from, from, nullptr, bytes}, {0, 0, to_type, to, to, nullptr, bytes}, bytes, 1};
  return copy(&line, stream);
}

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
    case DeviceAttribute::multiprocessors:
      return fake::number_setting("FAKE_MULTIPROCESSORS", 1);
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
  d.cuDeviceTotalMem = [](std::size_t* bytes, int) { return give(bytes, memory_bytes()); };
  d.cuDeviceGetAttribute = [](int* value, DeviceAttribute attribute, int device) {
    return give(value, attribute_of(attribute, machine.archs[device]));
  };
  d.cuDevicePrimaryCtxRetain = [](Handle* context, int device) {
    machine.started_arch = machine.archs[device];
    return give(context, &machine.archs[device]);
  };
  d.cuCtxPushCurrent = [](Handle context) { return give(&contexts.at(context_depth++), context); };
  d.cuCtxPopCurrent = [](Handle*) { return give(&context_depth, context_depth - 1); };
}

constexpr std::align_val_t alignment{256};

Status allocate(void** block, std::size_t bytes, const void* context) {
  *block = operator new(bytes, alignment);
  // NaN, in as much as is cheap to fill.
  std::memset(*block, 0xff, std::min<std::size_t>(bytes, 4 << 20));
  machine.blocks[*block] = {bytes, context};
  if (context != nullptr) machine.used_bytes += bytes;
  return in_context();
}

void fake_memory(Driver& d) {
  d.cuMemAlloc = [](void** block, std::size_t bytes) {
    if (machine.used_bytes + bytes > memory_bytes()) return Status::out_of_memory;
    return allocate(block, bytes, current_context());
  };
  d.cuMemHostAlloc = [](void** block, std::size_t bytes, unsigned) {
    return allocate(block, bytes, nullptr);
  };
  d.cuMemFree = d.cuMemFreeHost = [](void* block) {
    const Block freed = machine.blocks.extract(block).mapped();
    if (freed.context != nullptr) machine.used_bytes -= freed.bytes;
    operator delete(block, alignment);
    return in_context();
  };
  d.cuMemGetInfo = [](std::size_t* free, std::size_t* total) {
    *total = memory_bytes();
    return give(free, memory_bytes() - machine.used_bytes);
  };
  d.cuPointerGetAttributes = [](unsigned count, const PointerAttribute* which, void** values,
                                const void* at) {
    const auto* block = block_holding(at, 1);
    for (unsigned i = 0; block != nullptr && i < count; ++i) {
      const MemoryType type = block->second.context != nullptr ? MemoryType::device : MemoryType::host;
      if (which[i] == PointerAttribute::memory_type) give(static_cast<MemoryType*>(values[i]), type);
      if (which[i] == PointerAttribute::range_start) give(static_cast<const void**>(values[i]), block->first);
      if (which[i] == PointerAttribute::range_bytes)
        give(static_cast<std::size_t*>(values[i]), block->second.bytes);
    }
    return ok;
  };
  d.cuMemcpyHtoDAsync = copy_line<MemoryType::host, MemoryType::device>;
  d.cuMemcpyDtoHAsync = copy_line<MemoryType::device, MemoryType::host>;
  d.cuMemcpy2DAsync = copy;
}

void fake_streams(Driver& d) {
  d.cuStreamCreate = [](Handle* stream, unsigned) {
    *stream = &machine.streams.emplace_back(current_context());
    return in_context();
  };
  d.cuStreamDestroy = [](Handle) { return in_context(); };
  d.cuStreamWaitEvent = [](Handle, Handle, unsigned) { return in_context(); };
  d.cuStreamQuery = d.cuStreamSynchronize = [](Handle stream) {
    return finish(stream_of(stream), stream_of(stream).added());
  };
  d.cuEventCreate = [](Handle* event, unsigned) {
    *event = &machine.events.emplace_back(Event{current_context(), &machine.default_stream});
    return in_context();
  };
  d.cuEventRecord = [](Handle handle, Handle stream) {
    Event& event = *static_cast<Event*>(handle);
    if (event.context != (stream != nullptr ? stream_of(stream).context() : current_context()))
      return invalid_handle;
    return give(&event, Event{event.context, &stream_of(stream), stream_of(stream).added()});
  };
  d.cuEventQuery = [](Handle handle) {
    const Event& event = *static_cast<Event*>(handle);
    return event.stream->advance(event.position) ? ok : Status::not_ready;
  };
}

Status launch(unsigned shared_bytes) {
  return static_cast<int>(shared_bytes) > machine.dynamic_shared_limit ? invalid_value : in_context();
}

void fake_kernels(Driver& d) {
  d.cuModuleLoadData = [](Handle* loaded, const void* image) {
    // The fake NVRTC's images start with its FAKE_IMAGE, so that a test can make cached ones stale.
    const std::string text = static_cast<const char*>(image);
    fake::trace("loading", text);
    if (!text.starts_with(fake::text_setting("FAKE_IMAGE", "image"))) return invalid_image;
    *loaded = &machine;
    return in_context();
  };
  d.cuModuleGetFunction = [](Handle* function, Handle loaded, const char*) { return give(function, loaded); };
  d.cuFuncGetAttribute = [](int* value, FunctionAttribute, Handle) {
    return give(value, static_shared_bytes);
  };
  d.cuFuncSetAttribute = [](Handle, FunctionAttribute attribute, int bytes) {
    if (attribute == FunctionAttribute::large_clusters) return ok;
    const int most = attribute_of(DeviceAttribute::shared_bytes_on_request, machine.started_arch);
    return bytes + static_shared_bytes > most ? invalid_value : give(&machine.dynamic_shared_limit, bytes);
  };
  d.cuOccupancyMaxActiveBlocksPerMultiprocessor = [](int* blocks, auto...) { return give(blocks, 1); };
  d.cuOccupancyMaxActiveClusters = [](int* clusters, auto...) { return give(clusters, 1); };
  d.cuLaunchKernelEx = [](const LaunchConfig* config, Handle, void**, void**) {
    return launch(config->shared_bytes);
  };
}

Driver bodies;

/// With FAKE_LASTING=1 a forced status is also that of every later call, as after a kernel's fault.
template <class Body>
Status respond(const std::string& function, const Body& body) {
  const Status forced{fake::enter(function)};
  const std::scoped_lock lock(machine.mutex);
  if (machine.lasting_fault != ok && function != "cuGetErrorString") return machine.lasting_fault;
  if (forced == ok) return body();
  if (fake::number_setting("FAKE_LASTING", 0) == 1) machine.lasting_fault = forced;
  // These report an earlier failure, and do their own work all the same.
  if (function.ends_with("Synchronize") || function.starts_with("cuMemFree") || function == "cuCtxPopCurrent")
    body();
  return forced;
}

}  // namespace

FAKE_API Status cuInit(unsigned /*flags*/) {
  if (const int forced = fake::enter("cuInit")) return Status{forced};
  fake_devices(bodies);
  fake_memory(bodies);
  fake_streams(bodies);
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
  if (const int forced = fake::enter("cuDriverGetVersion")) return Status{forced};
  return give(version, fake::number_setting("FAKE_DRIVER_VERSION", 13000));
}

FAKE_API Status cuGetProcAddress_v2(const char* wanted, void** address, int version, std::uint64_t /*flags*/,
                                    int* /*why*/) {
  if (const int forced = fake::enter("cuGetProcAddress", wanted)) return Status{forced};
  *address = nullptr;
  if (version > fake::number_setting("FAKE_DRIVER_VERSION", 13000)) return invalid_value;
  if (fake::text_setting("FAKE_LACKS", "") == wanted) return ok;
#define FAKE_OFFER(name, ...)                                           \
  if (std::strcmp(wanted, #name) == 0) {                                \
    const decltype(Driver::name) function = [](auto... arguments) {     \
      return respond(#name, [&] { return bodies.name(arguments...); }); \
    };                                                                  \
    *address = reinterpret_cast<void*>(function);                       \
  }
  ANYMAT_DRIVER_FUNCTIONS(FAKE_OFFER)
  return ok;
}
