#pragma once

#include <optional>

#include "anymat/device.h"
#include "binding.h"

namespace anymat::python {

/// Where matrices go if no device is named: ANYMAT_DEVICE, else the GPU if there is one. It is chosen and
/// started at the first call.
Device default_device();

/// Starts the device, or throws. None stands for `auto`.
Device start_device(std::optional<Device> requested);

/// The started device that a `device=` argument names. None gives the default one.
Device to_device(nb::handle name);

/// What a `device=` argument asks of a whole job: no device, if the job may choose. Starts nothing.
std::optional<Device> requested_device(nb::handle name);

void bind_devices(nb::module_& module);

}  // namespace anymat::python
