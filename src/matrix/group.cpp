#include "matrix/group.h"

#include <algorithm>

namespace anymat {
namespace {

struct Bytes {
  std::intptr_t begin, end;
};

Bytes bytes_of(const View& view, std::int64_t rows, std::int64_t cols) {
  const std::int64_t down = (rows - 1) * view.row_stride, across = (cols - 1) * view.col_stride;
  const std::int64_t low = std::min<std::int64_t>(down, 0) + std::min<std::int64_t>(across, 0);
  const auto first = reinterpret_cast<std::intptr_t>(view.address);
  return {first + low * size_of(view.dtype), first + (down + across - low + 1) * size_of(view.dtype)};
}

bool same(const View& a, const View& b) {
  return a.address != nullptr && a.address == b.address && a.row_stride == b.row_stride &&
         a.col_stride == b.col_stride && a.dtype == b.dtype;
}

}  // namespace

bool may_overlap(const View& a, std::int64_t a_rows, std::int64_t a_cols, const View& b, std::int64_t b_rows,
                 std::int64_t b_cols) {
  if (a.address == nullptr || b.address == nullptr) return false;
  const Bytes x = bytes_of(a, a_rows, a_cols), y = bytes_of(b, b_rows, b_cols);
  return x.begin < y.end && y.begin < x.end;
}

bool Group::clashes(const View& view, bool writes) const {
  for (int i = 0; i < view_count_; ++i) {
    if ((writes || written_[i]) && !same(view, views_[i]) &&
        may_overlap(view, rows_, cols_, views_[i], rows_, cols_))
      return true;
  }
  return false;
}

std::uint8_t Group::number_of(const View& view) {
  int number = 0;
  while (number < view_count_ && !same(view, views_[number])) ++number;
  if (number == view_count_) {
    views_[view_count_] = view;
    written_[view_count_++] = false;
  }
  return static_cast<std::uint8_t>(number);
}

bool Group::join(const Call& call) {
  const bool reduces = call.action.kind == Kind::reduce;
  if (!reduces && call.action.kind != Kind::map) return false;
  const std::span inputs(call.views + 1, reduces ? 1 : info_of(call.action.op).operands);
  if (empty()) {
    rows_ = call.rows;
    cols_ = call.cols;
  } else if (reduction_ || call.rows != rows_ || call.cols != cols_ || step_count_ == most_steps ||
             view_count_ + 4 > most_views ||
             std::ranges::any_of(inputs, [&](const View& view) { return clashes(view, false); })) {
    return false;
  }

  if (reduces) {
    const Over over = call.action.over;
    const std::int64_t results = over == Over::each_row ? rows_ : over == Over::each_col ? cols_ : 1;
    const auto in_the_way = [&](const View& view) {
      return may_overlap(call.out(), 1, results, view, rows_, cols_);
    };
    if (std::ranges::any_of(std::span(views_).first(view_count_), in_the_way)) return false;
    reduced_ = number_of(call.a());
    reduction_ = call;
    return true;
  }
  if (clashes(call.out(), true)) return false;
  Step& step = steps_[step_count_++] = {call.action.op, call.action.type, 0, {}, true};
  std::ranges::transform(inputs, step.in, [&](const View& view) { return number_of(view); });
  step.out = number_of(call.out());
  written_[step.out] = true;
  return true;
}

void Group::clear() {
  view_count_ = step_count_ = 0;
  reduction_.reset();
}

}  // namespace anymat
