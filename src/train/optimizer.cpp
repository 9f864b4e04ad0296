#include "anymat/optimizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "matrix/checks.h"
#include "matrix/queue.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "runtime/sizes.h"
#include "train/optimizer_bodies.h"

namespace anymat {

cuda::KernelSource train::step_source(DType dtype) {
  return {"train/optimizer.cu", "step",
          dtype == DType::float32 ? "#define ELEMENT float\n" : "#define ELEMENT double\n"};
}

namespace {

using train::Method;

Method method_named(std::string_view name) {
  constexpr std::array<std::string_view, 6> names{"sgd", "adagrad", "adadelta", "rmsprop", "adam", "adamax"};
  const auto place = std::ranges::find(names, name) - names.begin();
  if (place == std::ssize(names)) {
    fail<InvalidArgument>(
        "optimizer: the method must be sgd, adagrad, adadelta, rmsprop, adam or adamax, not '{}'", name);
  }
  return static_cast<Method>(place);
}

void check(const Parameter& parameter, const Matrix& model, bool descends) {
  const auto& [value, gradient, rows, is_penalized, own_step] = parameter;
  if (!is_float(value.dtype()) || !value.is_contiguous() || value.cols() >= (std::int64_t{1} << 31))
    fail<InvalidArgument>("optimizer: weights must be contiguous floats, not {}", value.describe());
  require_writable("optimizer", value);
  if (value.dtype() != model.dtype() || value.device() != model.device()) {
    fail<InvalidArgument>("optimizer: all weights must have one type and device, but there are {} and {}",
                          model.describe(), value.describe());
  }
  if (!is_omitted(rows) &&
      (rows.dtype() != DType::int32 || rows.device() != value.device() || !rows.is_contiguous()))
    fail<InvalidArgument>("optimizer: rows must be int32 beside the weights, not {}", rows.describe());
  if (!descends || is_omitted(gradient)) return;
  if (gradient.rows() != (is_omitted(rows) ? value.rows() : rows.size()) || gradient.cols() != value.cols() ||
      gradient.dtype() != value.dtype() || gradient.device() != value.device()) {
    fail<InvalidArgument>("optimizer: a gradient of {} does not suit weights of {}", gradient.describe(),
                          value.describe());
  }
}

template <class T>
bool is_aligned(const train::Slot<T>& slot) {
  const std::array<const T*, 5> arrays{slot.value, slot.first, slot.second, slot.average, slot.gradient};
  return slot.cols * sizeof(T) % 16 == 0 && std::ranges::all_of(arrays, [](const T* array) {
           return reinterpret_cast<std::uintptr_t>(array) % 16 == 0;
         });
}

template <class T>
int rows_per_block(const train::Slot<T>& slot) {
  return static_cast<int>(std::max<Int64>(1, 4 * train::step_threads / slot.cols));
}

/// Runs a kernel of optimizer.cu on all slots. The caller holds the device's queue.
template <class T>
void run_cuda(Device device, const char* entry, const train::Rule<T>& rule,
              std::span<const train::Slot<T>> slots, double* squares = nullptr) {
  cuda::Gpu& gpu = cuda::Gpu::get(device.index());
  cuda::KernelSource source = train::step_source(dtype_of<T>);
  source.entry = entry;
  const cuda::Kernel kernel = gpu.kernel(source);
  while (!slots.empty()) {
    const std::size_t count = std::min<std::size_t>(slots.size(), train::slots_per_launch);
    train::StepArguments<T> arguments{};
    arguments.rule = rule;
    arguments.squares = squares;
    int blocks = 0;
    for (std::size_t i = 0; i < count; ++i) {
      train::Slot<T>& slot = arguments.slots[i] = slots[i];
      // Weights that are one long column go four at a time.
      if (slot.cols == 1 && slot.count % 4 == 0 && slot.rows == nullptr && slot.marks == nullptr)
        slot.count /= slot.cols = 4;
      arguments.is_aligned[i] = is_aligned(slot);
      arguments.rows_per_block[i] = rows_per_block(slot);
      blocks += static_cast<int>(divide_up(slot.count, arguments.rows_per_block[i]));
      arguments.ends[i] = blocks;
    }
    gpu.launch(kernel,
               {.blocks = {static_cast<unsigned>(blocks), 1, 1},
                .threads = {train::step_threads, 1, 1},
                .starts_early = true},
               arguments);
    slots = slots.subspan(count);
    if (squares != nullptr) squares += blocks;
  }
}

/// The sum of the squares of all gradients: 1 x 1, in float64. A GPU takes one launch for many slots.
template <class T>
Matrix squared_norm(std::span<const Parameter> parameters, std::span<const train::Slot<T>> slots) {
  const Device device = parameters.front().value.device();
  if (device.is_cpu()) {
    Matrix total = Matrix::full(1, 1, 0, DType::float64, device);
    for (const Parameter& parameter : parameters) {
      if (!is_omitted(parameter.gradient)) sum(square(parameter.gradient), Axis::all, total, 1, 1);
    }
    return total;
  }
  std::int64_t blocks = 0;
  for (const train::Slot<T>& slot : slots) blocks += divide_up(slot.count, rows_per_block(slot));
  const Matrix of_blocks = Matrix::empty(1, blocks, DType::float64, device);
  {
    const auto in_order = Queue::of(device).drain();
    run_cuda<T>(device, "squares", {}, slots, static_cast<double*>(of_blocks.address()));
  }
  return sum(of_blocks);
}

/// The constants of step number `step`, from 1, but for its rate and clocks.
template <class T>
train::Rule<T> rule_of(const Optimizer& options, std::int64_t step) {
  const Method method = method_named(options.method);
  const double first = method == Method::sgd ? options.momentum : options.beta1;
  const double second = options.beta2.value_or(method == Method::adadelta  ? 0.9
                                               : method == Method::rmsprop ? 0.99
                                                                           : 0.999);
  const auto unbiased = [&](double keep) { return 1 / (1 - std::pow(keep, static_cast<double>(step))); };
  train::Rule<T> rule{};
  rule.method = method;
  rule.nesterov = options.nesterov;
  rule.l1 = static_cast<T>(options.l1);
  rule.l2 = static_cast<T>(options.l2);
  rule.epsilon = static_cast<T>(options.epsilon.value_or(method == Method::adagrad    ? 1e-10
                                                         : method == Method::adadelta ? 1e-6
                                                                                      : 1e-8));
  rule.keep_first = static_cast<T>(first);
  rule.take_first = static_cast<T>(1 - first);
  rule.keep_second = static_cast<T>(second);
  rule.take_second = static_cast<T>(1 - second);
  rule.first_correction = static_cast<T>(unbiased(first));
  rule.second_correction = static_cast<T>(method == Method::adam ? std::sqrt(unbiased(second)) : 1);
  rule.clip = static_cast<T>(options.clip_value);
  return rule;
}

/// The time in which something that fades at the rate 1 loses this share.
double time_to_lose(double share) { return share < 1 ? -std::log1p(-share) : 100; }

std::string key_of(std::size_t place, const char* part) {
  return format_text("_optimizer.{}.{}", place, part);
}

}  // namespace

void Optimizer::check_options() const {
  const auto require = [](const char* name, double value, bool fits, const char* range) {
    if (!fits || !std::isfinite(value))
      fail<InvalidArgument>("optimizer: {} must be {}, not {}", name, range, value);
  };
  for (const auto& [name, value] : {std::pair{"learning_rate", learning_rate},
                                    {"l1", l1},
                                    {"l2", l2},
                                    {"clip_norm", clip_norm},
                                    {"clip_value", clip_value},
                                    {"warmup_steps", static_cast<double>(warmup_steps)},
                                    {"average_after", static_cast<double>(average_after)}}) {
    require(name, value, value >= 0, "at least 0");
  }
  for (const auto& [name, value] :
       {std::pair{"momentum", momentum}, {"beta1", beta1}, {"beta2", beta2.value_or(0)}})
    require(name, value, value >= 0 && value < 1, "at least 0 and below 1");
  for (const auto& [name, value] : {std::pair{"decay", decay}, {"averaging", averaging}})
    require(name, value, value >= 0 && value <= 1, "from 0 to 1");
  require("epsilon", epsilon.value_or(1), epsilon.value_or(1) > 0, "above 0");
  require("schedule_steps", static_cast<double>(schedule_steps), schedule_steps > 0, "at least 1");
  if (schedule == "exponential" || schedule == "step")
    require("decay", decay, decay > 0, "above 0 in this schedule");
  method_named(method);
  rate();
}

double Optimizer::rate() const {
  const double u = static_cast<double>(std::max<std::int64_t>(0, steps_ - warmup_steps)) /
                   static_cast<double>(schedule_steps);
  const double top =
      learning_rate *
      (steps_ < warmup_steps ? static_cast<double>(steps_ + 1) / static_cast<double>(warmup_steps) : 1);
  if (schedule == "constant") return top;
  if (schedule == "linear") return top * std::lerp(1.0, decay, std::min(u, 1.0));
  if (schedule == "cosine")
    return top * std::lerp(decay, 1.0, (1 + std::cos(std::numbers::pi * std::min(u, 1.0))) / 2);
  if (schedule == "exponential") return top * std::pow(decay, u);
  if (schedule == "step") return top * std::pow(decay, std::floor(u));
  if (schedule == "inverse") return top / (1 + u);
  if (schedule == "inverse_sqrt") return top / std::sqrt(1 + u);
  fail<InvalidArgument>(
      "optimizer: the schedule must be constant, linear, cosine, exponential, step, inverse or inverse_sqrt, "
      "not '{}'",
      schedule);
}

Optimizer::State& Optimizer::state_for(std::size_t place, const Parameter& parameter) {
  if (states_.size() <= place) states_.resize(place + 1);
  State& state = states_[place];
  const Matrix& value = parameter.value;
  const auto fetch = [&](Matrix& part, std::int64_t cols, DType dtype, bool is_needed) {
    if (is_omitted(part)) {
      if (is_needed) part = Matrix::full(value.rows(), cols, 0, dtype, value.device());
      return;
    }
    if (part.rows() != value.rows() || part.cols() != cols || part.dtype() != dtype) {
      fail<InvalidArgument>("optimizer: parameter {} is {}, but its state is {}; use a new optimizer", place,
                            value.describe(), part.describe());
    }
    part = part.to(value.device());
  };
  const Method rule = method_named(method);
  fetch(state.first, value.cols(), value.dtype(),
        rule == Method::sgd ? momentum > 0 : rule != Method::adagrad && rule != Method::rmsprop);
  fetch(state.second, value.cols(), value.dtype(), rule != Method::sgd);
  if (is_omitted(state.average) && averaging > 0 && steps_ >= average_after) state.average = value.copy();
  fetch(state.average, value.cols(), value.dtype(), false);
  if (is_omitted(state.marks) && !is_omitted(parameter.rows) &&
      (averaging > 0 || (parameter.is_penalized && l1 + l2 > 0))) {
    state.marks = Matrix::empty(value.rows(), 2, DType::float64, value.device());
    state.marks.assign(Matrix::from<double>({decay_clock_, average_clock_}, 1, 2));
  }
  fetch(state.marks, 2, DType::float64, false);
  return state;
}

template <class T>
void Optimizer::run(std::size_t first_place, std::span<const Parameter> parameters, bool descends) {
  train::Rule<T> rule = rule_of<T>(*this, std::max<std::int64_t>(1, steps_ + (descends ? 1 : 0)));
  rule.descends = descends;
  rule.clocks[0] = rule.next_clocks[0] = decay_clock_;
  rule.clocks[1] = rule.next_clocks[1] = average_clock_;
  // These live until the work is issued.
  std::vector<Matrix> held;
  if (descends) {
    const double now = rate(), averaged = static_cast<double>(steps_ + 1 - average_after);
    rule.rate = static_cast<T>(now);
    rule.next_clocks[0] += l2 > 0 ? time_to_lose(now * l2) / l2 : now;
    if (averaging > 0 && averaged > 0) {
      const double weight =
          averaging == 1 ? 1 / averaged : (1 - averaging) / (1 - std::pow(averaging, averaged));
      rule.average_weight = static_cast<T>(weight);
      rule.next_clocks[1] += time_to_lose(weight);
    }
  }

  std::vector<train::Slot<T>> slots;
  std::vector<Buffer*> written;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto& [value, gradient, rows, is_penalized, own_step] = parameters[i];
    if (descends && is_omitted(gradient) && own_step == nullptr) continue;
    const State& state = state_for(first_place + i, parameters[i]);
    const auto array = [](const Matrix& matrix) { return static_cast<T*>(matrix.address()); };
    train::Slot<T> slot{
        .value = array(value),
        .first = array(state.first),
        .second = array(state.second),
        .average = array(state.average),
        .gradient =
            array(!descends || gradient.is_contiguous() ? gradient : held.emplace_back(gradient.copy())),
        .rows = static_cast<const int*>(rows.address()),
        .marks = static_cast<double*>(state.marks.address()),
        .count = is_omitted(rows) ? value.rows() : rows.size(),
        .cols = value.cols(),
        .is_penalized = is_penalized && l1 + l2 > 0};
    if (slot.count * slot.cols == 0) continue;
    if constexpr (dtype_of<T> == DType::float32) {
      if (descends && own_step != nullptr) {
        own_step->take(rule, slot);
        written.push_back(value.buffer().get());
        continue;
      }
    }
    if (slot.rows == nullptr && slot.marks == nullptr) slot.count *= std::exchange(slot.cols, 1);
    slots.push_back(slot);
    // Catching up changes no weight that anyone has read.
    if (descends) written.push_back(value.buffer().get());
  }

