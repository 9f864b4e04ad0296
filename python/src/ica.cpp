#include "anymat/ica.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "conversion.h"
#include "devices.h"
#include "long_work.h"

namespace anymat::python {
namespace {

/// By the names of anymat.ICA's attributes.
nb::typed<nb::dict, nb::str, Anything> to_attributes(const Decomposition& result) {
  const auto vector = [](const auto& values) {
    return copy_to_numpy({Matrix::from(values, 1, std::ssize(values)), 1});
  };
  nb::dict attributes;
  attributes["components_"] = copy_to_numpy({result.unmixing});
  attributes["mixing_"] = copy_to_numpy({result.mixing});
  attributes["mean_"] = copy_to_numpy({result.mean, 1});
  attributes["explained_variance_ratio_"] = vector(result.explained_variance);
  attributes["sub_gaussian_"] = vector(result.sub_gaussian);
  attributes["rank_"] = result.rank;
  attributes["n_iter_"] = result.steps;
  attributes["converged_"] = result.converged;
  attributes["device_"] = result.device.name().c_str();
  return attributes;
}

auto fit(const Array& x, std::optional<std::int64_t> n_components, bool extended, std::optional<double> tol,
         int max_iter, std::optional<double> learning_rate, std::optional<std::int64_t> block,
         std::optional<double> anneal, bool full_precision, std::uint64_t seed, const DeviceName& device,
         const std::vector<std::string>& channel_types, double resolution) {
  std::vector<IcaChannel> channels;
  channels.reserve(channel_types.size());
  for (const std::string& type : channel_types)
    channels.push_back({.label = std::to_string(channels.size()), .type = type, .resolution = resolution});
  const bool stays = device.is_none() && !x.matrix.device().is_cpu();
  const ICA ica{.extended = extended,
                .n_components = n_components,
                .random_state = seed,
                .device = stays ? x.matrix.device() : requested_device(device),
                .learning_rate = learning_rate,
                .block = block,
                .anneal = anneal,
                .tol = tol,
                .max_iter = max_iter,
                .full_precision = full_precision,
                .channels = std::move(channels)};
  return to_attributes(run_job([&](Progress& progress) { return ica.fit(x.matrix, progress); }));
}

}  // namespace

void bind_ica(nb::module_& module) {
  module.def("_fit_ica", fit, "x"_a, nb::kw_only(), "n_components"_a.none(), "extended"_a, "tol"_a.none(),
             "max_iter"_a, "learning_rate"_a.none(), "block"_a.none(), "anneal"_a.none(), "full_precision"_a,
             "seed"_a, "device"_a.none(), "channel_types"_a, "resolution"_a);
}

}  // namespace anymat::python
