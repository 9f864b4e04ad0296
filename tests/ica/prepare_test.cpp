#include "anymat/eeg.h"
#include "ica/channel_choice.h"
#include "ica/channel_kind.h"
#include "support/recordings.h"

namespace anymat::eeg {
namespace {

using testing::_;
using testing::DoubleEq;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Labels = std::vector<std::string>;

Labels chosen_of(const Labels& labels, const Options& options) {
  std::vector<io::Signal> signals;
  for (const std::string& label : labels) signals.push_back({label});
  Progress silent;
  const Labels reasons = choose_channels(signals, options, silent);
  Labels chosen;
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (reasons[index].empty()) chosen.push_back(labels[index]);
  }
  return chosen;
}

Prepared prepare(const Edf& edf, const Options& options, Progress& progress) {
  const ScratchFile scratch(edf.bytes());
  return prepare(*io::RecordingFile::open(scratch.path(), progress), options, progress);
}

/// Ten records of three channels at 50 Hz, with these notes in the first.
Edf annotated(const std::string& notes) {
  Edf edf{.variant = "EDF+C"};
  edf.signals.push_back({"EDF Annotations"});
  edf.annotations = [=](std::size_t, int record) {
    return Edf::time_stamp(record) + (record == 0 ? notes : "");
  };
  return edf;
}

TEST(ChannelKind, IsEegUnlessSomethingSaysOtherwise) {
  for (const char* label : {"Fc5.", "EEG Fp1-Ref", "EEG A2-A1", "T1", "E129", "A32", "EXG1", "M2",
                            "Temporal L", "FCC5h", "POz", "Chan 1", "17", ""}) {
    EXPECT_TRUE(kind_of({label, "", "uV"}).is_brain) << label;
  }
  for (const char* label : {"Status", "ECG ECG", "EEG EKG1-REF", "VEOG", "EOG(L)", "EEG ROC-REF", "EMG chin",
                            "POL DC01", "STI 014", "Trigger", "Event marker", "Resp oro-nasal", "SpO2",
                            "GSR1", "GYROX", "CQ_AF3", "PHOTIC-REF"}) {
    EXPECT_FALSE(kind_of({label, "", "uV"}).is_brain) << label;
  }
}

TEST(ChannelKind, HeedsTransducerAndUnit) {
  EXPECT_EQ(kind_of({"X1", "ECG electrode", "uV"}).name, "ECG");
  EXPECT_EQ(kind_of({"X1", "EEG/EOG/EMG electrode", "uV"}).name, "EEG");
  EXPECT_THAT(kind_of({"X1", "", "mmHg"}), FieldsAre("measured in mmHg", false, 0));
  EXPECT_THAT(kind_of({"X1", "", ""}), FieldsAre("EEG", true, 0));
  EXPECT_THAT(kind_of({"X1", "", "µV"}), FieldsAre("EEG", true, 1e-6));
  EXPECT_THAT(kind_of({"X1", "", "fT/cm"}), FieldsAre("gradiometer", true, 1e-13));
}

TEST(ChannelChoice, ForgivesCaseAndDecoration) {
  const Labels labels = {"Fc5.", "EEG Fp1-Ref", "EEG C3-A2", "ECG ECG", "O1..", "O10."};
  EXPECT_THAT(chosen_of(labels, {.channels = {"o1", " FP1", "FC5", "c3", "ecg"}}),
              ElementsAre("Fc5.", "EEG Fp1-Ref", "EEG C3-A2", "ECG ECG", "O1.."));
  EXPECT_THAT(chosen_of(labels, {.exclude = {"C3-A2", "EEG Fp1-Ref", "O10"}}), ElementsAre("Fc5.", "O1.."));
}

TEST(ChannelChoice, PrefersTheClosestLabelAndNeverGuesses) {
  const Labels labels = {"Fp1-F3", "Fp1-F7", "cz", "Cz", "T8-P8", "T8-P8"};
  EXPECT_THAT(chosen_of(labels, {.channels = {"Cz", "t8-p8"}}), ElementsAre("Cz", "T8-P8", "T8-P8"));
  EXPECT_THAT([&] { chosen_of(labels, {.exclude = {"Fp1"}}); },
              ThrowsMessage<InvalidArgument>(HasSubstr("any of Fp1-F3, Fp1-F7")));
  EXPECT_THAT([&] { chosen_of(labels, {.exclude = {"Oz"}}); },
              ThrowsMessage<InvalidArgument>(HasSubstr("no channel 'Oz'; the file has Fp1-F3, Fp1-F7, cz")));
}

TEST(ChannelChoice, TakesRangesOfNumbers) {
  const Labels rows = {"0", "1", "2", "3", "4"};
  EXPECT_THAT(chosen_of(rows, {.channels = {"0", "2-4"}, .exclude = {"3"}}), ElementsAre("0", "2", "4"));
  for (const char* range : {"3-5", "3-1", "-1"})
    EXPECT_THROW(chosen_of(rows, {.channels = {range}}), InvalidArgument);
}

TEST(Prepare, SaysWhyEachChannelIsLeftOut) {
  Edf edf;
  edf.signals = {
      {"dead"},     {"Fz"},    {"slow", "uV", "", 25}, {"ECG"}, {"raw", "uV", "", 50, "1", "1"}, {"Oz"},
      {"Cz", "mV"}, {"Pz", ""}};
  edf.digital = [](std::size_t signal, std::int64_t i) {
    return signal == 0 ? 700 + int(i % 2) : noise_at(signal, i);
  };
  WarningLog log;
  const Prepared prepared = prepare(edf, {.exclude = {"Oz"}, .highpass = 0}, log);

  EXPECT_THAT(prepared.left_out,
              ElementsAre(FieldsAre(0, "flat"), FieldsAre(2, "sampled at 25 Hz"), FieldsAre(3, "ECG"),
                          FieldsAre(4, "not calibrated"), FieldsAre(5, "excluded")));
  EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("slow"), HasSubstr("raw"), HasSubstr("flat channel dead")));
  EXPECT_THAT(prepared.signals, ElementsAre(1, 6, 7));
  EXPECT_THAT(prepared.channels, ElementsAre(FieldsAre("Fz", "EEG", 1e-6, DoubleEq(0.1)),
                                             FieldsAre("Cz", "EEG", 1e-3, _), FieldsAre("Pz", "", 1, _)));
  const std::vector<double> last = prepared.data.slice_rows(2, 3).to_vector<double>();
  EXPECT_NEAR(last[1] - last[0], (noise_at(7, 1) - noise_at(7, 0)) / 10.0, 1e-4);
}

