#include "runtime/cuda/gpu.h"

#include <fmt/ranges.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "anymat/interruptible.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/kernel_table.h"
#include "runtime/cuda/library_choice.h"
#include "runtime/cuda/problems.h"
#include "runtime/cuda/transfers.h"
#include "runtime/cuda/watchdog.h"
#include "runtime/pool.h"
#include "runtime/settings.h"
#include "runtime/text.h"

namespace anymat::cuda {
namespace {

std::atomic<bool> any_started = false;

class GpuMemory final : public MemorySource {
 public:
  explicit GpuMemory(const Context& context) : context_(&context) {}

  std::byte* allocate(std::int64_t bytes) override {
    const Context::Scope scope(*context_);
    free_returned();
    void* block = nullptr;
    const Status status = driver().cuMemAlloc(&block, bytes);
    if (status == Status::out_of_memory) return nullptr;
    context_->check(status, "allocating on");
    return static_cast<std::byte*>(block);
  }

  void deallocate(std::byte* block, std::int64_t /*bytes*/) noexcept override {
    try {
      returned_.push_back(block);
      const Context::Scope scope(*context_);
      free_returned();
    } catch (const std::exception&) {
      // The GPU is broken, which its next call reports.
    }
  }

  std::int64_t free_bytes() override {
    const Context::Scope scope(*context_);
    free_returned();
    std::size_t free = 0;
    std::size_t total = 0;
    context_->check(driver().cuMemGetInfo(&free, &total), "querying");
    return static_cast<std::int64_t>(free);
  }

 private:
  void free_returned() {
    if (returned_.empty()) return;
    const Status waited = driver().cuStreamSynchronize(Context::stream());
    for (void* block : std::exchange(returned_, {})) driver().cuMemFree(block);
    context_->check(waited, "waiting for");
  }

  const Context* context_;
  /// Blocks wait here only if the context could not be entered. The pool's lock guards them.
  std::vector<void*> returned_;
};

Pool::Limits pool_limits(const GpuInfo& info) {
  // Half stays within reach of cuBLAS and of other libraries, which cannot ask the pool to make way.
  const std::int64_t idle = info.memory_bytes / 2;
  const auto cap = bytes_setting("ANYMAT_GPU_MEMORY");
  if (!cap || *cap >= info.memory_bytes)
    return {info.memory_bytes, idle, std::string(problems::gpu_memory_cure)};
  return {*cap, idle,
          format_text("raise ANYMAT_GPU_MEMORY, which allows {}, or use the CPU", format_bytes(*cap))};
}

/// The driver and cuBLAS need memory too, to load a kernel or to start: idle blocks make way for that.
template <class Step>
auto with_room(Pool& pool, const Step& step) {
  try {
    return step();
  } catch (const OutOfMemory&) {
    if (!pool.give_back_idle()) throw;
    return step();
  }
}

Card with_toolchain(Card card, const Toolchain& toolchain) {
  card.info.is_hopper = toolchain.target.is_hopper() && toolchain.compiler.version().knows_hopper();
  return card;
}

/// A shape as the driver takes it.
class Launch {
 public:
  Launch(const LaunchShape& shape, bool can_start_early)
      : config_{shape.blocks,      shape.threads,      static_cast<unsigned>(shape.shared_bytes),
                Context::stream(), attributes_.data(), 0} {
    if (shape.cluster > 1) add({LaunchAttribute::cluster, {static_cast<int>(shape.cluster), 1, 1}});
    if (shape.cooperative)
      add({LaunchAttribute::cooperative, {1}});
    else if (shape.starts_early && can_start_early)
      add({LaunchAttribute::starts_early, {1}});
  }
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  const LaunchConfig* config() const { return &config_; }

 private:
  void add(const LaunchAttribute& attribute) { attributes_.at(config_.attribute_count++) = attribute; }

  std::array<LaunchAttribute, 2> attributes_{};
  LaunchConfig config_;
};

}  // namespace

struct Gpu::State {
  State(const Card& started, Toolchain toolchain, Pool::Limits limits)
      : card(with_toolchain(started, toolchain)),
        can_start_early(toolchain.target.arch >= 90),
        context(card),
        kernels(context, std::move(toolchain), card.info.shared_bytes),
        transfers(context),
        memory(context),
        pool(memory, card.device.name(), std::move(limits)) {}

  /// Follows each launch, within a Scope. Asking after a stream makes Windows submit its batch.
  Status end_launch() {
    if (synchronous) return driver().cuStreamSynchronize(Context::stream());
    if (!card.info.watchdog || ++launches % most_launches_per_batch != 0) return Status::success;
    const Status status = driver().cuStreamQuery(Context::stream());
    return status == Status::not_ready ? Status::success : status;
  }

