#include "train/checks.h"

#include <cmath>
#include <optional>

#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "runtime/fail.h"

namespace anymat::train {
namespace {

struct Culprit {
  double value;
  std::string where;
};

/// `is_bad` has the shape of x's values.
std::optional<Culprit> first_of(const Matrix& is_bad, const Features& x, FirstRow first_row) {
  if (any(is_bad).item() == 0) return {};
  const auto place = static_cast<std::int64_t>(argmax(is_bad).item());
  const auto in = [&](const Matrix& matrix) {
    const std::int64_t row = place / matrix.cols(), col = place % matrix.cols();
    return matrix.slice_rows(row, row + 1).slice_cols(col, col + 1).item();
  };
  const auto index_in = [&](const Matrix& indices) { return static_cast<std::int64_t>(in(indices)); };
  const std::int64_t row = first_row.source.row_in_whole(
      first_row.number + (x.is_sparse() ? index_in(x.sparse().row_indices()) : place / x.cols()));
  const std::int64_t col = x.is_sparse() ? index_in(x.sparse().columns()) : place % x.cols();
  return Culprit{in(x.values()), format_text("in row {}, column {} (counted from 0)", row, col)};
}

void check(std::string_view name, const Features& x, FirstRow first_row, bool non_negative) {
  const Matrix& values = x.values();
  if (values.size() == 0 || !is_float(x.dtype())) return;
  // A sum is finite only if all its terms are, and needs no memory.
  if (std::isfinite(sum(values).item()) && !(non_negative && min(values).item() < 0)) return;
  const auto culprit = first_of(
      logical_or(logical_not(isfinite(values)), values < (non_negative ? 0 : -HUGE_VAL)), x, first_row);
  if (!culprit) return;
  const auto& [value, where] = *culprit;
  // scikit-learn's checks look for these words.
  if (std::isfinite(value))
    fail<BadData>("Negative values in data: {} has {:g} {}, but must have none below 0", name, value, where);
  fail<BadData>("{} contains {} {}; fill it in or leave that row out", name,
                std::isnan(value) ? "NaN" : "infinity", where);
}

}  // namespace

void check_values(const io::Samples& samples, FirstRow first_row, bool non_negative) {
  check("X", samples.x, first_row, non_negative);
  check("y", samples.y, first_row, false);
  check("sample_weight", samples.weights, first_row, true);
}

void check_marks(const Features& y, FirstRow first_row) {
  const Matrix& marks = y.values();
  if (marks.size() == 0 || marks.dtype() == DType::boolean) return;
  if (const auto culprit =
          first_of(logical_and(not_equal(marks, 0), not_equal(abs(marks), 1)), y, first_row)) {
    fail<BadData>(
        "a table of labels marks each class with 1, or else 0 or -1, but y has {:g} {}; give a vector of "
        "labels, or a column for each class",
        culprit->value, culprit->where);
  }
}

}  // namespace anymat::train
