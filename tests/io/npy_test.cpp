#include <cmath>
#include <limits>

#include "support/properties.h"
#include "support/recordings.h"

namespace anymat {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

template <class T>
std::string npy(const std::string& type, const std::string& shape, const std::vector<T>& values) {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}", type, shape);
  return fmt::format("\x93NUMPY\1{0}{1}{0}{2}\n", '\0', static_cast<char>(header.size() + 1), header) +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

std::string refusal_of_header(const std::string& type, const std::string& shape) {
  return refusal_of(npy(type, shape, std::vector<float>(12)));
}

TEST(Npy, ReadsWhatItWritesFromAnyView) {
  check_property(30, [] {
    const std::int64_t rows = pick(1, 9);
    const Matrix matrix = pick_view(rows, rows + pick_size(), pick_dtype(), Device::cpu());
    const ScratchFile scratch("", ".npy");
    io::write_npy(scratch.path(), matrix);
    Progress silent;
    const std::int64_t row = pick(0, rows - 1);
    const io::Recording read =
        io::RecordingFile::open(scratch.path(), silent)->read({std::size_t(row)}, silent);
    const std::vector<double> written = matrix.slice_rows(row, row + 1).to_vector<double>();
    const std::vector<double> centred = read.data.to_vector<double>();
    RC_ASSERT(centred.size() == written.size());
    for (std::size_t i = 0; i < written.size(); ++i) {
      RC_ASSERT(std::abs(centred[i] + read.offsets[0] - written[i]) < 1e-6);
    }
  });
}

TEST(Npy, WritingNamesTheFileItCannotMake) {
  const ScratchFile not_a_folder("");
  EXPECT_THAT([&] { io::write_npy(not_a_folder.path() / "a.npy", Matrix::identity(2, DType::float64)); },
              testing::ThrowsMessage<Error>(HasSubstr("a.npy")));
}

TEST(Npy, CentresBeforeRounding) {
  Progress silent;
  const io::Recording recording = read_all(npy<double>("'<f8'", "(1, 2)", {1e9 + 0.25, 1e9 - 0.25}), silent);
  EXPECT_THAT(recording.data.to_vector<float>(), ElementsAre(0.25, -0.25));
  EXPECT_THAT(recording.offsets, ElementsAre(1e9));
}

TEST(Npy, ResolutionIsTheCoarserOfTheFilesAndFloat32s) {
  const auto resolution = [](const std::string& bytes) {
    Progress silent;
    return read_all(bytes, silent).resolutions[0];
  };
  EXPECT_EQ(resolution(npy<std::int16_t>("'<i2'", "(1L, 2L)", {5, 900})), 1);
  EXPECT_EQ(resolution(npy<std::int32_t>("'<i4'", "(1, 2)", {1 << 30, -(1 << 30)})), 128);
  EXPECT_EQ(resolution(npy<double>("'<f8'", "(1, 2)", {1023, 1025})), 0x1p-23);
  EXPECT_THAT(resolution(npy<float>("'<f4'", "(1, 2)", {1023, 1025})), DoubleNear(0x1p-13, 1e-9));
}

TEST(Npy, NamesTheFirstValueThatIsNotFinite) {
  std::vector<float> values(600'000);
  values[450'001] = values[599'999] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_THAT(refusal_of(npy("'<f4'", "(2, 300000)", values)),
              HasSubstr("channel 1 is NaN at sample 150001"));
  values[7] = -std::numeric_limits<float>::infinity();
  EXPECT_THAT(refusal_of(npy("'<f4'", "(2, 300000)", values)),
              HasSubstr("channel 0 is infinite at sample 7"));
}

TEST(Npy, SaysWhatIsWrongWithAnArray) {
  EXPECT_THAT(refusal_of_header("'<f4'", "(6, 2)"), HasSubstr("looks transposed"));
  EXPECT_THAT(refusal_of_header("'<f4'", "(12,)"), HasSubstr("1-dimensional"));
  EXPECT_THAT(refusal_of_header("'<f4'", "(2, 2, 3)"), HasSubstr("numpy.hstack"));
  EXPECT_THAT(refusal_of_header("'<f4'", "(3, 0)"), HasSubstr("is empty"));
  EXPECT_THAT(refusal_of_header("'<f4'", "(2, 7)"), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of_header("'<f4'", "(4, 9223372036854775807)"), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of_header("'<f4'", "(5000, 6000)"), HasSubstr("the limit is 4096"));
  EXPECT_THAT(refusal_of_header("'<f4'", "(2, -6)"), HasSubstr("damaged header"));
  EXPECT_THAT(refusal_of_header("'<c8'", "(2, 3)"), HasSubstr("'<c8' values"));
  EXPECT_THAT(refusal_of_header("[('a', '<f4')]", "(2, 6)"), HasSubstr("'structured' values"));
}

TEST(Npy, RefusesEveryTruncationAndConvertedLineEnds) {
  const std::string good = npy("'<f4'", "(2, 6)", std::vector<float>(12));
  for (std::size_t size = 0; size < good.size(); ++size)
    EXPECT_NE(refusal_of(good.substr(0, size)), "not refused");
  EXPECT_THAT(refusal_of(std::string(good).insert(good.find('\n'), "\r")), HasSubstr("line-ending"));
}

}  // namespace
}  // namespace anymat
