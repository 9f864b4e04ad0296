#pragma once

#include <string>

#include "anymat/io.h"

namespace anymat::eeg {

/// What a signal measures, as far as its label, transducer and unit tell.
struct ChannelKind {
  /// Such as "EEG", "ECG" or "trigger". A signal is EEG unless something says otherwise.
  std::string name;
  /// EEG or MEG.
  bool is_brain = false;
  /// In volts or teslas. 0: the unit is neither, or not given.
  double unit = 0;
};

ChannelKind kind_of(const io::Signal& signal);

}  // namespace anymat::eeg
