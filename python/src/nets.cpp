// What anymat.nets is built on.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "anymat/nets_layers.h"
#include "anymat/nets_training.h"
#include "anymat/terminal.h"
#include "bindings.h"
#include "conversion.h"
#include "devices.h"
#include "long_work.h"
#include "numpy_names.h"

namespace anymat::python {
namespace {

using namespace nets;
using Var = const Variable&;
using Cuts = const Sequences&;

/// Around each call that computes. Other Python threads run meanwhile, but one at a time uses the tape.
class OnTape {
  static std::mutex& mutex() {
    static std::mutex one;
    return one;
  }

  ReleasedGil released_;
  std::scoped_lock<std::mutex> lock_{mutex()};
};

using Computes = nb::call_guard<OnTape>;

/// Draws first weights and dropout masks, under OnTape.
Random stream;
/// For weights that are replaced at once, so that copying a network changes no later draw.
Random side_stream;

/// Needs the GIL.
Setup setup_for(const DeviceName& device, const DTypeLike& dtype) {
  return {stream, to_device(device), to_dtype(dtype).value_or(DType::float32)};
}

std::vector<std::int64_t> ids_in(const Array& ids) { return ids.matrix.to_vector<std::int64_t>(); }

Axis axis_of(std::optional<int> axis) { return !axis ? Axis::all : *axis == 0 ? Axis::rows : Axis::cols; }

void bind_variables(nb::module_& module) {
  nb::class_<Variable>(module, "_Variable")
      .def(nb::init<>())
      .def_static(
          "of",
          [](const Array& x, bool is_trained, bool is_penalized) {
            return is_trained ? Variable::trainable(x.matrix, is_penalized) : Variable(x.matrix);
          },
          Computes())
      .def_prop_ro("shape", [](Var x) { return std::pair(x.stored().rows(), x.stored().cols()); })
      .def_prop_ro("needs_gradient", &Variable::needs_gradient)
      .def_prop_ro("is_weights", &Variable::is_weights)
      .def("is_like",
           [](Var a, Var b) {
             return a.stored().dtype() == b.stored().dtype() && a.stored().device() == b.stored().device();
           })
      .def("stored", [](Var x) { return Array{x.stored()}; })
      .def(
          "value", [](Var x) { return Array{x.value()}; }, Computes())
      .def(
          "assign", [](Var x, const Array& values) { x.value().assign(values.matrix); }, Computes())
      .def(
          "gradient",
          [](Var x) {
            const Matrix gradient = x.gradient();
            return gradient.buffer() ? std::optional(Array{gradient.copy()}) : std::nullopt;
          },
          Computes())
      .def("clear_gradient", &Variable::clear_gradient, Computes())
      .def("backward", &Variable::backward, Computes())
      .def(
          "add", [](Var a, Var b) { return a + b; }, Computes())
      .def(
          "subtract", [](Var a, Var b) { return a - b; }, Computes())
      .def(
          "multiply", [](Var a, Var b) { return a * b; }, Computes())
      .def(
          "divide", [](Var a, Var b) { return a / b; }, Computes())
      .def(
          "matmul", [](Var a, Var b) { return matmul(a, b); }, Computes())
      .def("squared_error", &squared_error, Computes())
      .def("transpose", &transpose, Computes())
      .def("tanh", &nets::tanh, Computes())
      .def("sigmoid", &nets::sigmoid, Computes())
      .def("relu", &relu, Computes())
      .def("exp", &nets::exp, Computes())
      .def("log", &nets::log, Computes())
      .def("softmax", &nets::softmax, Computes())
      .def(
          "sum", [](Var x, std::optional<int> axis) { return sum(x, axis_of(axis)); }, "axis"_a.none(),
          Computes())
      .def(
          "mean", [](Var x, std::optional<int> axis) { return mean(x, axis_of(axis)); }, "axis"_a.none(),
          Computes())
      .def(
          "slice",
          [](Var x, int axis, std::int64_t begin, std::int64_t end) {
            return slice(x, axis_of(axis), begin, end);
          },
          Computes())
      .def_static(
          "concatenate",
          [](const std::vector<Variable>& parts, int axis) { return concatenate(parts, axis_of(axis)); },
          Computes())
      .def(
          "dropout", [](Var x, double share) { return dropout(x, share, stream); }, Computes())
      .def(
          "cross_entropy", [](Var x, const Array& classes) { return cross_entropy(x, ids_in(classes)); },
          Computes());

  module.def("_set_recording", set_recording);
  module.def(
      "_seed_networks", [](std::uint64_t seed, std::uint64_t position) { stream = Random(seed, position); },
      Computes());
}

void bind_sequences(nb::module_& module) {
  nb::enum_<Pooling>(module, "_Pooling")
      .value("first", Pooling::first)
      .value("last", Pooling::last)
      .value("sum", Pooling::sum)
      .value("mean", Pooling::mean)
      .value("max", Pooling::max);
  nb::class_<Sequences>(module, "_Sequences")
      .def(nb::init<std::vector<std::int64_t>>())
      .def_prop_ro("tokens", &Sequences::tokens)
      .def(
          "pool", [](Cuts cuts, Var x, Pooling pooling) { return pool({x, cuts}, pooling); }, Computes())
      .def(
          "expand", [](Cuts cuts, Var rows) { return expand(rows, cuts).values(); }, Computes())
      .def(
          "softmax", [](Cuts cuts, Var x) { return sequence_softmax({x, cuts}).values(); }, Computes())
      .def(
          "window",
          [](Cuts cuts, Var x, std::int64_t size, std::int64_t before) {
            return context_window({x, cuts}, size, before).values();
          },
          Computes());
}

void bind_layers(nb::module_& module) {
  using Size = std::int64_t;
  nb::class_<Setup>(module, "_Setup")
      .def(
          "__init__",
          [](Setup* self, const DeviceName& device, const DTypeLike& dtype) {
            new (self) Setup(setup_for(device, dtype));
          },
          "device"_a.none(), "dtype"_a.none())
      .def_static("aside", [] { return Setup{side_stream}; });
  nb::class_<Layer>(module, "_Layer")
      .def(
          "set_weights",
          [](Layer& layer, const std::vector<Variable>& weights) { layer.set_weights(weights); }, Computes())
      .def("weights", [](const Layer& layer) {
        std::vector<std::tuple<std::string, Variable, bool>> all;
        for (const Weights& own : layer.weights()) all.emplace_back(own.name, own.variable, own.is_vector);
        return all;
      });
  nb::class_<Embedding, Layer>(module, "_Embedding")
      .def(nb::init<Size, Size, const Setup&, double>(), Computes())
      .def(
          "__call__",
          [](const Embedding& layer, const Array& ids) {
            return layer(ids_in(ids), ids.ndim == 2 ? ids.matrix.cols() : 1);
          },
          Computes());
  nb::class_<Linear, Layer>(module, "_Linear")
      .def(nb::init<Size, Size, const Setup&, bool>(), Computes())
      .def("__call__", &Linear::operator(), Computes());
  nb::class_<Convolution, Layer>(module, "_Convolution")
      .def(nb::init<Size, Size, Size, const Setup&, bool>(), Computes())
      .def(
          "__call__", [](const Convolution& layer, Var x, Cuts cuts) { return layer({x, cuts}).values(); },
          Computes());
  nb::class_<CRF, Layer>(module, "_CRF")
      .def(nb::init<Size, const Setup&>(), Computes())
      .def(
          "loss",
          [](const CRF& layer, Var x, Cuts cuts, const Array& tags) {
            return layer.loss({x, cuts}, ids_in(tags));
          },
          Computes())
      .def(
          "decode", [](const CRF& layer, Var x, Cuts cuts) { return Array{layer.decode({x, cuts}).t(), 1}; },
          Computes());

  const auto make = [](Recurrent* self, const std::string& cell, Size inputs, Size hidden, Size layers,
                       bool bidirectional, bool reverse, bool bias, bool peepholes, double share,
                       bool full_precision, bool per_step, const Setup& setup) {
    using recurrent::Direction;
    const Direction direction = bidirectional ? Direction::both
                                : reverse     ? Direction::reverse
                                              : Direction::forward;
    new (self) Recurrent({recurrent::parse_cell(cell), inputs, hidden, layers, direction, bias, peepholes,
                          share, full_precision, per_step},
                         setup);
  };
  const auto run = [](const Recurrent& layer, Var x, Cuts cuts, Var hidden, Var cell, bool drops,
                      bool with_cells) {
    const auto [output, state, cells] =
        layer({x, cuts}, {hidden, cell}, drops ? &stream : nullptr, with_cells);
    return std::tuple(output.values(), state.hidden, state.cell, cells);
  };
  nb::class_<Recurrent, Layer>(module, "_RecurrentLayer")
      .def("__init__", make, Computes())
      .def("__call__", run, Computes());
}

void bind_training(nb::module_& module) {
  nb::class_<Optimizer>(module, "_Optimizer")
      .def(nb::init<>())
      .def_rw("method", &Optimizer::method)
      .def_rw("schedule", &Optimizer::schedule)
      .def_rw("lr", &Optimizer::learning_rate)
      .def_rw("l1", &Optimizer::l1)
      .def_rw("weight_decay", &Optimizer::l2)
      .def_rw("momentum", &Optimizer::momentum)
      .def_rw("beta1", &Optimizer::beta1)
      .def_rw("clip_norm", &Optimizer::clip_norm)
      .def_rw("clip_value", &Optimizer::clip_value)
      .def_rw("decay", &Optimizer::decay)
      .def_rw("averaging", &Optimizer::averaging)
      .def_rw("beta2", &Optimizer::beta2)
      .def_rw("eps", &Optimizer::epsilon)
      .def_rw("nesterov", &Optimizer::nesterov)
      .def_rw("warmup_steps", &Optimizer::warmup_steps)
      .def_rw("schedule_steps", &Optimizer::schedule_steps)
      .def_rw("average_after", &Optimizer::average_after)
      .def("rate", &Optimizer::rate)
      .def("steps", &Optimizer::steps);
  nb::class_<Descent>(module, "_Descent")
      .def(nb::init<std::vector<Variable>, const Optimizer&, bool>(), Computes())
      .def("options", &Descent::optimizer, nb::rv_policy::reference_internal)
      .def(
          "step", [](const Descent& descent) { descent.step(); }, Computes())
      .def("clear_gradients", &Descent::clear_gradients, Computes())
      .def("use_averages", &Descent::use_averages, Computes())
      .def(
          "save",
          [](const Descent& descent, const std::string& path) {
            Record record{{"seed", static_cast<std::int64_t>(stream.seed())},
                          {"position", static_cast<std::int64_t>(stream.position())}};
            descent.store(record);
            io::write_record(path_from_utf8(path), record);
          },
          Computes())
      .def(
          "load",
          [](const Descent& descent, const std::string& path) {
            const Record record = io::read_record(path_from_utf8(path));
            descent.restore(record);
            stream =
                Random(value_in<std::int64_t>(record, "seed"), value_in<std::int64_t>(record, "position"));
          },
          Computes());

  const auto triple = [](const Quality& quality) {
    return std::tuple(quality.precision, quality.recall, quality.f1);
  };
  module.def("_error_rate", error_rate);
  module.def(
      "_class_quality",
      [=](const Names& truth, const Names& found, const std::optional<std::string>& positive) {
        return triple(positive ? class_quality(truth, found, *positive) : class_quality(truth, found));
      },
      "truth"_a, "found"_a, "positive"_a.none());
  module.def("_chunk_quality", [=](const Names& truth, const Names& found, Cuts cuts) {
    return triple(chunk_quality(truth, found, cuts));
  });
  module.def("_auc", [](const Names& truth, const std::vector<double>& scores, const std::string& positive) {
    return auc(truth, scores, positive);
  });
}

}  // namespace

void bind_nets(nb::module_& module) {
  bind_variables(module);
  bind_sequences(module);
  bind_layers(module);
  bind_training(module);
}

}  // namespace anymat::python
