#pragma once

#include <memory>
#include <string_view>

#include "anymat/io.h"
#include "io/input_file.h"

namespace anymat::io {

/// How the files of each format start.
constexpr std::string_view edf_signature = "0       ";
constexpr std::string_view bdf_signature =
    "\xFF"
    "BIOSEMI";
constexpr std::string_view npy_signature = "\x93NUMPY";

/// EDF, BDF and their "+" forms.
std::unique_ptr<RecordingFile> open_edf(InputFile& file, Progress& progress);
std::unique_ptr<RecordingFile> open_npy(InputFile& file, Progress& progress);

}  // namespace anymat::io
