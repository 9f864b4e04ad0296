#include <algorithm>
#include <cmath>

#include "support/devices.h"
#include "support/properties.h"

namespace anymat {
namespace {

ANYMAT_SUITE_ON_EACH_DEVICE(Linalg);

TEST_P(Linalg, ProductsAgreeWithALoopOnAnyViews) {
  check_property(200, [&] {
    const std::int64_t rows = pick_size(), cols = pick_size();
    const std::int64_t depth = rows * cols < 500 && pick(0, 2) == 0 ? pick(2000, 5000) : pick_size() % 100;
    const DType dtype = pick_dtype();
    const Matrix a = pick_view(rows, depth, dtype, GetParam());
    const Matrix b = pick_view(depth, cols, pick(0, 5) == 0 ? pick_dtype() : dtype, GetParam());
    const Matrix out = pick_view(rows, cols, pick(0, 5) == 0 ? pick_dtype() : dtype, GetParam());
    const double alpha = pick(-2, 2) / 2.0, beta = pick(-2, 2) / 2.0;
    const auto left = a.to_vector<double>(), right = b.to_vector<double>(), old = out.to_vector<double>();
    if (beta == 0) out.assign(std::nan(""));

    const auto got = matmul(a, b, out, alpha, beta).to_vector<double>();
    const double epsilon = std::max(epsilon_of(dtype), epsilon_of(out.dtype()));
    for (std::int64_t at = 0; at < out.size(); ++at) {
      long double wanted = beta * old[at], size = std::abs(old[at]);
      for (std::int64_t i = 0; i < depth; ++i) {
        const double term = left[at / cols * depth + i] * right[i * cols + at % cols];
        wanted += alpha * term;
        size += std::abs(term);
      }
      if (!(std::abs(got[at] - wanted) <= 8 * epsilon * size)) RC_FAIL("element " + std::to_string(at));
    }
  });
}

TEST_P(Linalg, LargeSymmetricAndVectorProductsAreExactOnWholeNumbers) {
  check_property(40, [&] {
    const std::int64_t rows = pick(0, 3) == 0 ? 1 : pick(2, 500), cols = pick(0, 3) == 0 ? 1 : pick(2, 300);
    const std::int64_t depth = rows * cols < 1000 ? pick(1, 70'000) : pick(1, 2500);
    const DType dtype = pick_dtype();
    const auto whole = [&](std::int64_t m, std::int64_t n) {
      const Matrix x = pick_view(m, n, dtype, GetParam());
      return rint(x, x);
    };
    const Matrix a = whole(rows, depth), b = pick(0, 2) == 0 ? a.t() : whole(depth, cols);
    // Through a random vector, and the separate code for integers.
    const Matrix probe = pick_view(b.cols(), 1, DType::int64, GetParam());
    const Matrix wanted = matmul(a.astype(DType::int64), matmul(b.astype(DType::int64), probe));
    RC_ASSERT(sum(matmul(a, b) * probe.t(), Axis::cols).to_vector<std::int64_t>() ==
              wanted.to_vector<std::int64_t>());
  });
}

TEST_P(Linalg, ThinProductsAreExactOnWholeNumbers) {
  check_property(60, [&] {
    std::int64_t rows = pick(30, 1200), cols = pick(2, 50);
    const std::int64_t depth = pick(0, 3) == 0 ? pick(1, 16) : pick(16, rows < 200 ? 2500 : 200);
    if (pick(0, 1) == 0) std::swap(rows, cols);
    const DType dtype = pick(0, 1) == 0 ? DType::float32 : DType::float64;
    const auto whole = [&](std::int64_t m, std::int64_t n) {
      const Matrix x = pick_view(m, n, dtype, GetParam());
      return rint(x, x);
    };
    const Matrix a = whole(rows, depth), b = whole(depth, cols), out = whole(rows, cols);
    const Matrix wanted = 2 * matmul(a.astype(DType::int64), b.astype(DType::int64)) - out;
    RC_ASSERT(matmul(a, b, out, 2, -1).to_vector<double>() == wanted.to_vector<double>());
  });
}

TEST_P(Linalg, AnInfinityAnywhereInARowOfAThinProductStaysOne) {
  const Matrix a = Matrix::full(203, 203, 1, DType::float32, GetParam());
  a.diagonal().assign(HUGE_VAL);
  EXPECT_EQ(matmul(a, Matrix::full(203, 3, 1, DType::float32, GetParam())).to_vector<double>(),
            std::vector<double>(609, HUGE_VAL));
}

TEST_P(Linalg, ATallTableOfAnyWidthTimesAVectorIsExactAndKeepsInfinities) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (std::int64_t width = 1; width < 70; ++width) {
      const auto whole = [&](std::int64_t m, std::int64_t n) {
        return rint(Random(m + n).normal(Matrix::empty(m, n, dtype, GetParam())) * 9);
      };
      const Matrix x = whole(601, width), row = whole(1, width), column = whole(601, 1);
      EXPECT_EQ(matmul(x, row.t()).to_vector<double>(), sum(x * row, Axis::cols).to_vector<double>());
      EXPECT_EQ(matmul(column.t(), x, row.copy(), 2, -1).to_vector<double>(),
                (2 * sum(x * column, Axis::rows) - row).to_vector<double>());
      x.diagonal().assign(HUGE_VAL);
      const Matrix totals = matmul(x, abs(row.t()) + 1);
      EXPECT_EQ(totals.slice_rows(0, width).to_vector<double>(), std::vector<double>(width, HUGE_VAL));
    }
  }
}

TEST_P(Linalg, CorrelationIsCentredUnflippedAndPaddedWithZeros) {
  const Matrix x = Matrix::from<float>({1, 2, 3, 4, 5, 6}, 2, 3, GetParam());
  correlate(x, Matrix::from<float>({100, 10, 1}, 1, 3, GetParam()), x);
  EXPECT_EQ(x.to_vector<float>(), (std::vector<float>{12, 123, 230, 45, 456, 560}));
}

TEST_P(Linalg, AProductMayOverwriteItsOperand) {
  const Matrix x = Matrix::from<float>({1, 2, 3, 4}, 2, 2, GetParam());
  EXPECT_EQ(matmul(x, x, x, 1, 1).to_vector<float>(), (std::vector<float>{8, 12, 18, 26}));
}

TEST_P(Linalg, EigenpairsAndInversesSatisfyTheirDefinitions) {
  for (const std::int64_t size : {1, 2, 19, 64}) {
    const Matrix x = Random(size).normal(Matrix::empty(size, size, DType::float64, GetParam()));
    const Matrix identity = Matrix::identity(size, DType::float64, GetParam()), symmetric = x + x.t();
    const auto [values, vectors] = eigh(symmetric);
    EXPECT_LT(max(abs(matmul(symmetric, vectors) - vectors * values)).item(), 1e-12);
    EXPECT_LT(max(abs(matmul(vectors.t(), vectors) - identity)).item(), 1e-13);
    EXPECT_TRUE(std::ranges::is_sorted(values.to_vector<double>()));
    EXPECT_LT(max(abs(matmul(inv(x), x) - identity)).item(), 1e-10);
  }
}

TEST_P(Linalg, BadArgumentsAreRefused) {
  const Matrix wide = Matrix::full(2, 3, 1, DType::float32, GetParam());
  EXPECT_THROW(matmul(wide, wide), InvalidArgument);
  EXPECT_THROW(eigh(wide), InvalidArgument);
  EXPECT_THROW(inv(wide.slice_cols(0, 2)), InvalidArgument);
  EXPECT_THROW(eigh(wide.slice_cols(0, 2) / 0), InvalidArgument);
}

TEST(Interruption, StopsALongProduct) {
  const Matrix x = Matrix::full(600, 600, 1, DType::float32);
  {
    Progress progress;
    const Interruptible scope(progress);
    progress.cancel();
    EXPECT_THROW(matmul(x, x), Cancelled);
  }
  EXPECT_EQ(max(matmul(x, x)).item(), 600);
}

TEST(ProductThreads, ChangeNoBit) {
  for (const auto& [side, depth] : {std::pair(30, 9000), std::pair(500, 300)}) {
    const Matrix x = Random().normal(Matrix::empty(side, depth, DType::float32));
    const auto with = [&](int count) {
      const WithThreads threads(count);
      const Matrix few = x.slice_rows(0, 5);
      return std::vector{matmul(x, x.t()).to_vector<float>(), matmul(x, few.t()).to_vector<float>(),
                         matmul(x.slice_cols(0, 5).t(), x).to_vector<float>()};
    };
    EXPECT_EQ(with(1), with(3));
  }
  const Matrix tall = Random().normal(Matrix::empty(200'003, 21, DType::float32));
  const auto with = [&](int count) {
    const WithThreads threads(count);
    return std::vector{matmul(tall, tall.slice_rows(0, 1).t()).to_vector<float>(),
                       matmul(tall.slice_cols(0, 1).t(), tall).to_vector<float>()};
  };
  EXPECT_EQ(with(1), with(3));
}

}  // namespace
}  // namespace anymat
