#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <cstdint>
#include <sstream>

#include "anymat/anymat.h"

namespace anymat {

/// Checks a RapidCheck property on the same cases every run.
template <class Property>
void check_property(int cases, const Property& property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = cases;
  rc::detail::TestListenerAdapter silent;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters, silent);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << report.str();
}

/// From `low` to `high`, both included.
inline std::int64_t pick(std::int64_t low, std::int64_t high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
}

/// Mostly small, with 0, 1 and sizes past a tile among them.
inline std::int64_t pick_size() {
  return pick(0, 5) == 0 ? pick(0, 2) : pick(0, 4) == 0 ? pick(60, 450) : pick(1, 40);
}

inline DType pick_dtype() { return pick(0, 1) == 0 ? DType::float32 : DType::float64; }

inline DType pick_any_dtype() { return pick(0, 1) == 0 ? DType::float32 : static_cast<DType>(pick(0, 4)); }

/// A view of normal numbers, with any layout, inside a larger matrix.
inline Matrix pick_view(std::int64_t rows, std::int64_t cols, DType dtype, Device device) {
  const bool transposed = pick(0, 1) == 1;
  if (transposed) std::swap(rows, cols);
  const std::int64_t margin = pick(0, 1) * pick(1, 3), row_step = pick(1, 4) / 4 + 1,
                     col_step = pick(1, 4) / 4 + 1;
  const Matrix whole = Matrix::empty(rows * row_step + margin, cols * col_step + margin, dtype, device);
  Random random(pick(0, 1000));
  is_float(dtype) ? void(random.normal(whole))
                  : whole.assign(random.normal(whole.astype(DType::float32)) * 3);
  Matrix view = whole.slice_rows(margin, whole.rows(), row_step).slice_cols(margin, whole.cols(), col_step);
  if (pick(0, 7) == 0) view = view.slice_rows(rows - 1, -1, -1);
  if (pick(0, 7) == 0) view = view.slice_cols(cols - 1, -1, -1);
  return transposed ? view.t() : view;
}

inline double epsilon_of(DType dtype) { return dtype == DType::float32 ? 0x1p-23 : 0x1p-52; }

}  // namespace anymat