  if (descends && clip_norm > 0) {
    const Matrix factor = minimum(clip_norm / (sqrt(squared_norm<T>(parameters, slots)) + 1e-6), 1.0);
    rule.factor = static_cast<const T*>(held.emplace_back(factor.astype(dtype_of<T>)).address());
  }

  const Device device = parameters.front().value.device();
  const auto in_order = Queue::of(device).drain();
  for (Buffer* buffer : written) buffer->note_write();
  if (device.is_cpu()) {
    cpu::dispatch([&]<cpu::Isa isa> { train::step_simd<isa, T>(rule, slots); });
  } else {
    run_cuda<T>(device, "step", rule, slots);
  }
  decay_clock_ = rule.next_clocks[0];
  average_clock_ = rule.next_clocks[1];
}

void Optimizer::step(std::span<const Parameter> parameters) {
  check_options();
  if (parameters.empty()) return;
  const Matrix& model = parameters.front().value;
  for (const Parameter& parameter : parameters) check(parameter, model, true);
  model.dtype() == DType::float32 ? run<float>(0, parameters, true) : run<double>(0, parameters, true);
  ++steps_;
}

void Optimizer::catch_up(std::size_t place, const Parameter& parameter) {
  if (place >= states_.size() || is_omitted(states_[place].marks)) return;
  check(parameter, parameter.value, false);
  parameter.value.dtype() == DType::float32 ? run<float>(place, {&parameter, 1}, false)
                                            : run<double>(place, {&parameter, 1}, false);
}

