#pragma once

#include <string>
#include <vector>

#include "anymat/eeg.h"

namespace anymat::eeg {

/// For each signal, why it is left out; empty for those to be used.
std::vector<std::string> choose_channels(const std::vector<io::Signal>& signals, const Options& options,
                                         Progress& progress);

/// Such as "Fp1, Fp2, Cz", for messages.
std::string list_labels(const std::vector<io::Signal>& signals, const std::vector<std::size_t>& indices);

}  // namespace anymat::eeg
