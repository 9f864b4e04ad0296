#include "train/holdout.h"

#include <cmath>
#include <numeric>

#include "matrix/random_shared.h"
#include "runtime/fail.h"

namespace anymat::train {
namespace {

/// One row of each stretch is held out, and stretches have `period` rows on average. Its place varies, as the
/// labels of a file may take turns.
class Part final : public io::Source {
 public:
  Part(io::Source& whole, double period, bool is_held_out)
      : whole_(whole), period_(period), is_held_out_(is_held_out), extent_(whole.extent()) {
    std::int64_t row = extent_.first_row;
    extent_.blocks.clear();
    for (std::size_t block = 0; block < whole.extent().blocks.size(); ++block) {
      const std::int64_t end = row + whole.extent().blocks[block], rows = own_before(end) - own_before(row);
      if (rows > 0) {
        extent_.blocks.push_back(rows);
        origins_.push_back({block, row});
      }
      row = end;
    }
    extent_.first_row = own_before(extent_.first_row);
    extent_.total_rows = own_before(extent_.total_rows);
    extent_.bytes = std::llround(extent_.bytes / period * (is_held_out ? 1 : period - 1));
  }

  const io::Schema& schema() const override { return whole_.schema(); }
  const Extent& extent() const override { return extent_; }
  std::string identity() override { return format_text("{} less 1/{}", whole_.identity(), period_); }

  io::Samples read(std::size_t block) override {
    const auto [origin, first_row] = origins_[block];
    const io::Samples all = whole_.read(origin);
    std::vector<std::int64_t> rows;
    std::int64_t stretch = stretch_of(first_row), held = held_in(stretch);
    for (std::int64_t row = first_row; row < first_row + all.rows(); ++row) {
      if (row > held) held = held_in(++stretch);
      if ((row == held) == is_held_out_) rows.push_back(row - first_row);
    }
    return all.take_rows(Matrix::from(rows, 1, std::ssize(rows)));
  }

  std::int64_t row_in_whole(std::int64_t row) const override {
    std::int64_t low = 0, high = whole_.extent().total_rows;
    while (low < high) {
      const std::int64_t middle = std::midpoint(low, high);
      own_before(middle + 1) > row ? high = middle : low = middle + 1;
    }
    return low;
  }

 private:
  struct Origin {
    std::size_t block;
    std::int64_t first_row;
  };

  std::int64_t start_of(std::int64_t stretch) const { return std::llround(stretch * period_); }

  std::int64_t stretch_of(std::int64_t row) const {
    const auto guess = static_cast<std::int64_t>(row / period_);
    return start_of(guess + 1) <= row ? guess + 1 : guess;
  }

  std::int64_t held_in(std::int64_t stretch) const {
    return start_of(stretch) + philox(0, 0, stretch).word[0] % (start_of(stretch + 1) - start_of(stretch));
  }

  std::int64_t own_before(std::int64_t row) const {
    const std::int64_t stretch = stretch_of(row), held = stretch + (held_in(stretch) < row ? 1 : 0);
    return is_held_out_ ? held : row - held;
  }

  io::Source& whole_;
  double period_;
  bool is_held_out_;
  Extent extent_;
  std::vector<Origin> origins_;
};

}  // namespace

Split hold_out(io::Source& whole, double share) {
  if (!(share >= 1e-9 && share <= 0.5))
    fail<InvalidArgument>("the share of rows to hold out must be above 0 and at most 0.5, not {}", share);
  const double period = 1 / share;
  if (whole.extent().total_rows < std::llround(period))
    fail<BadData>("{} rows are too few to hold out one in {}", whole.extent().total_rows,
                  std::llround(period));
  return {std::make_unique<Part>(whole, period, false), std::make_unique<Part>(whole, period, true)};
}

}  // namespace anymat::train
