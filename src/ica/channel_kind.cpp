#include "ica/channel_kind.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "io/text.h"

namespace anymat::eeg {
namespace {

using io::lower_case;
using io::take_until;

/// Lists are in lower case, with spaces between their entries.
struct OtherInput {
  std::string_view name;
  /// Count anywhere in a label or a transducer, as in "VEOG".
  std::string_view fragments;
  /// Count only as whole words of a label: "DC01", but not "DCz".
  std::string_view words;
};

constexpr std::array other_inputs = {
    OtherInput{"ECG", "ecg ekg", ""},
    OtherInput{"EOG", "eog", "loc roc heo veo eye"},
    OtherInput{"EMG", "emg", "chin leg submental"},
    OtherInput{"trigger", "trig status", "sti stim trg ttl event events mark marker markers mkr sync photic"},
    OtherInput{"DC input", "", "dc"},
    OtherInput{"respiration", "resp thermistor",
               "airflow flow nasal snore thor thorax chest abd abdo abdomen"},
    OtherInput{"pulse", "spo2 sao2 oximet pleth", "osat pulse hr pr ppg ibi"},
    OtherInput{"motion", "gyro accel", "acc accx accy accz position"},
    OtherInput{"auxiliary input", "", "aux misc erg gsr eda temp temperature etco"},
    OtherInput{"device state", "", "counter battery interpolated cq timestamp impedance bursts suppr"},
};

struct Unit {
  std::string_view spellings;
  double size;
  std::string_view name;
};

// Microvolts also as they read when a header, which is Latin-1, was written in UTF-8 or Shift JIS.
constexpr std::array brain_units = {
    Unit{"v volt volts", 1, "EEG"},
    Unit{"mv millivolt", 1e-3, "EEG"},
    Unit{"uv µv Âµv Î¼v Êv ?v microv microvol uvolt uvolts", 1e-6, "EEG"},
    Unit{"nv", 1e-9, "EEG"},
    Unit{"t", 1, "magnetometer"},
    Unit{"pt", 1e-12, "magnetometer"},
    Unit{"ft", 1e-15, "magnetometer"},
    Unit{"t/m", 1, "gradiometer"},
    Unit{"ft/cm", 1e-13, "gradiometer"},
};

constexpr std::string_view unknown_units = "- ? n/a na none unknown au a.u. adc adu count counts";

template <class Predicate>
bool any_entry(std::string_view list, const Predicate& predicate) {
  while (!list.empty()) {
    if (predicate(take_until(list, ' '))) return true;
  }
  return false;
}

bool has_entry(std::string_view list, std::string_view entry) {
  return !entry.empty() && any_entry(list, [&](std::string_view listed) { return listed == entry; });
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string::npos; }

std::optional<std::string_view> other_input_of(const io::Signal& signal) {
  const std::string label = lower_case(signal.label);
  std::string words = label;
  std::ranges::replace_if(words, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  // Some systems describe every input as an "EEG/EOG/EMG electrode".
  std::string transducer = lower_case(signal.transducer);
  if (contains(label + ' ' + transducer, "eeg")) transducer.clear();

  for (const OtherInput& input : other_inputs) {
    const auto is_mentioned = [&](std::string_view fragment) {
      return contains(label, fragment) || contains(transducer, fragment);
    };
    const auto is_listed = [&](std::string_view word) { return has_entry(input.words, word); };
    if (any_entry(input.fragments, is_mentioned) || any_entry(words, is_listed)) return input.name;
  }
  return {};
}

}  // namespace

ChannelKind kind_of(const io::Signal& signal) {
  const std::string spelling = lower_case(signal.unit);
  const auto unit = std::ranges::find_if(
      brain_units, [&](const Unit& known) { return has_entry(known.spellings, spelling); });
  const bool has_brain_unit = unit != brain_units.end();
  const double size = has_brain_unit && signal.calibrated ? unit->size : 0;

  if (const auto other = other_input_of(signal)) return {std::string(*other), false, size};
  if (has_brain_unit) return {std::string(unit->name), true, size};
  if (spelling.empty() || has_entry(unknown_units, spelling)) return {"EEG", true, 0};
  return {"measured in " + signal.unit, false, 0};
}

}  // namespace anymat::eeg
