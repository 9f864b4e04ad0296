// The module, and the state that a cudamat program shares: its device and its random stream.

#include <limits>
#include <optional>

#include "anymat/random.h"
#include "cudamat/cudamat.h"
#include "cudamat/parts.h"
#include "devices.h"
#include "long_work.h"

namespace anymat::python {
namespace cudamat {
namespace {

// The GIL guards these.
std::optional<Device> chosen_device;
Random stream;

/// Programs name a GPU whether or not there is one, so that is no error where the default is the CPU.
Device numbered_gpu_or_cpu(std::int64_t number) {
  if (number < 0 || number > std::numeric_limits<int>::max()) {
    throw Failure{Code::cuda, "no GPU has the number " + std::to_string(number)};
  }
  if (parse_device("") == Device::cpu()) return Device::cpu();
  try {
    return start_device(Device::cuda(static_cast<int>(number)));
  } catch (const Error& error) {
    if (!default_device().is_cpu()) throw;
    KeptWarnings warnings;
    warnings.warn(std::string("cudamat is using the CPU: ") + error.what());
    warnings.issue();
    return Device::cpu();
  }
}

nb::object set_device(const Call& call) {
  chosen_device =
      nb::isinstance<nb::str>(call[0]) ? to_device(call[0]) : numbered_gpu_or_cpu(call.integer(0));
  return nb::none();
}

nb::object seed_stream(const Call& call) {
  stream = Random(call.integer(0));
  return nb::none();
}

template <Matrix (Random::*draw)(const Matrix&)>
nb::object fill(const Call& call) {
  (stream.*draw)(call.matrix(0).stored());
  return call.matrix(0).python();
}

}  // namespace

Device current_device() { return chosen_device ? *chosen_device : default_device(); }

void bind_setup(const Binder& bind) {
  bind.function<set_device>("cuda_set_device", "dev_id", "Chooses where new matrices go.");
  bind.function<seed_stream>("init_random", "seed", "Restarts the random stream.");
  bind.method<fill<&Random::uniform>>("fill_with_rand", "", "Fills the matrix uniformly from (0, 1].");
  bind.method<fill<&Random::normal>>("fill_with_randn", "", "Fills the matrix from the standard normal.");
}

}  // namespace cudamat

void bind_cudamat(nb::module_& module) {
  using namespace cudamat;
  module.def("_bind_cudamat", [](nb::module_ native) {
    const Binder bind(native);
    for (const auto part :
         {bind_setup, bind_storage, bind_views, bind_elementwise, bind_reductions, bind_products}) {
      part(bind);
    }
    native.def("set_classes", set_classes);
    native.def("set_exception_factory", set_exception_factory);
  });
}

}  // namespace anymat::python
