#include "anymat/random.h"

#include <mutex>

#include "bindings.h"
#include "creation.h"
#include "devices.h"
#include "long_work.h"
#include "numpy_names.h"

namespace anymat::python {
namespace {

class Stream {
 public:
  Stream(std::uint64_t seed, std::uint64_t position) : random_(seed, position) {}

  /// The constructor's arguments for a stream that goes on as this one does.
  nb::typed<nb::tuple, int, int> state() {
    const std::lock_guard lock(mutex_);
    return nb::make_tuple(random_.seed(), random_.position());
  }

  using Draw = Matrix (*)(Random&, const Matrix&);

  void fill(Draw draw, const Matrix& out) {
    guarded(out.device(), out.size(), [&] {
      const std::lock_guard lock(mutex_);
      draw(random_, out);
    });
  }

 private:
  Random random_;
  /// Threads fill without the GIL, and must not draw the same numbers.
  std::mutex mutex_;
};

void bind_floats(nb::class_<Stream>& stream, const char* name, Stream::Draw draw, const char* doc) {
  const auto function = [=](Stream& self, const ShapeLike& size, const DTypeLike& dtype,
                            const MatrixObject& out, const DeviceName& device) {
    const Out target(name, out);
    const Shape shape = size.is_none() ? Shape{} : to_shape(size);
    const std::optional<DType> type = to_dtype(dtype);
    Array x = target.array() != nullptr ? *target.array()
                                        : allocate(shape, type.value_or(DType::float64), to_device(device));
    if ((!size.is_none() && shape != shape_of(x)) || (type && type != x.matrix.dtype()) ||
        (!device.is_none() && to_device(device) != x.matrix.device())) {
      throw InvalidArgument(std::string(name) + ": size, dtype and device must be left out or match out, a " +
                            x.matrix.describe());
    }
    self.fill(draw, x.matrix);
    return target.result(std::move(x.matrix), x.ndim);
  };
  stream.def(name, function, "size"_a = nb::none(), "dtype"_a = nb::none(), "out"_a = nb::none(),
             nb::kw_only(), "device"_a = nb::none(), doc);
}

}  // namespace

void bind_random(nb::module_& module) {
  nb::class_<Stream> stream(module, "_Stream", "The engine's part of anymat.random.Generator.");
  stream.def(nb::init<std::uint64_t, std::uint64_t>(), "seed"_a, "position"_a = 0);
  stream.def("_state", &Stream::state);

  bind_floats(
      stream, "random", [](Random& random, const Matrix& out) { return random.uniform_from_zero(out); },
      "Floats drawn evenly from [0, 1), float64 by default.");
  bind_floats(
      stream, "standard_normal", [](Random& random, const Matrix& out) { return random.normal(out); },
      "Floats drawn from the standard normal distribution, float64 by default.");
  stream.def(
      "_fill_with_permutation",
      [](Stream& self, const Array& out) {
        self.fill([](Random& random, const Matrix& order) { return random.permutation(order); }, out.matrix);
      },
      "out"_a);
}

}  // namespace anymat::python
