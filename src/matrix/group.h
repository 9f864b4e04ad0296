#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "matrix/call_shared.h"

namespace anymat {

/// One map of a group. Operands are numbers of the group's views.
struct Step {
  Op op;
  DType type;
  std::uint8_t out, in[3];
  /// The result has to reach memory.
  bool stores;
};

/// Maps of one shape that can run together, element by element, and perhaps a reduction after them.
struct Fused {
  std::int64_t rows, cols;
  std::span<const View> views;
  std::span<const Step> steps;
  const Call* reduction = nullptr;
  /// The view that the reduction reads.
  std::uint8_t reduced = 0;

  /// A map or a reduction on its own.
  static Fused of(const Call& call, Step& step) {
    if (call.action.kind == Kind::reduce) return {call.rows, call.cols, {&call.a(), 1}, {}, &call, 0};
    step = {call.action.op, call.action.type, 0, {1, 2, 3}, true};
    const auto views = static_cast<std::size_t>(info_of(step.op).operands) + 1;
    return {call.rows, call.cols, {call.views, views}, {&step, 1}};
  }

  /// Whether maps may take the rows as one long one.
  bool has_no_gaps() const {
    for (const View& view : views) {
      if (view.row_stride != cols * view.col_stride) return false;
    }
    return true;
  }
};

/// Whether two views of these shapes may have a byte in common. Interleaved ones count as if they had.
bool may_overlap(const View& a, std::int64_t a_rows, std::int64_t a_cols, const View& b, std::int64_t b_rows,
                 std::int64_t b_cols);

/// Collects consecutive calls for as long as they can be fused.
class Group {
 public:
  static constexpr int most_steps = 32, most_views = 48;

  bool empty() const { return step_count_ == 0 && !reduction_; }

  /// False, with nothing changed, unless the call is a map or reduction of the group's shape whose views
  /// are each the same as, or clear of, those that are written. An empty group takes any such call.
  bool join(const Call& call);

  /// Decides what has to be stored: each view's last value, unless `is_dead(address)` of the view.
  template <class IsDead>
  Fused finish(const IsDead& is_dead) {
    std::array<bool, most_views> overwritten{};
    for (int i = step_count_ - 1; i >= 0; --i) {
      Step& step = steps_[i];
      step.stores = !overwritten[step.out] && !is_dead(views_[step.out].address);
      overwritten[step.out] = true;
    }
    return {rows_,
            cols_,
            std::span(views_).first(view_count_),
            std::span(steps_).first(step_count_),
            reduction_ ? &*reduction_ : nullptr,
            reduced_};
  }

  void clear();

 private:
  bool clashes(const View& view, bool writes) const;
  std::uint8_t number_of(const View& view);

  std::int64_t rows_ = 0, cols_ = 0;
  std::array<View, most_views> views_{};
  std::array<bool, most_views> written_{};
  std::array<Step, most_steps> steps_{};
  int view_count_ = 0, step_count_ = 0;
  std::optional<Call> reduction_;
  std::uint8_t reduced_ = 0;
};

}  // namespace anymat
