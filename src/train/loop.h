#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "train/batches.h"
#include "train/checkpoints.h"

namespace anymat::train {

/// One run of an algorithm on one model. It works on matrices of its own, so that a failure changes nothing.
class Training {
 public:
  Training() = default;
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;
  virtual ~Training() = default;

  /// One of these two comes first: afresh, or from what publish() once left in the model.
  virtual void start() = 0;
  virtual void resume() = 0;

  /// Makes about one pass, and returns whether it has converged.
  virtual bool iterate() = 0;
  /// Unless the user says otherwise.
  virtual std::int64_t most_iterations() const = 0;
  /// Whether that number is a limit that should not be reached, rather than a plan.
  virtual bool should_converge() const { return true; }
  /// What the user can do if it is reached.
  virtual const char* cure() const { return "raise max_iter"; }

  /// Gives the model its results so far, and what is needed to resume.
  virtual void publish() = 0;
  virtual void finish() { publish(); }
};

/// The training loop: iterations, progress, the held-out score and checkpoints.
class Loop {
 public:
  struct Outcome {
    std::int64_t iterations;
    bool has_converged;
  };

  Loop(Model& model, Batches& data, Checkpoints& checkpoints, std::uint64_t seed)
      : model_(model), data_(data), checkpoints_(checkpoints), seed_(seed) {}

  Batches& data() const { return data_; }

  /// Describes the published model's quality on other data. It is given a tenth of the time at most.
  std::function<std::string()> validate;

  /// With `continues`, the model's present state is the start. `most` is 0 for the training's own number.
  Outcome run(Training& training, std::int64_t most, bool continues);

  /// For Training::iterate(): an epoch, with checkpoints between its steps. False if `step` ended it early.
  bool for_each_minibatch(std::int64_t size, const std::function<bool(const Batch&)>& step);

 private:
  bool resume_from_checkpoint();
  void checkpoint_if_due();
  void validate_if_due();

  Model& model_;
  Batches& data_;
  Checkpoints& checkpoints_;
  std::uint64_t seed_;
  Training* training_ = nullptr;
  std::int64_t iteration_ = 0, step_ = 0;
  std::string quality_;
  std::chrono::steady_clock::time_point next_validation_;
};

}  // namespace anymat::train
