#include <algorithm>
#include <cmath>

#include "support/devices.h"
#include "support/properties.h"

namespace anymat {
namespace {

ANYMAT_SUITE_ON_EACH_DEVICE(Reduce);

TEST_P(Reduce, AgreesWithALoopOnAnyView) {
  check_property(150, [&] {
    const bool long_rows = pick(0, 4) == 0;
    const Matrix wide =
        pick_view(long_rows ? pick(1, 4) : pick_size() + 1, long_rows ? pick(2000, 50000) : pick_size() + 1,
                  pick_any_dtype(), GetParam());
    const Matrix x = pick(0, 1) == 0 ? wide : wide.t();
    const auto axis = static_cast<Axis>(pick(0, 2));
    const auto values = x.to_vector<double>();
    const auto sums = sum(x, axis).to_vector<double>(), means = mean(x, axis).to_vector<double>();
    const auto highest = max(x, axis).to_vector<double>(), lowest = min(x, axis).to_vector<double>();

    const auto first_highest = argmax(x, axis).to_vector<std::int64_t>(),
               first_lowest = argmin(x, axis).to_vector<std::int64_t>();
    const auto variances = var(x, axis).to_vector<double>();

    std::vector<std::vector<double>> groups(axis == Axis::all ? 1 : axis == Axis::rows ? x.cols() : x.rows());
    for (std::int64_t at = 0; at < x.size(); ++at) {
      groups[axis == Axis::all    ? 0
             : axis == Axis::rows ? at % x.cols()
                                  : at / x.cols()]
          .push_back(values[at]);
    }
    RC_ASSERT(sums.size() == groups.size());
    for (std::size_t i = 0; i < groups.size(); ++i) {
      long double total = 0;
      for (const double value : groups[i]) total += value;
      const auto count = static_cast<double>(groups[i].size());
      const long double tolerance =
          epsilon_of(x.dtype()) * (std::abs(total) + 4 * std::sqrt(count)) + 0x1p-50 * count;
      RC_ASSERT(std::abs(sums[i] - total) <= tolerance);
      RC_ASSERT(std::abs(means[i] * count - total) <= 2 * tolerance);
      long double squares = 0;
      for (const double value : groups[i]) squares += (value - total / count) * (value - total / count);
      RC_ASSERT(std::abs(variances[i] * count - squares) <= (epsilon_of(x.dtype()) + 1e-13) * squares);
      RC_ASSERT(first_highest[i] == std::ranges::max_element(groups[i]) - groups[i].begin());
      RC_ASSERT(first_lowest[i] == std::ranges::min_element(groups[i]) - groups[i].begin());
      RC_ASSERT(highest[i] == std::ranges::max(groups[i]));
      RC_ASSERT(lowest[i] == std::ranges::min(groups[i]));
    }
  });
}

TEST_P(Reduce, SoftmaxAgreesWithItsDefinitionAlsoInPlace) {
  check_property(40, [&] {
    const Matrix x =
        pick_view(pick(1, 300), pick(0, 1) == 0 ? pick(1, 70) : pick(1, 6000), pick_dtype(), GetParam());
    x.slice_rows(0, 1).slice_cols(0, 1).assign(pick(0, 1) == 0 ? -HUGE_VAL : std::nan(""));
    const auto axis = static_cast<Axis>(pick(0, 2));
    const Matrix powers = exp(x.to(Device::cpu()).astype(DType::float64)),
                 wanted = powers / sum(powers, axis);
    const Matrix got = softmax(x, axis, pick(0, 1) == 0 ? x : Matrix()).to(Device::cpu());
    RC_ASSERT(all(where(isnan(wanted), isnan(got), abs(got - wanted) <= 16 * epsilon_of(x.dtype()) * wanted))
                  .item() == 1);
  });
}

TEST_P(Reduce, LongFloat32SumsKeepTheirDigits) {
  EXPECT_FLOAT_EQ(sum(Matrix::full(1, 20'000'000, 0.1, DType::float32, GetParam())).item(), 2e6);
}

TEST_P(Reduce, LongFloat64SumsKeepTheirDigits) {
  const Matrix tenths = Matrix::full(2'000'000, 3, 0.1, DType::float64, GetParam());
  EXPECT_NEAR(sum(tenths).item(), 6e5, 6e5 * 1e-14);
  EXPECT_NEAR(max(sum(tenths, Axis::rows)).item(), 2e5, 2e5 * 1e-13);
}

TEST_P(Reduce, EmptyAndNanCasesFollowNumPy) {
  const Matrix none = Matrix::empty(0, 3, DType::float32, GetParam());
  EXPECT_EQ(sum(none, Axis::rows).to_vector<float>(), std::vector<float>(3, 0));
  EXPECT_EQ(sum(none).item(), 0);
  EXPECT_TRUE(std::isnan(mean(none).item()));
  EXPECT_THROW(max(none), InvalidArgument);
  const Matrix x = Matrix::from<float>({1, std::nanf(""), 3}, 1, 3, GetParam());
  EXPECT_TRUE(std::isnan(max(x).item()));
  EXPECT_TRUE(std::isnan(min(x).item()));
  EXPECT_EQ(argmax(x).item(), 1);
  EXPECT_EQ(argmin(x).item(), 1);
}

TEST_P(Reduce, TheFirstOfEqualExtremesWinsInATallTable) {
  check_property(100, [&] {
    const std::int64_t rows = pick(200, 3000), cols = pick(1, 100), row = pick(0, rows - 1),
                       col = pick(0, cols - 1);
    const Matrix x =
        Matrix::full(rows, cols, -HUGE_VAL, pick(0, 1) == 0 ? DType::float32 : DType::float64, GetParam());
    x.slice_rows(row, rows).slice_cols(col, cols).assign(pick(0, 1) == 0 ? 1 : std::nan(""));
    std::vector<std::int64_t> down(cols), across(rows);
    std::fill(down.begin() + col, down.end(), row);
    std::fill(across.begin() + row, across.end(), col);
    RC_ASSERT(argmax(x, Axis::rows).to_vector<std::int64_t>() == down);
    RC_ASSERT(argmax(x, Axis::cols).to_vector<std::int64_t>() == across);
  });
}

TEST(ReduceThreads, ChangeNoBit) {
  const Matrix wide = Random().normal(Matrix::empty(70, 40000, DType::float64));
  for (const Matrix& x : {wide, wide.reshape(400'000, 7)}) {
    for (const Axis axis : {Axis::rows, Axis::cols, Axis::all}) {
      const auto with = [&](int count) {
        const WithThreads threads(count);
        return sum(x, axis).to_vector<double>();
      };
      EXPECT_EQ(with(1), with(3));
    }
  }
}

}  // namespace
}  // namespace anymat
