#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <map>

#include "support/devices.h"
#include "support/properties.h"

namespace anymat {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

ANYMAT_SUITE_ON_EACH_DEVICE(Map);

long double floored_remainder(long double a, long double b) {
  const long double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// MinGW's sine and cosine are wrong for angles as large as these.
std::pair<double, double> sine_and_cosine(long double angle) {
  static const std::map<long double, std::pair<double, double>> known{
      {1e30, {0.009331468931175825, -0.9999564608959665}},
      {1e30F, {-0.7911634385219837, -0.6116047854178966}},
      {3e38, {-0.023678459894696413, 0.9997196259637076}},
      {3e38F, {0.8749048877644344, -0.4842947835419069}}};
  if (std::isnan(angle) || !known.contains(std::abs(angle))) return {std::sin(angle), std::cos(angle)};
  const auto [sine, cosine] = known.at(std::abs(angle));
  return {angle < 0 ? -sine : sine, cosine};
}

double reference(Op op, long double a, long double b, long double c) {
  const bool nan = std::isnan(a) || std::isnan(b);
  // clang-format off
  switch (op) {
    case Op::positive: return a;
    case Op::negative: return -a;
    case Op::abs: return std::abs(a);
    case Op::sign: return std::isnan(a) ? a : (a > 0) - (a < 0);
    case Op::square: return a * a;
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::rint: return std::rint(a);
    case Op::reciprocal: return 1 / a;
    case Op::sqrt: return std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log1p: return std::log1p(a);
    case Op::sin: return sine_and_cosine(a).first;
    case Op::cos: return sine_and_cosine(a).second;
    case Op::tanh: return std::tanh(a);
    case Op::sigmoid: return 1 / (1 + std::exp(-a));
    case Op::softplus: return a > 1000 ? a : std::log1p(std::exp(a));
    case Op::gamma: return a < 0 && a == std::floor(a) ? std::nan("") : std::tgamma(a);
    case Op::lgamma: return std::lgamma(a);
    case Op::isnan: return std::isnan(a);
    case Op::isinf: return std::isinf(a);
    case Op::isfinite: return std::isfinite(a);
    case Op::logical_not: return a == 0;
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::floor_divide:
      if (b == 0) return a / b;
      return std::isinf(b) && std::isfinite(a) ? -(a != 0 && (a < 0) != (b < 0)) : std::rint((a - floored_remainder(a, b)) / b);
    case Op::remainder: return floored_remainder(a, b);
    case Op::power: return std::pow(a, b);
    case Op::maximum: return nan ? a + b : std::max(a, b);
    case Op::minimum: return nan ? a + b : std::min(a, b);
    case Op::fmax: return std::fmax(a, b);
    case Op::fmin: return std::fmin(a, b);
    case Op::soft_threshold: return std::abs(a) <= b ? 0 : a < 0 ? a + b : a - b;
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::greater: return a > b;
    case Op::greater_equal: return a >= b;
    case Op::logical_and: return a != 0 && b != 0;
    case Op::logical_or: return a != 0 || b != 0;
    case Op::logical_xor: return (a != 0) != (b != 0);
    case Op::multiply_add: return a * b + c;
    case Op::clip: return nan || std::isnan(c) ? a + b + c : std::min(std::max(a, b), c);
    case Op::where: return a != 0 ? b : c;
  }
  // clang-format on
  return 0;
}

constexpr std::int64_t op_count = std::size(op_infos);

/// Rounded as a result of that type would be.
double rounded(double value, DType dtype) {
  return dtype == DType::float32 ? static_cast<float>(value) : value;
}

Matrix apply_first(Op op, const std::array<Matrix, 3>& in, const Matrix& out) {
  const std::array<Operand, 3> operands{in[0], in[1], in[2]};
  return apply(op, std::span(operands).first(info_of(op).operands), out);
}

/// What an error is measured against, besides the result. SSE2 has no fused multiply-add, and so rounds
/// the product too; lgamma has zeros at which no library keeps its relative accuracy.
double slack_of(Op op, double addend) {
  return op == Op::multiply_add ? std::abs(addend) : op == Op::lgamma ? 1 : 0;
}

bool close(double got, double wanted, double tolerance) {
  return got == wanted || (std::isnan(got) && std::isnan(wanted)) || std::abs(got - wanted) <= tolerance;
}

TEST_P(Map, AgreesWithFloat64OnAnyViewsTypesAndBroadcast) {
  check_property(250, [&] {
    const auto op = static_cast<Op>(pick(0, op_count - 1));
    const std::int64_t rows = pick_size(), cols = pick_size();
    std::array<Matrix, 3> in;
    std::array<std::vector<double>, 3> values;
    for (int i = 0; i < 3; ++i) {
      in[i] = pick_view(pick(0, 3) == 0 ? 1 : rows, pick(0, 3) == 0 ? 1 : cols, pick_dtype(), GetParam());
      values[i] = in[i].to_vector<double>();
    }
    const Matrix out = pick_view(rows, cols, pick_dtype(), GetParam());
    const auto got = apply_first(op, in, out).to_vector<double>();
    const DType computed = op == Op::where ? promote(in[1].dtype(), in[2].dtype()) : in[0].dtype();
    const double epsilon = std::max(epsilon_of(out.dtype()), epsilon_of(computed));
    for (std::int64_t at = 0; at < out.size(); ++at) {
      const auto value = [&](int i) {
        return values[i][at / cols % in[i].rows() * in[i].cols() + at % cols % in[i].cols()];
      };
      const double wanted = reference(op, value(0), value(1), value(2));
      if (std::abs(wanted) > 1e38) continue;
      const double size = std::abs(wanted) + slack_of(op, value(2));
      if (!close(got[at], wanted, 5 * epsilon * size + 1e-44)) {
        RC_FAIL(testing::PrintToString(std::tuple(info_of(op).name, value(0), got[at], wanted)));
      }
    }
  });
}

TEST_P(Map, EveryOperationIsWithinAFewUlpFromDenormalsToInfinity) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::vector<double> values{0,    -0.0, 1,     -1,   2,     -2,       0.5,       2.5,         -3.5,
                             88.5, -100, 709.5, -720, 1e-42, infinity, -infinity, std::nan("")};
  for (int i = 0; i < 34; ++i) values.insert(values.end(), {std::pow(2.3, i - 24), -std::pow(1.7, i - 22)});
  values.insert(values.end(), {1e30, -1e30, 1e-30, 3e38});
  const auto count = std::ssize(values);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Matrix column = Matrix::from(values, count, 1, GetParam()).astype(dtype);
    const auto held = column.to_vector<double>();
    const double tiny = dtype == DType::float32 ? 0x1p-149 : 0x1p-1074;
    for (std::int64_t index = 0; index < op_count; ++index) {
      const auto op = static_cast<Op>(index);
      const auto got =
          apply_first(op, {column, column.t(), column}, Matrix::empty(count, count, dtype, GetParam()))
              .to_vector<double>();
      int failures = 0;
      for (std::int64_t at = 0; at < count * count && failures < 3;
           at += info_of(op).operands == 1 ? count : 1) {
        const double a = held[at / count], b = held[at % count],
                     wanted = rounded(reference(op, a, b, a), dtype);
        const double size = std::abs(wanted) + slack_of(op, a);
        // Without a fused multiply-add, the product alone may overflow.
        if (op == Op::multiply_add && std::isinf(rounded(a * b, dtype))) continue;
        if (close(got[at], wanted, std::isfinite(wanted) ? 5 * epsilon_of(dtype) * size + 2 * tiny : 0))
          continue;
        ++failures;
        ADD_FAILURE() << name_of(dtype) << " " << info_of(op).name << "(" << a << ", " << b
                      << ") = " << got[at] << ", not " << wanted;
      }
    }
  }
}

