#pragma once

// The rules of descent. V is a scalar of type T, or on the CPU a batch of them.

#include "matrix/functors_shared.h"

namespace anymat::train {

enum class Method : unsigned char { sgd, adagrad, adadelta, rmsprop, adam, adamax };

/// One step's constants.
template <class T>
struct Rule {
  Method method;
  /// Else it only catches up.
  bool descends, nesterov;
  T rate, l1, l2, epsilon;
  /// `keep_first` is sgd's momentum too. The `take`s are 1 less the `keep`s, rounded from float64.
  T keep_first, take_first, keep_second, take_second;
  /// What undoes the bias of the first moment, and of the root of the second.
  T first_correction, second_correction;
  /// A bound on each element, or 0; and the factor that bounds the norm, or null.
  T clip;
  const T* factor;
  T average_weight;
  /// Of decay and of averaging, before this step and after it.
  double clocks[2], next_clocks[2];
};

/// One parameter. What it does not need is null.
template <class T>
struct Slot {
  T *value, *first, *second, *average;
  const T* gradient;
  const int* rows;
  /// Two clocks for each row.
  double* marks;
  /// The rows to update, and their width.
  Int64 count, cols;
  bool is_penalized;
};

template <class V>
struct Weight {
  V value, first, second, average;
};

/// Moments and weights that fade would become denormal, which some CPUs are a hundred times slower with.
template <class T, class V>
V flushed(V x) {
  using namespace element;
  return select(fabs(x) < V(T(sizeof(T) == 4 ? 1e-32 : 1e-290)), V(T(0)), x);
}

/// What the rate is divided by for this weight.
template <class T, class V>
V divisor(const Rule<T>& rule, const Weight<V>& w) {
  switch (rule.method) {
    case Method::sgd:
      return V(rule.take_first);
    case Method::adadelta:
      return sqrt((w.second + rule.epsilon) / (w.first + rule.epsilon));
    case Method::adamax:
      return w.second;
    default:
      return sqrt(w.second) * rule.second_correction + rule.epsilon;
  }
}

/// 1 - e^-time: the share that fades. Times are mostly short, and then a few terms are exact in float32.
template <class T, class V>
V faded(V time) {
  using namespace element;
  if constexpr (sizeof(T) == 4) {
    const V series = time * polynomial(time, 1.0F, -1.0F / 2, 1.0F / 6, -1.0F / 24, 1.0F / 120, -1.0F / 720);
    const auto is_long = time > V(0.25F);
    if constexpr (sizeof(V) > 4) {
      return any(is_long) ? select(is_long, V(1.0F) - exp(-time), series) : series;
    } else {
      return is_long ? 1 - exp(-time) : series;
    }
  } else {
    return -expm1(-time);
  }
}

/// Makes up for steps that a row has missed, given how far the clocks have run since.
template <class T, class V>
void catch_up(const Rule<T>& rule, const Slot<T>& slot, Weight<V>& w, V decay_time, V average_time) {
  using namespace element;
  const V before = w.value;
  if (slot.is_penalized) {
    const V pull = fabs(before) * rule.l2 + rule.l1;
    V by = divisor(rule, w);
    // The penalty would have entered the moments, so it moves no weight faster than the rate.
    if (rule.method != Method::sgd && rule.method != Method::adadelta)
      by = select(by > pull, by, pull + rule.epsilon);
    V time = decay_time / by;
    if (rule.l2 > 0) time = faded<T>(time * rule.l2) * (1 / rule.l2);
    w.value = flushed<T>(functor::soft_threshold_op::of(before, pull * time));
  }
  if (slot.average != nullptr)
    w.average = w.average + ((before + w.value) * T(0.5) - w.average) * faded<T>(average_time);
}

template <class T, class V>
void descend(const Rule<T>& rule, const Slot<T>& slot, Weight<V>& w, V gradient) {
  using namespace element;
  V g = rule.factor != nullptr ? gradient * *rule.factor : gradient;
  if (rule.clip > 0) g = functor::clip_op::of(g, V(-rule.clip), V(rule.clip));
  if (slot.is_penalized) g = g + w.value * rule.l2;

  if (rule.method == Method::adagrad) {
    w.second = w.second + g * g;
  } else if (rule.method == Method::adamax) {
    w.second = functor::maximum_op::of(w.second * rule.keep_second, V(fabs(g) + rule.epsilon));
  } else if (rule.method != Method::sgd) {
    w.second = flushed<T>(w.second * rule.keep_second + g * g * rule.take_second);
  }

  V move = g;
  const V by = divisor(rule, w);
  if (rule.method == Method::adam || rule.method == Method::adamax) {
    w.first = flushed<T>(w.first + (g - w.first) * rule.take_first);
    move = w.first * rule.first_correction / by;
  } else if (rule.method != Method::sgd) {
    move = g / by;
    if (rule.method == Method::adadelta)
      w.first = flushed<T>(w.first * rule.keep_second + move * move * rule.take_second);
  } else if (slot.first != nullptr) {
    w.first = flushed<T>(w.first * rule.keep_first + g);
    move = rule.nesterov ? g + w.first * rule.keep_first : w.first;
  }

  w.value = w.value - move * rule.rate;
  if (slot.is_penalized) {
    if (rule.l1 > 0) w.value = functor::soft_threshold_op::of(w.value, V(rule.rate * rule.l1) / by);
    w.value = flushed<T>(w.value);
  }
  if (slot.average == nullptr) return;
  // An infinite weight, such as a forbidden transition, stays so.
  w.average = select(w.average == w.value, w.value, w.average + (w.value - w.average) * rule.average_weight);
}

constexpr int slots_per_launch = 32, step_threads = 256;

/// The argument of optimizer.cu.
template <class T>
struct StepArguments {
  Rule<T> rule;
  Slot<T> slots[slots_per_launch];
  /// The first thread block past each slot's, and the rows that each of its blocks takes.
  int ends[slots_per_launch], rows_per_block[slots_per_launch];
  /// Whether a slot's rows are made of aligned pieces of 16 bytes.
  bool is_aligned[slots_per_launch];
  /// For each thread block, where `squares` leaves the sum of those of its gradients.
  double* squares;
};

}  // namespace anymat::train
