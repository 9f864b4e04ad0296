#include <cmath>

#include "support/devices.h"
#include "support/properties.h"

namespace anymat {
namespace {

ANYMAT_SUITE_ON_EACH_DEVICE(Indexing);

TEST_P(Indexing, TakeAndPutAgreeWithALoopAndTheLastOfEqualIndicesWins) {
  check_property(100, [&] {
    const std::int64_t lines = pick_size() + 1, length = pick_size(), count = pick_size() * pick(1, 3);
    const bool of_cols = pick(0, 1) == 1;
    const auto turn = [&](const Matrix& x) { return of_cols ? x.t() : x; };
    const Axis axis = of_cols ? Axis::cols : Axis::rows;
    std::vector<std::int64_t> indices(count);
    const auto draws =
        Random(pick(0, 99)).uniform(Matrix::empty(1, count, DType::float64)).to_vector<double>();
    for (std::int64_t i = 0; i < count; ++i)
      indices[i] = static_cast<std::int64_t>(std::ceil(draws[i] * 2 * lines)) - lines - 1;
    const Matrix given = Matrix::from(indices, 1, count, pick(0, 1) == 0 ? GetParam() : Device::cpu());
    const Matrix x = pick_view(lines, length, pick_any_dtype(), GetParam()),
                 values = pick_view(count, length, x.dtype(), GetParam());

    std::vector<double> after = x.to_vector<double>(), taken;
    const auto before = after, written = values.to_vector<double>();
    for (std::int64_t at = 0; at < count * length; ++at) {
      const std::int64_t place = (indices[at / length] + lines) % lines * length + at % length;
      taken.push_back(before[place]);
      after[place] = written[at];
    }
    RC_ASSERT(turn(take(turn(x), given, axis)).to_vector<double>() == taken);
    put(turn(x), given, axis, turn(values));
    RC_ASSERT(x.to_vector<double>() == after);
  });
}

TEST(IndexingThreads, TheLastOfOneBroadcastIndexWins) {
  const WithThreads threads(4);
  std::int64_t index = 1;
  const Matrix indices = Matrix::wrap({&index, 4000, 1, 0, 0, DType::int64, Device::cpu()}),
               values = Random(1).normal(Matrix::empty(4000, 100, DType::float32)),
               x = values.slice_rows(0, 3).copy();
  for (int attempt = 0; attempt < 20; ++attempt) {
    put(x, indices, Axis::rows, values);
    EXPECT_EQ(x.slice_rows(1, 2).to_vector<float>(), values.slice_rows(3999, 4000).to_vector<float>());
  }
}

TEST_P(Indexing, AlignedRowsMoveWhole) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Matrix x = Random(1).normal(Matrix::empty(3, 40, dtype, GetParam())).slice_cols(4, 36),
                 before = x.copy();
    const auto row = [](const Matrix& of, int index) {
      return of.slice_rows(index, index + 1).to_vector<double>();
    };
    const Matrix taken = take_or_nan(x, Matrix::from<std::int64_t>({2, 3, 0}, 3, 1, GetParam()), Axis::rows);
    EXPECT_EQ(row(taken, 0), row(x, 2));
    EXPECT_EQ(sum(isnan(taken)).item(), 32);
    put(x, Matrix::from<std::int64_t>({1, 1, 1}, 3, 1), Axis::rows, taken);
    EXPECT_EQ(row(x, 1), row(before, 0));
    EXPECT_EQ(row(x, 2), row(before, 2));
  }
}

TEST_P(Indexing, IndicesAreCheckedAgainAfterAWrite) {
  const Matrix x = Matrix::full(3, 2, 1, DType::float32, GetParam()),
               indices = Matrix::full(1, 4, 2, DType::int64, GetParam());
  EXPECT_EQ(sum(take(x, indices, Axis::rows)).item(), 8);
  indices.slice_cols(3, 4) += 1;
  EXPECT_THROW(take(x, indices, Axis::rows), OutOfRange);
  EXPECT_EQ(sum(take(x, indices.slice_cols(0, 3), Axis::rows)).item(), 6);
  indices.assign(0);
  take(x, indices, Axis::rows);
  indices.assign(Matrix::full(1, 4, -4, DType::int64));
  EXPECT_THROW(take(x, indices, Axis::rows), OutOfRange);
}

TEST_P(Indexing, AnIndexOutOfRangeWritesNothing) {
  const Matrix x = Matrix::full(3, 2, 1, DType::float32, GetParam());
  for (const std::int32_t bad : {3, -4}) {
    const Matrix indices = Matrix::from<std::int32_t>({0, bad}, 2, 1, GetParam());
    EXPECT_THROW(take(x, indices, Axis::rows), OutOfRange);
    EXPECT_THROW(put(x, indices, Axis::rows, 5), OutOfRange);
    EXPECT_EQ(sum(x).item(), 6);
    EXPECT_EQ(isnan(take_or_nan(x, indices, Axis::rows)).to_vector<bool>(),
              (std::vector{false, false, true, true}));
  }
}

}  // namespace
}  // namespace anymat
