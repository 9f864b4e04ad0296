#include "matrix/queue.h"

#include <map>

#include "matrix/execute.h"
#include "runtime/os.h"

namespace anymat {
namespace {

constexpr std::size_t most_pending = 32;
// Work on more elements than this is issued at once: it gains nothing by waiting, and holds memory.
constexpr std::int64_t large_size = 1 << 16;

}  // namespace

Queue::Queue(Device device) : device_(device) { pending_.reserve(most_pending); }

Queue& Queue::of(Device device) {
  // Leaked, as matrices may outlive static destruction. A fork finds the CPU's queue empty and unlocked.
  static Queue* const cpu_queue = [] {
    const auto unlock = [] { cpu_queue->mutex_.unlock(); };
    os::on_fork([] { cpu_queue->drain().release(); }, unlock, unlock);
    return new Queue(Device::cpu());
  }();
  if (device.is_cpu()) return *cpu_queue;

  static std::mutex mutex;
  static auto& gpu_queues = *new std::map<int, Queue*>;
  const std::lock_guard lock(mutex);
  Queue*& queue = gpu_queues[device.index()];
  if (queue == nullptr) queue = new Queue(device);
  return *queue;
}

void Queue::push(const Work& work, std::initializer_list<const Matrix*> touched) {
  const std::lock_guard lock(mutex_);
  bool large = false;
  for (const Matrix* matrix : touched) {
    if (matrix == nullptr) continue;
    kept_.push_back(*matrix);
    large = large || matrix->size() > large_size;
  }
  pending_.push_back(work);
  if (large || pending_.size() == most_pending) issue();
}

std::unique_lock<std::mutex> Queue::drain() {
  std::unique_lock lock(mutex_);
  issue();
  return lock;
}

void Queue::issue() {
  // Emptied after a failure too, so that no work runs twice.
  struct Emptier {
    Queue& queue;
    ~Emptier() {
      queue.pending_.clear();
      queue.kept_.clear();
    }
  } const emptier{*this};
  for (const Work& work : pending_) {
    if (device_.is_cpu()) {
      cpu::execute(work);
    } else {
      cuda::execute(device_, work);
    }
  }
}

}  // namespace anymat
