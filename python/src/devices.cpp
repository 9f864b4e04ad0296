#include "devices.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "anymat/diagnosis.h"
#include "anymat/idle_memory.h"
#include "long_work.h"
#include "ranks.h"

namespace anymat::python {
namespace {

// The GIL guards these.
std::optional<Device> chosen_default, chosen_for_auto;
std::vector<Device> started;

}  // namespace

Device start_device(std::optional<Device> requested) {
  if (!requested && chosen_for_auto) return *chosen_for_auto;
  if (requested && (requested->is_cpu() || std::ranges::count(started, *requested) > 0)) return *requested;
  // Nothing tells how long the program will run, so the GPU is taken to be worth starting.
  const Device device = run_job([&](Progress& progress) {
    return choose_device(requested, std::numeric_limits<double>::infinity(), progress);
  });
  started.push_back(device);
  if (!requested) chosen_for_auto = device;
  return device;
}

Device default_device() {
  return chosen_default ? *chosen_default : *(chosen_default = start_device(parse_device("")));
}

std::optional<Device> requested_device(nb::handle name) {
  if (name.is_none()) return parse_device("");
  // Through str(), PyTorch's devices serve too.
  return parse_device(nb::str(name).c_str());
}

Device to_device(nb::handle name) {
  return name.is_none() ? default_device() : start_device(requested_device(name));
}

void bind_devices(nb::module_& module) {
  module.def(
      "devices",
      [] {
        nb::typed<nb::list, nb::str> names;
        names.append("cpu");
        for (const GpuReport& gpu : run_job([](Progress& /*progress*/) { return diagnose(); }).gpus) {
          if (gpu.usable) names.append(gpu.device.name().c_str());
        }
        return names;
      },
      "\"cpu\" and the usable GPUs. The command `anymat doctor` says why one is missing.");
  module.def(
      "default_device", [] { return nb::str(default_device().name().c_str()); },
      "Where matrices go if no device is named: ANYMAT_DEVICE, else the GPU if there is one.");
  module.def(
      "synchronize",
      [](nb::handle name) {
        std::vector<Device> devices = {Device::cpu()};
        if (name.is_none()) {
          devices.insert(devices.end(), started.begin(), started.end());
        } else {
          devices = {to_device(name)};
        }
        for (const Device device : devices) {
          guarded(device, device.is_cpu() ? 0 : waits_for_gpu, [&] { synchronize(device); });
        }
      },
      "device"_a = nb::none(), nb::sig("def synchronize(device: str | None = None) -> None"),
      "Waits for all work on the device, or on every device in use.");
  module.def(
      "flush",
      [] {
        guarded(Device::cpu(), 0, [] { flush(Device::cpu()); });
        // By number: another thread may start a device while this one has let go of the GIL.
        for (std::size_t i = 0; i < started.size(); ++i) {  // NOLINT(modernize-loop-convert)
          const Device device = started[i];
          guarded(device, 0, [&] { flush(device); });
        }
      },
      "Starts the work that waits to be fused, without waiting for a GPU. No result depends on it.");
  module.def(
      "release_idle_memory",
      [](nb::handle name) {
        const Device device = to_device(name);
        guarded(device, waits_for_gpu, [&] { release_idle_memory(device); });
      },
      "device"_a = nb::none(), nb::sig("def release_idle_memory(device: str | None = None) -> None"),
      "Returns the memory that is kept for later matrices to a GPU, for other libraries to use.");
  module.def("thread_count", thread_count,
             "CPU threads in use: ANYMAT_THREADS, or else the cores this process may run on.");
  module.def(
      "set_thread_count", [](int count) { set_thread_count(count); }, "count"_a,
      nb::call_guard<ReleasedGil>(), "Sets the number of CPU threads. No result depends on it.");
  module.def("_share_host", [](const nb::object& given) {
    PythonRanks ranks(given);
    run_job([&](Progress&) { return share_host(ranks), true; });
  });
  module.def("set_fusion", set_fusion, "on"_a, nb::call_guard<ReleasedGil>(),
             "Off, each call is issued alone and at once. No result depends on it.");
}

}  // namespace anymat::python