TEST_P(Map, IntegersWrapAndDivideAsInNumPy) {
  constexpr std::int32_t lowest = std::numeric_limits<std::int32_t>::min();
  const Matrix a = Matrix::from<std::int32_t>({7, -7, 7, lowest, 3}, 1, 5, GetParam());
  const Matrix b = Matrix::from<std::int32_t>({-2, 2, 0, -1, 21}, 1, 5, GetParam());
  EXPECT_THAT(floor_divide(a, b).to_vector<std::int32_t>(), ElementsAre(-4, -4, 0, lowest, 0));
  EXPECT_THAT(remainder(a, b).to_vector<std::int32_t>(), ElementsAre(-1, 1, 0, 0, 3));
  EXPECT_THAT(power(a, b).to_vector<std::int32_t>(), ElementsAre(0, 49, 1, 0, 1870418611));
  EXPECT_THAT((a < (std::int64_t{1} << 40)).to_vector<bool>(), testing::Each(true));
  EXPECT_EQ((a / b).dtype(), DType::float64);
  EXPECT_EQ((a * 2).dtype(), DType::int32);
  EXPECT_EQ(((a > 0) * a.astype(DType::float32)).dtype(), DType::float32);
  EXPECT_THROW(a += 0.5, WrongType);
  EXPECT_THROW(a + (std::int64_t{1} << 40), InvalidArgument);
}

TEST_P(Map, Float32PowersAreWithinAnUlpOnTheCpu) {
  Random random(3);
  const auto spread = [&](double most) {
    return (random.uniform(Matrix::empty(1, 20'000, DType::float32)) * 2 - 1) * most;
  };
  for (const auto& [logarithm, exponent] : {std::pair{0.4, 40.0}, {2.0, 33.0}, {87.0, 1.0}}) {
    const Matrix x = exp(spread(logarithm)), y = spread(exponent);
    const auto bases = x.to_vector<double>(), exponents = y.to_vector<double>();
    const auto got = power(x.to(GetParam()), y.to(GetParam())).to_vector<double>();
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double wanted = std::pow(bases[i], exponents[i]), ulp = std::ldexp(1, std::ilogb(wanted) - 23);
      // CUDA promises four.
      ASSERT_NEAR(got[i], wanted, (GetParam().is_cpu() ? 1 : 4) * ulp) << bases[i] << " ^ " << exponents[i];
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
