#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "anymat/progress.h"
#include "anymat/ranks.h"
#include "anymat/source.h"
#include "train/batch.h"
#include "train/sums.h"

namespace anymat::train {

/// What an algorithm asks of its batches.
struct Needs {
  /// About how many numbers it works out for each row.
  std::int64_t width = 1;
  /// It reads dense features twice in a row, so on the CPU a batch should stay in cache.
  bool rereads = false;
  /// Dense floats are made sparse.
  bool sparse = false;
  bool non_negative = false;
  bool takes_weights = false;
  /// y has a column for each class.
  bool has_marks = false;
  /// It takes minibatches, whose rows should come from far apart.
  bool mixed = false;
  /// Fits and predictions never hold `width` numbers for all rows at once, so on a GPU their batches can be
  /// longer.
  bool works_in_slices = false;
  /// About how many numbers it keeps for each row of data that stays on a GPU.
  std::int64_t kept = 0;
};

/// A source, checked and brought to a device. Data that fits stays there; otherwise each pass reads it again,
/// a block ahead of the work.
class Batches {
 public:
  Batches(io::Source& source, Device device, Needs needs, Ranks& ranks, Progress& progress);

  const io::Schema& schema() const { return source_.schema(); }
  const io::Source::Extent& extent() const { return source_.extent(); }
  std::int64_t total_rows() const { return extent().total_rows; }
  /// No rows, on the device.
  const Batch& layout() const { return layout_; }
  std::int64_t features() const { return layout_.x.cols(); }
  /// Of the numbers to compute with: the features, or the ratings that go with pairs of ids.
  DType dtype() const;
  Device device() const { return layout_.x.device(); }
  /// Whether batches stay on the device, so that it pays to remember something for each row.
  bool is_resident() const { return is_resident_; }
  Exchanges& ranks() const { return ranks_; }
  Progress& progress() const { return progress_; }

  /// Whether tables so wide should be rounded for so many nonzeros. All ranks call it, and get one answer.
  bool gains_by_rounding(double nonzeros, std::int64_t width) const;

  Matrix zeros(std::int64_t rows, std::int64_t cols, std::optional<DType> type = {}) const;
  /// x on the device, row-major and of dtype(). It may be x itself.
  Matrix placed(const Matrix& x) const;
  /// Replaces contiguous floats by their sum over the ranks, and returns them.
  Matrix sum_over_ranks(const Matrix& x) const { return finish(PendingSum(ranks_, x)); }
  /// In the step of a minibatch, the wait is used to make the next one.
  Matrix finish(const PendingSum& sum) const { return sum.finish(make_next_); }
  /// The rows that each rank gives, in their order, on the CPU.
  Features stack_over_ranks(const Features& own) const;

  /// This rank's rows in order, in the same batches each time.
  void for_each(const std::function<void(const Batch&)>& use);
  /// The same where `use` adds all features to `sums`. Those show NaN and infinity, which saves a search.
  void add_up(const Matrix& sums, const std::function<void(const Batch&)>& use);

  /// All rows in a seeded order, about `size` at a time over all ranks. Every rank takes each step, with an
  /// empty batch if it has run out. It starts at `first_step`, and ends early if `use` returns false.
  void for_each_minibatch(std::int64_t size, std::uint64_t seed, std::int64_t epoch, std::int64_t first_step,
                          const std::function<bool(const Batch&)>& use);

  /// Told the share of a pass that is done, after each batch.
  std::function<void(double)> on_batch = [](double) {};

 private:
  /// Blocks that are joined.
  using Group = std::vector<std::size_t>;

  std::vector<Group> groups_in(const std::vector<std::size_t>& order) const;
  std::int64_t rows_of(const Group& group) const;
  /// Calls use(place, samples) for the groups from `first` on, until it returns false.
  void read(const std::vector<Group>& groups, std::size_t first,
            const std::function<bool(std::size_t, const io::Samples&)>& use);
  io::Samples join(const Group& group, std::vector<io::Samples> blocks);
  const std::vector<io::Samples>& resident_groups();
  void cut(const io::Samples& group, Batch& next, const std::function<void(const Batch&)>& use) const;
  Batch to_batch(const io::Samples& samples) const;
  /// Returns use(batch), during which `make_next` may be called.
  bool take_step(const Batch& batch, const std::function<bool(const Batch&)>& use,
                 std::function<void()> make_next);

  io::Source& source_;
  Needs needs_;
  mutable Exchanges ranks_;
  Progress& progress_;
  Batch layout_;
  bool is_resident_ = false, keeps_minibatches_ = false, is_adding_up_ = false;
  std::int64_t own_rows_ = 0, group_bytes_ = 0, batch_rows_ = 0;
  std::vector<std::int64_t> first_rows_;
  std::vector<bool> is_checked_;
  std::vector<io::Samples> groups_;
  std::vector<Batch> batches_;
  std::vector<std::shared_ptr<const Batch>> minibatches_;
  /// Set only during a step.
  std::function<void()> make_next_;
};

}  // namespace anymat::train
