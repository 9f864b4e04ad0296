#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "anymat/export.h"
#include "anymat/matrix.h"
#include "anymat/record.h"

namespace anymat {

namespace train {
struct OwnStep;
}

/// Weights, and the gradient of the loss for them.
struct Parameter {
  /// Contiguous floats.
  Matrix value;
  /// Of the shape of `value`, or with a row for each of `rows`. With none, a step passes the weights by.
  Matrix gradient{};
  /// If given, a row of distinct int32 on the same device, in range: no other row is touched.
  Matrix rows{};
  bool is_penalized = true;
  /// For kernels: in place of a gradient, what works it out and takes the step.
  const train::OwnStep* own_step = nullptr;
};

/// One rule of descent, with its penalties, for the learners and the networks alike. The formulas are
/// PyTorch's. A row that a step leaves out keeps its moments, and gets the decay that it has missed when it
/// is next touched: exactly under plain sgd, and else at the step size that its moments give it.
class ANYMAT_API Optimizer {
 public:
  /// sgd, adagrad, adadelta, rmsprop, adam or adamax.
  std::string method = "adam";
  double learning_rate = 1e-3;
  /// The loss gains l1 |w| + l2 w^2 / 2. The first is applied after each step, so that weights reach 0.
  double l1 = 0, l2 = 0;

  /// Of sgd.
  double momentum = 0;
  bool nesterov = false;
  /// What the means of gradients and of their squares keep at each step. By default the second is 0.9 for
  /// adadelta, 0.99 for rmsprop and else 0.999.
  double beta1 = 0.9;
  std::optional<double> beta2{};
  /// By default 1e-10 for adagrad, 1e-6 for adadelta and else 1e-8.
  std::optional<double> epsilon{};

  /// Bounds on the norm of all gradients together, and then on each element; 0 for none.
  double clip_norm = 0, clip_value = 0;

  /// The rate rises evenly for `warmup_steps`. Then, with u the later steps over `schedule_steps`, it is
  /// learning_rate times: 1 (constant); from 1 down to `decay` at u = 1 (linear, cosine); decay^u
  /// (exponential); decay^floor(u) (step); 1 / (1 + u) (inverse); or the root of that (inverse_sqrt).
  std::string schedule = "constant";
  std::int64_t warmup_steps = 0, schedule_steps = 1;
  double decay = 0;

  /// Above 0, a mean of the weights after each step is kept, in which each step counts this much less than
  /// the next: 1 gives the plain mean. It leaves out the first `average_after` steps.
  double averaging = 0;
  std::int64_t average_after = 0;

  /// Throws InvalidArgument for an option that is out of its range.
  void check_options() const;

  /// Each call gives the same parameters in the same order, all of one type and device. It does not wait for
  /// a GPU.
  void step(std::span<const Parameter> parameters);
  /// Applies the decay that untouched rows have missed. Call it before the weights are read or saved, but not
  /// for a checkpoint: store() keeps what is owed.
  void catch_up(std::span<const Parameter> parameters);
  /// The same for the parameter in that place, and only for its `rows` if it has any: before they are used.
  void catch_up(std::size_t place, const Parameter& parameter);

  /// The steps so far, and the rate of the next.
  std::int64_t steps() const { return steps_; }
  double rate() const;
  /// The mean of the parameter in that place, caught up; its own weights while there is none.
  Matrix average(std::size_t place, const Parameter& parameter);

  /// Its state, under names that start with "_optimizer.". It moves to the parameters' device at the next
  /// step. The record shares the matrices, which later steps change.
  void store(Record& record) const;
  void restore(const Record& record);

 private:
  struct State {
    /// `marks` has the two clocks as they were when each row was last touched.
    Matrix first, second, average, marks;
  };

  State& state_for(std::size_t place, const Parameter& parameter);
  template <class T>
  void run(std::size_t first_place, std::span<const Parameter> parameters, bool descends);

  std::vector<State> states_;
  std::int64_t steps_ = 0;
  /// The decay and the averaging that a row untouched since the start has missed.
  double decay_clock_ = 0, average_clock_ = 0;
};

}  // namespace anymat