TEST(Prepare, NeedsTwoChannels) {
  Edf edf;
  edf.signals = {{"Fz"}, {"EOG"}, {"ECG"}};
  Progress silent;
  EXPECT_THAT([&] { prepare(edf, {}, silent); }, ThrowsMessage<Error>(HasSubstr("ECG: ECG; EOG: EOG")));
  edf.digital = [](std::size_t, std::int64_t) { return 3; };
  EXPECT_THAT([&] { prepare(edf, {.channels = {"Fz", "EOG"}}, silent); },
              ThrowsMessage<Error>(HasSubstr("flat: Fz, EOG")));
}

TEST(Prepare, FiltersBetweenBreaksAndThenDropsBadSpans) {
  const Edf edf = annotated(Edf::note(1, 1, "BAD_blink") + Edf::note(1.5, 1, "bad") +
                            Edf::note(4, 9, "boundary") + Edf::note(8, 1, "BAD_ACQ_SKIP"));
  WarningLog log;
  const Prepared prepared = prepare(edf, {}, log);
  EXPECT_EQ(prepared.bad_samples, 125);
  EXPECT_THAT(log.warnings, IsEmpty());

  const Matrix whole = read_all(edf.bytes(), log).data;
  highpass(whole, 50, 1, {{0, 200}, {200, 400}, {450, 500}}, log);
  std::int64_t kept = 0;
  for (const Span good : {Span{0, 50}, Span{125, 400}, Span{450, 500}}) {
    EXPECT_EQ(prepared.data.slice_cols(kept, kept + good.size()).to_vector<float>(),
              whole.slice_cols(good.begin, good.end).to_vector<float>());
    kept += good.size();
  }
  EXPECT_EQ(prepared.data.cols(), kept);
}

TEST(Prepare, FindsAChannelThatMovesOnlyInBadSpans) {
  Edf edf = annotated(Edf::note(0, 2, "bad"));
  edf.digital = [](std::size_t signal, std::int64_t i) {
    return signal == 1 && i >= 100 ? 0 : noise_at(signal, i);
  };
  Progress silent;
  EXPECT_THAT(prepare(edf, {}, silent).left_out, ElementsAre(FieldsAre(1, "flat")));
}

TEST(Prepare, RefusesARecordingThatIsAllBad) {
  Progress silent;
  EXPECT_THAT([&] { prepare(annotated(Edf::note(0, 10, "bad")), {}, silent); },
              ThrowsMessage<Error>(HasSubstr("annotated as bad")));
}

}  // namespace
}  // namespace anymat::eeg