void Optimizer::catch_up(std::span<const Parameter> parameters) {
  for (std::size_t place = 0; place < parameters.size(); ++place)
    catch_up(place, {.value = parameters[place].value, .is_penalized = parameters[place].is_penalized});
}

Matrix Optimizer::average(std::size_t place, const Parameter& parameter) {
  catch_up(place, {.value = parameter.value, .is_penalized = parameter.is_penalized});
  const bool has_one = place < states_.size() && !is_omitted(states_[place].average);
  return has_one ? states_[place].average.to(parameter.value.device()) : parameter.value;
}

void Optimizer::store(Record& record) const {
  record["_optimizer.steps"] = steps_;
  record["_optimizer.parameters"] = static_cast<std::int64_t>(states_.size());
  record["_optimizer.clocks"] = Matrix::from<double>({decay_clock_, average_clock_}, 1, 2);
  for (std::size_t place = 0; place < states_.size(); ++place) {
    const State& state = states_[place];
    for (const auto& [name, part] : {std::pair{"first", &state.first},
                                     {"second", &state.second},
                                     {"average", &state.average},
                                     {"marks", &state.marks}}) {
      if (!is_omitted(*part)) record[key_of(place, name)] = *part;
    }
  }
}

void Optimizer::restore(const Record& record) {
  const auto count = value_in<std::int64_t>(record, "_optimizer.parameters");
  const auto steps = value_in<std::int64_t>(record, "_optimizer.steps");
  const auto clocks = value_in<Matrix>(record, "_optimizer.clocks").to_vector<double>();
  if (count < 0 || count > (1 << 20) || steps < 0 || clocks.size() != 2)
    fail("the optimizer's saved state is damaged; train again");
  states_.assign(count, {});
  for (std::size_t place = 0; place < states_.size(); ++place) {
    State& state = states_[place];
    for (const auto& [name, part] : {std::pair{"first", &state.first},
                                     {"second", &state.second},
                                     {"average", &state.average},
                                     {"marks", &state.marks}}) {
      if (record.contains(key_of(place, name))) *part = value_in<Matrix>(record, key_of(place, name)).copy();
    }
  }
  steps_ = steps;
  decay_clock_ = clocks[0];
  average_clock_ = clocks[1];
}

}  // namespace anymat
