#include <exception>
#include <map>
#include <mutex>

#include "anymat/device.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/library_choice.h"
#include "runtime/host_share.h"

namespace anymat {
namespace {

/// About what it takes to create a context and load cuBLAS.
constexpr double gpu_start_seconds = 0.6;
/// What the launches, copies and waits of a fit take on a GPU that is running, however little the data.
constexpr double gpu_job_seconds = 0.02;

Device start_gpu(int index) {
  // The searches below take milliseconds. Never destroyed, as a thread may outlive main.
  static auto& mutex = *new std::mutex;
  static auto& usable = *new std::map<int, Device>;
  cuda::require_working_driver();
  const std::scoped_lock lock(mutex);
  if (usable.contains(index)) return usable.at(index);
  // cuBLAS is loaded late, but a job should not learn halfway that it is unusable. NVRTC is chosen
  // first, so that its problem is the one reported.
  const cuda::Card card = cuda::query_card(index);
  cuda::choose_toolchain(card);
  cuda::require_cublas(card);
  cuda::Gpu::get(index);
  usable.emplace(index, card.device);
  return card.device;
}

/// Throws the first GPU's error if none starts.
Device start_any_gpu() {
  std::exception_ptr first_error;
  for (int turn = 0, count = cuda::count_cards(); turn < count; ++turn) {
    try {
      return start_gpu((own_gpu() + turn) % count);
    } catch (const SetupError&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  std::rethrow_exception(first_error);
}

}  // namespace

Device choose_device(std::optional<Device> requested, double cpu_seconds, Progress& progress) {
  if (requested) return requested->is_cpu() ? *requested : start_gpu(requested->index());
  if (cpu_seconds < (cuda::Gpu::has_any_started() ? gpu_job_seconds : gpu_start_seconds))
    return Device::cpu();
  try {
    return start_any_gpu();
  } catch (const cuda::NoGpu&) {
    // Nothing to tell.
  } catch (const InvalidArgument&) {
    throw;
  } catch (const Error& error) {
    progress.warn(std::string("using the CPU, because ") + error.what());
  }
  return Device::cpu();
}

}  // namespace anymat
