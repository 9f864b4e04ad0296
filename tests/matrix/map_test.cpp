#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <map>

#include "matrix/op_info.h"
#include "support/devices.h"
#include "support/properties.h"

namespace anymat {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

ANYMAT_SUITE_ON_EACH_DEVICE(Map);

double reference(Op op, double a, double b, double c) {
  const bool nan = std::isnan(a) || std::isnan(b);
  switch (op) {
    case Op::positive:
      return a;
    case Op::negative:
      return -a;
    case Op::abs:
      return std::abs(a);
    case Op::square:
      return a * a;
    case Op::sqrt:
      return std::sqrt(a);
    case Op::tanh:
      return std::tanh(a);
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::divide:
      return a / b;
    case Op::maximum:
      return nan ? a + b : std::max(a, b);
    case Op::minimum:
      return nan ? a + b : std::min(a, b);
    case Op::multiply_add:
      return std::fma(a, b, c);
  }
  return 0;
}

Matrix apply_first(Op op, const std::array<Matrix, 3>& in, const Matrix& out) {
  const std::size_t count = op_infos[static_cast<std::size_t>(op)].operands;
  if (count == 1) return apply(op, {in[0]}, out);
  return count == 2 ? apply(op, {in[0], in[1]}, out) : apply(op, {in[0], in[1], in[2]}, out);
}

bool close(double got, double wanted, double tolerance) {
  return got == wanted || (std::isnan(got) && std::isnan(wanted)) || std::abs(got - wanted) <= tolerance;
}

TEST_P(Map, AgreesWithFloat64OnAnyViewsTypesAndBroadcast) {
  check_property(300, [&] {
    const auto op = static_cast<Op>(pick(0, op_infos.size() - 1));
    const std::int64_t rows = pick_size(), cols = pick_size();
    std::array<Matrix, 3> in;
    std::array<std::vector<double>, 3> values;
    for (int i = 0; i < 3; ++i) {
      in[i] = pick_view(pick(0, 3) == 0 ? 1 : rows, pick(0, 3) == 0 ? 1 : cols, pick_dtype(), GetParam());
      values[i] = in[i].to_vector<double>();
    }
    const Matrix out = pick_view(rows, cols, pick_dtype(), GetParam());
    const auto got = apply_first(op, in, out).to_vector<double>();
    const double epsilon = std::max(epsilon_of(out.dtype()), epsilon_of(in[0].dtype()));
    for (std::int64_t at = 0; at < out.size(); ++at) {
      const auto value = [&](int i) {
        return values[i][at / cols % in[i].rows() * in[i].cols() + at % cols % in[i].cols()];
      };
      const double wanted = reference(op, value(0), value(1), value(2));
      // SSE2 has no fused multiply-add, and so rounds the product too.
      const double size = std::abs(wanted) + (op == Op::multiply_add ? std::abs(value(2)) : 0);
      if (!close(got[at], wanted, 4 * epsilon * size))
        RC_FAIL(testing::PrintToString(std::pair(got[at], wanted)));
    }
  });
}

TEST_P(Map, SpecialValuesFollowNumPy) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> special{0, -0.0, 1, -2, 0x1p60, -0x1p60, infinity, -infinity, std::nan("")};
  const auto count = std::ssize(special);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Matrix column = Matrix::from(special, count, 1, GetParam()).astype(dtype);
    for (std::size_t index = 0; index < op_infos.size(); ++index) {
      const auto op = static_cast<Op>(index);
      const auto got =
          apply_first(op, {column, column.t(), column}, Matrix::empty(count, count, dtype, GetParam()))
              .to_vector<double>();
      for (std::int64_t at = 0; at < count * count; ++at) {
        const double a = special[at / count], b = special[at % count], wanted = reference(op, a, b, a);
        EXPECT_TRUE(
            close(got[at], wanted, std::isfinite(wanted) ? 4 * epsilon_of(dtype) * std::abs(wanted) : 0))
            << op_infos[index].name << "(" << a << ", " << b << ") = " << got[at];
      }
    }
  }
}