  Card card;
  bool can_start_early;
  Context context;
  KernelTable kernels;
  Transfers transfers;
  GpuMemory memory;
  Pool pool;
  std::mutex cublas_mutex;
  std::optional<Cublas> cublas;
  std::mutex handover_mutex;
  Handle handover_event = nullptr;
  std::atomic<std::uint64_t> launches = 0;
  bool synchronous = setting("ANYMAT_SYNC").value_or("0") != "0";
};

Gpu& Gpu::get(int index) {
  require_working_driver();
  // Never destroyed: the driver may shut down before static destructors run.
  static auto& mutex = *new std::mutex;
  static auto& started = *new std::map<int, Gpu*>;
  const std::scoped_lock lock(mutex);
  Gpu*& gpu = started[index];
  if (gpu == nullptr) {
    // Whatever can be refused is settled before a context takes its time and memory.
    const Card card = query_card(index);
    gpu = new Gpu(new State(card, choose_toolchain(card), pool_limits(card.info)));
    any_started.store(true);
  }
  return *gpu;
}

bool Gpu::has_any_started() { return any_started.load(); }

const GpuInfo& Gpu::info() const { return state_->card.info; }

const Card& Gpu::card() const { return state_->card; }

const Context& Gpu::context() const { return state_->context; }

Pool& Gpu::pool() { return state_->pool; }

Kernel Gpu::kernel(const KernelSource& source) {
  return with_room(pool(), [&] { return state_->kernels.get(source); });
}

bool Gpu::is_compiled(const KernelSource& source) { return state_->kernels.has(source); }

std::int64_t Gpu::resident_blocks(Kernel kernel, const LaunchShape& shape) {
  const Context::Scope scope(state_->context);
  if (shape.cluster > 1) {
    int clusters = 0;
    const Status status =
        driver().cuOccupancyMaxActiveClusters(&clusters, kernel.function, Launch(shape, false).config());
    // A slice of a card may have no clusters so large.
    if (status == Status::invalid_cluster_size) return 0;
    check(status, "sizing kernel", kernel.name);
    return std::int64_t{clusters} * shape.cluster;
  }
  const auto threads = static_cast<int>(shape.threads[0] * shape.threads[1] * shape.threads[2]);
  int per_multiprocessor = 0;
  check(driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, kernel.function, threads,
                                                             shape.shared_bytes),
        "sizing kernel", kernel.name);
  return std::int64_t{per_multiprocessor} * info().multiprocessors;
}

void Gpu::launch_untyped(Kernel kernel, const LaunchShape& shape, const void* arguments) {
  const Context& context = state_->context;
  const Context::Scope scope(context);
  const Driver& api = driver();
  void* parameter = const_cast<void*>(arguments);
  const Launch launch(shape, state_->can_start_early);
  const auto start = [&] {
    return api.cuLaunchKernelEx(launch.config(), kernel.function, &parameter, nullptr);
  };
  Status status = start();
  if (status == Status::out_of_memory && pool().give_back_idle()) status = start();
  if (status == Status::success) status = state_->end_launch();
  if (status == Status::success) return;
  context.check(status,
                format_text("kernel {} ({} blocks of {} threads, {} bytes shared) on", kernel.name,
                            fmt::join(shape.blocks, "x"), fmt::join(shape.threads, "x"), shape.shared_bytes));
}

void Gpu::gemm(const Gemm& product) {
  const Context::Scope scope(state_->context);
  const std::scoped_lock lock(state_->cublas_mutex);
  if (!state_->cublas) state_->cublas = choose_cublas(state_->card);
  for (const Gemm& part : split_gemm(info(), product)) {
    with_room(pool(), [&] { state_->cublas->gemm(state_->context, part); });
    state_->context.check(state_->end_launch(), "a matrix product on");
  }
}

void Gpu::upload(void* to, const void* from, std::int64_t bytes) {
  if (bytes == 0) return;
  const Context::Scope scope(state_->context);
  state_->transfers.upload(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
}

void Gpu::download(void* to, const void* from, std::int64_t bytes) {
  if (bytes == 0) return;
  const Context::Scope scope(state_->context);
  wait_if_interruptible();
  state_->transfers.download(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
}

void Gpu::synchronize() {
  const Context::Scope scope(state_->context);
  wait_if_interruptible();
  state_->context.synchronize("waiting for");
}

void Gpu::wait_if_interruptible() {
  const Progress* progress = Interruptible::current();
  // Any failure is reported by the call that follows.
  while (progress != nullptr && driver().cuStreamQuery(Context::stream()) == Status::not_ready) {
    progress->throw_if_cancelled();
    std::this_thread::yield();
  }
}

void Gpu::hold_back(void* stream) {
  if (reinterpret_cast<std::uintptr_t>(stream) <= 1) return;
  const Context::Scope scope(state_->context);
  const auto check = [&](Status status) { state_->context.check(status, "ordering streams on"); };
  const std::scoped_lock lock(state_->handover_mutex);
  Handle& event = state_->handover_event;
  if (event == nullptr) check(driver().cuEventCreate(&event, event_without_timing));
  check(driver().cuEventRecord(event, Context::stream()));
  check(driver().cuStreamWaitEvent(stream, event, 0));
}

}  // namespace anymat::cuda
