#include <Random123/philox.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "matrix/random_shared.h"
#include "support/devices.h"
#include "support/properties.h"

namespace anymat {
namespace {

ANYMAT_SUITE_ON_EACH_DEVICE(RandomFill);

TEST(Philox, EqualsItsAuthorsLibrary) {
  check_property(100, [](std::uint64_t seed, std::uint64_t stream, std::uint64_t position) {
    const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
    const auto wanted =
        r123::Philox4x32()({{low(position), low(position >> 32), low(stream), low(stream >> 32)}},
                           {{low(seed), low(seed >> 32)}});
    RC_ASSERT(std::ranges::equal(philox(seed, stream, position).word, wanted.v));
  });
}

TEST_P(RandomFill, DependsOnNeitherDeviceNorLayout) {
  for (const std::int64_t rows : {33, 333}) {
    const Matrix wanted = Random(7).uniform(Matrix::empty(rows, 71, DType::float32));
    const Matrix got = Random(7).uniform(Matrix::empty(71, rows, DType::float32, GetParam()).t());
    EXPECT_EQ(got.to_vector<float>(), wanted.to_vector<float>());
    EXPECT_EQ((1 - Random(7).uniform_from_zero(got.copy())).to_vector<float>(), wanted.to_vector<float>());
  }
}

TEST_P(RandomFill, OfAColumnMajorViewTouchesNothingElse) {
  check_property(30, [&] {
    const std::int64_t cols = pick(2, 40), rows = pick(9000, 20'000) / cols;
    const Matrix whole = Matrix::full(cols + 2, rows + 2, 0, pick_dtype(), GetParam()).t();
    const Matrix part = Random(7).normal(whole.slice_rows(1, rows + 1).slice_cols(1, cols + 1));
    const Matrix wanted = Random(7).normal(Matrix::empty(rows, cols, whole.dtype(), GetParam()));
    RC_ASSERT(all(equal(part, wanted)).item() == 1);
    part.assign(0);
    RC_ASSERT(any(whole).item() == 0);
  });
}

TEST_P(RandomFill, HasTheMomentsOfItsDistribution) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    Random random(1);
    const Matrix u = random.uniform(Matrix::empty(500, 500, dtype, GetParam()));
    const Matrix v = random.uniform(u.copy()), z = random.normal(u.copy());
    EXPECT_GT(min(u).item(), 0);
    EXPECT_LE(max(u).item(), 1);
    EXPECT_NEAR(mean(square(u)).item(), 1.0 / 3, 0.003);
    EXPECT_NEAR(mean(u * v).item(), 0.25, 0.003);
    EXPECT_NEAR(mean(z).item(), 0, 0.01);
    EXPECT_NEAR(mean(square(z)).item(), 1, 0.015);
    EXPECT_NEAR(mean(square(square(z))).item(), 3, 0.1);
  }
}

TEST_P(RandomFill, APermutationHasEachNumberOnce) {
  check_property(50, [&] {
    std::vector<std::int64_t> numbers(pick(1, 20'000));
    std::iota(numbers.begin(), numbers.end(), 0);
    auto got = Random(pick(0, 99))
                   .permutation(Matrix::empty(std::ssize(numbers), 1, DType::int32, GetParam()))
                   .to_vector<std::int64_t>();
    std::ranges::sort(got);
    RC_ASSERT(got == numbers);
  });
}

TEST(Shuffle, SpreadsNeighboursEvenly) {
  // Chi-squared over which sixteenths two neighbours land in: 255 degrees of freedom.
  constexpr std::int64_t count = 30'000;
  for (std::uint64_t stream = 0; stream < 20; ++stream) {
    const Shuffle shuffle = Shuffle::of(count, 0, stream);
    std::array<double, 256> pairs{};
    for (std::int64_t i = 0; i < count; i += 2)
      ++pairs[shuffle(i) * 16 / count * 16 + shuffle(i + 1) * 16 / count];
    double statistic = 0;
    for (const double seen : pairs) statistic += std::pow(seen - count / 512.0, 2) / (count / 512.0);
    EXPECT_LT(statistic, 350) << stream;
  }
}

}  // namespace
}  // namespace anymat