TEST_P(Map, Float32TanhIsWithinSixUlpAndNeverPastOne) {
  std::vector<float> x;
  for (std::uint32_t bits = 0x00800000; bits < 0x7F800000; bits += 4099)
    x.push_back(std::bit_cast<float>(bits));
  const auto y = tanh(Matrix::from(x, 1, std::ssize(x), GetParam())).to_vector<float>();
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double wanted = std::tanh(static_cast<double>(x[i]));
    ASSERT_LE(y[i], 1) << x[i];
    ASSERT_NEAR(y[i], wanted, 6 * std::ldexp(0x1p-23, std::ilogb(wanted))) << x[i];
  }
}

TEST_P(Map, ReadsOverlappingOperandsBeforeWriting) {
  const Matrix x = Matrix::from<float>({1, 2, 3, 4}, 2, 2, GetParam());
  x += x.t();
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(2, 5, 5, 8));
  x -= x.slice_rows(0, 1);
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(0, 0, 3, 3));
}

TEST_P(Map, PendingCallsTakeEffectInOrderAndOutliveTheirHandles) {
  Matrix x = Matrix::full(3, 5, 0, DType::float32, GetParam());
  for (int i = 0; i < 100; ++i) x = (x + 2) - Matrix::full(1, 5, 1, DType::float32, GetParam());
  EXPECT_THAT(x.to_vector<float>(), testing::Each(100));
}

TEST_P(Map, AWrongShapeIsRefusedAtTheCall) {
  const Matrix a = Matrix::empty(3, 4, DType::float32, GetParam());
  EXPECT_THAT([&] { a + a.t(); },
              ThrowsMessage<InvalidArgument>(AllOf(HasSubstr("3 x 4"), HasSubstr("4 x 3"))));
  EXPECT_THROW(add(a, 1, a.slice_rows(0, 1)), InvalidArgument);
  EXPECT_THROW(a.slice_cols(2, 5), InvalidArgument);
  EXPECT_THROW(Matrix::empty(std::int64_t{1} << 40, std::int64_t{1} << 40, DType::float32), InvalidArgument);
}

TEST_P(Map, AssignmentCrossesDevicesTypesAndLayouts) {
  check_property(60, [&] {
    const std::int64_t rows = pick_size(), cols = pick_size();
    const Matrix from = pick_view(rows, cols, DType::float32, Device::cpu());
    const Matrix there = pick_view(rows, cols, pick_dtype(), GetParam());
    const Matrix back = pick_view(rows, cols, pick_dtype(), Device::cpu());
    there.assign(from);
    back.assign(there);
    RC_ASSERT(back.to_vector<float>() == from.to_vector<float>());
  });
}

TEST(View, AddressesTheElementsThatItNames) {
  const Matrix x = Matrix::from<double>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 3, 4);
  EXPECT_THAT(x.slice_rows(0, 3, 2).slice_cols(1, 4, 2).to_vector<double>(), ElementsAre(1, 3, 9, 11));
  EXPECT_THAT(x.t().slice_rows(3, 4).to_vector<double>(), ElementsAre(3, 7, 11));
  EXPECT_THAT(x.diagonal().to_vector<double>(), ElementsAre(0, 5, 10));
}

TEST_P(Map, ReachesElementsPastTwoToThe31) {
  // Untouched pages cost no memory on the CPU, and a small card refuses.
  const std::int64_t far = (std::int64_t{1} << 31) + 5;
  try {
    const Matrix ends = Matrix::empty(1, far + 1, DType::float32, GetParam()).slice_cols(0, far + 1, far);
    ends.assign(Matrix::from<float>({3, 4}, 1, 2));
    EXPECT_EQ(sum(square(ends)).item(), 25);
  } catch (const OutOfMemory& error) {
    GTEST_SKIP() << error.what();
  }
}

}  // namespace
}  // namespace anymat
