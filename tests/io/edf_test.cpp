#include <cmath>

#include "support/properties.h"
#include "support/recordings.h"

namespace anymat {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

double physical_value(const io::Recording& recording, std::int64_t row, std::int64_t sample) {
  return recording.data.host_data<float>()[row * recording.data.cols() + sample] + recording.offsets[row];
}

Edf with_annotations(const std::string& variant) {
  Edf edf{.variant = variant};
  edf.signals.insert(edf.signals.begin() + 1, {"EDF Annotations"});
  edf.annotations = [](std::size_t, int record) { return Edf::time_stamp(record); };
  return edf;
}

TEST(Edf, ScalesAnyChoiceOfSignalsFromRecordsOfAnySize) {
  check_property(25, [] {
    Edf edf{.records = static_cast<int>(pick(1, 3)), .is_bdf = pick(0, 1) == 1};
    // The longest records do not fit a chunk of the reader.
    const int run = static_cast<int>(pick(0, 4) == 0 ? pick(140'000, 150'000) : pick(1, 3));
    if (run < 10) edf.records *= static_cast<int>(pick(1, 20'000));
    edf.signals = {{"A", "uV", "", run, "100", "-300", "-2000", "2000"},
                   {"slow", "uV", "", 1},
                   {"B", "uV", "", run, "-0,5", "+1.5e0", "0", "4000"}};
    const ScratchFile scratch(edf.bytes());
    WarningLog log;
    const io::Recording recording = io::RecordingFile::open(scratch.path(), log)->read({2, 0}, log);

    RC_ASSERT(log.warnings.empty());
    RC_ASSERT(recording.data.cols() == run * edf.records);
    const std::vector<double> values = recording.data.to_vector<double>();
    double worst = 0;
    for (std::int64_t i = 0, samples = recording.data.cols(); i < samples; ++i) {
      const double b = values[i] + recording.offsets[0] - (noise_at(2, i) / 2000.0 - 0.5);
      const double a = values[samples + i] + recording.offsets[1] - (-100 - noise_at(0, i) / 10.0);
      worst =
          std::max({worst, std::abs(b) / recording.resolutions[0], std::abs(a) / recording.resolutions[1]});
    }
    RC_ASSERT(worst < 1e-3);
    RC_ASSERT(std::abs(recording.resolutions[1] - 0.1) < 1e-12);
  });
}

TEST(Edf, DescribesSignals) {
  Edf edf{.record_seconds = "0.25"};
  edf.signals = {{"Fc5.", "\xB5V", "AgAgCl"}, {std::string("A\x1B[2J\0\0", 7), "", "", 5, "1", "1"}};
  const ScratchFile scratch(edf.bytes());
  Progress silent;
  EXPECT_THAT(io::RecordingFile::open(scratch.path(), silent)->signals(),
              ElementsAre(FieldsAre("Fc5.", "AgAgCl", "µV", 200, 500, true),
                          FieldsAre("A [2J", "", "", 20, 50, false)));
}

TEST(Edf, KeepsSmallSignalsBesideBioSemiOffsets) {
  Edf bdf{.is_bdf = true,
          .digital = [](std::size_t, std::int64_t i) { return -8'000'000 + static_cast<int>(i % 2); }};
  bdf.signals = {{"A1", "uV", "", 50, "-262144", "262143", "-8388608", "8388607"}};
  Progress silent;
  const io::Recording recording = read_all(bdf.bytes(), silent);
  EXPECT_NEAR(recording.offsets[0], -250'000, 1);
  EXPECT_NEAR(physical_value(recording, 0, 1) - physical_value(recording, 0, 0), 524287.0 / 16777215, 1e-8);
}

TEST(Edf, RefusesAChoiceOfMixedRatesOrNoSignal) {
  Edf edf;
  edf.signals[1].samples_per_record = 25;
  EXPECT_THAT(refusal_of(edf.bytes()), HasSubstr("Fz is sampled at 50 Hz, but Cz at 25 Hz"));
  const ScratchFile scratch(edf.bytes());
  Progress silent;
  const auto file = io::RecordingFile::open(scratch.path(), silent);
  EXPECT_THROW(file->read({}, silent), InvalidArgument);
  EXPECT_THROW(file->read({3}, silent), InvalidArgument);
}

TEST(Edf, CountsRecordsThatTheHeaderDoesNot) {
  for (const char* declared : {"-1", "0"}) {
    WarningLog log;
    EXPECT_EQ(read_all(Edf{.declared_records = declared}.bytes(), log).data.cols(), 500);
    EXPECT_THAT(log.warnings, IsEmpty());
  }
}

TEST(Edf, ReadsACutRecordingWithAWarning) {
  for (const char* declared : {"10", "-1"}) {
    Edf edf = with_annotations("EDF+C");
    edf.declared_records = declared;
    std::string bytes = edf.bytes();
    bytes.resize(bytes.size() - 401);
    WarningLog log;
    EXPECT_EQ(read_all(bytes, log).data.cols(), 400);
    EXPECT_THAT(log.warnings, ElementsAre(AllOf(HasSubstr("cut short"), HasSubstr("8 complete records"))));
  }
}

TEST(Edf, IgnoresTrailingBytesWithAWarning) {
  WarningLog log;
  EXPECT_EQ(read_all(Edf().bytes() + "\r\n", log).data.cols(), 500);
  EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("2 bytes longer")));
}

TEST(Edf, RefusesConvertedLineEnds) {
  for (const char* declared : {"100", "-1", "200"}) {
    std::string converted;
    for (const char byte : Edf{.records = 100, .declared_records = declared}.bytes()) {
      converted += byte == '\n' ? "\r\n" : std::string(1, byte);
    }
    EXPECT_THAT(refusal_of(converted), HasSubstr("line-ending conversion"));
  }
}

TEST(Edf, RefusesDataThatHaveSlipped) {
  EXPECT_THAT(refusal_of(with_annotations("EDF+C").bytes().erase(1280 + 3 * 400 + 250, 1)),
              HasSubstr("out of place by record 5"));
}

TEST(Edf, NamesTheDamagedField) {
  const std::string good = Edf().bytes();
  const auto with = [&](std::size_t offset, const std::string& text) {
    return refusal_of(std::string(good).replace(offset, text.size(), text));
  };
  EXPECT_THAT(with(184, "768 "), HasSubstr("header size is '768', not the 1024 bytes of 3 signals"));
  EXPECT_THAT(with(236, "-2"), HasSubstr("number of records is '-2'"));
  EXPECT_THAT(with(236, "1e300"), HasSubstr("number of records is '1e300'"));
  EXPECT_THAT(with(244, "0"), HasSubstr("record duration is '0'"));
  EXPECT_THAT(with(244, "nan"), HasSubstr("record duration is 'nan'"));
  EXPECT_THAT(with(252, "0"), HasSubstr("number of signals is '0'"));
  EXPECT_THAT(with(256 + 3 * 104 + 8, "low    "),
              AllOf(HasSubstr("signal 2"), HasSubstr("minimum is 'low'")));
  EXPECT_THAT(with(256 + 3 * 112, "1e99  "), HasSubstr("too large for float32"));
  EXPECT_THAT(with(256 + 3 * 216, "99999999"), HasSubstr("no complete record"));
  EXPECT_THAT(refusal_of(good.substr(0, 100)), HasSubstr("ends inside its header"));
  EXPECT_THAT(refusal_of(good.substr(0, 700)), HasSubstr("ends inside its header"));
  EXPECT_THAT(refusal_of(good.substr(0, 1024)), HasSubstr("no complete record"));
}

TEST(Edf, RefusesAFileOfAnnotationsAlone) {
  Edf hypnogram = with_annotations("EDF+C");
  hypnogram.signals = {{"EDF Annotations"}};
  hypnogram.record_seconds = "0";
  EXPECT_THAT(refusal_of(hypnogram.bytes()), HasSubstr("holds no signals"));
}

TEST(Edf, ReadsOrRefusesAnyMutation) {
  const std::string good = with_annotations("EDF+D").bytes();
  check_property(300, [&] {
    std::string bytes = good.substr(0, pick(0, 3) == 0 ? pick(1, std::ssize(good)) : good.size());
    for (std::int64_t changes = pick(1, 30); changes > 0; --changes) {
      bytes[pick(0, std::ssize(bytes) - 1)] = "0199-+e. \x14\x15\xFF"[pick(0, 12)];
    }
    try {
      Progress silent;
      const io::Recording recording = read_all(bytes, silent);
      for (const float value : recording.data.to_vector<float>()) RC_ASSERT(std::isfinite(value));
      for (const auto& [begin, end, text] : recording.annotations) {
        RC_ASSERT(0 <= begin && begin <= end && end <= recording.data.cols());
      }
    } catch (const Error& error) {
      RC_ASSERT(std::string(error.what()).find('\xFF') == std::string::npos);
    }
  });
}

TEST(EdfAnnotations, CountFromTheFirstRecordAndComeFromEverySignal) {
  Edf edf = with_annotations("EDF+C");
  edf.signals.push_back({"EDF Annotations"});
  edf.annotations = [](std::size_t signal, int record) {
    if (signal == 1)
      return Edf::time_stamp(record + 0.5) + (record == 2 ? Edf::note(2.5, 1.5, "Überblick") : "");
    return record == 0   ? Edf::note(-4, 5, "early") + "+9.5\x14one\x14two\x14"
           : record == 9 ? Edf::note(10, 99, "late")
                         : "";
  };
  WarningLog log;
  const io::Recording recording = read_all(edf.bytes(), log);
  EXPECT_EQ(recording.data.rows(), 3);
  EXPECT_THAT(recording.annotations,
              ElementsAre(FieldsAre(0, 25, "early"), FieldsAre(450, 450, "one"), FieldsAre(450, 450, "two"),
                          FieldsAre(100, 175, "Überblick"), FieldsAre(475, 500, "late")));
  EXPECT_THAT(recording.gaps, IsEmpty());
  EXPECT_THAT(log.warnings, IsEmpty());
}

TEST(EdfAnnotations, SkipTheGapsOfADiscontinuousRecording) {
  Edf edf = with_annotations("EDF+D");
  edf.annotations = [](std::size_t, int record) {
    return Edf::time_stamp(record < 4 ? record : record + 100) +
           (record == 0 ? Edf::note(3.5, 101, "across") + Edf::note(50, 1, "inside") : "");
  };
  Progress silent;
  const io::Recording recording = read_all(edf.bytes(), silent);
  EXPECT_THAT(recording.gaps, ElementsAre(200));
  EXPECT_THAT(recording.annotations,
              ElementsAre(FieldsAre(175, 225, "across"), FieldsAre(200, 200, "inside")));
}

TEST(EdfAnnotations, ThatAreGarbledGiveAWarning) {
  Edf edf = with_annotations("EDF+C");
  edf.annotations = [](std::size_t, int record) { return record == 6 ? "rubbish" : Edf::time_stamp(record); };
  WarningLog log;
  EXPECT_EQ(read_all(edf.bytes(), log).data.cols(), 500);
  EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("first in record 7")));
}

TEST(Edf, GivesTheSameBytesOnAnyNumberOfThreads) {
  const std::string bytes = Edf{.records = 8000}.bytes();
  const int threads = thread_count();
  Progress silent;
  set_thread_count(1);
  const io::Recording alone = read_all(bytes, silent);
  set_thread_count(3);
  const io::Recording shared = read_all(bytes, silent);
  set_thread_count(threads);
  EXPECT_EQ(alone.offsets, shared.offsets);
  EXPECT_TRUE(alone.data.to_vector<float>() == shared.data.to_vector<float>());
}

TEST(Edf, ReadingCanBeCancelled) {
  Progress progress;
  progress.cancel();
  EXPECT_THROW(read_all(Edf().bytes(), progress), Cancelled);
}

}  // namespace
}  // namespace anymat
