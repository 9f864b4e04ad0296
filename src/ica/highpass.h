#pragma once

#include <vector>

namespace anymat::eeg {

/// Throws InvalidArgument unless there is a filter for these values, in Hz.
void check_highpass(double sample_rate, double cutoff);

/// The filter's impulse response, which is symmetric about its middle tap.
std::vector<double> highpass_taps(double sample_rate, double cutoff);

}  // namespace anymat::eeg
