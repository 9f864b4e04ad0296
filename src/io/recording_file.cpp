#include <algorithm>

#include "anymat/terminal.h"
#include "io/formats.h"
#include "io/text.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

/// What to do with a file of another format.
std::string_view cure_for(const std::filesystem::path& path) {
  const std::string extension = lower_case(to_utf8(path.extension()));
  const auto is_any = [&](std::initializer_list<std::string_view> extensions) {
    return std::ranges::count(extensions, extension) > 0;
  };
  if (is_any({".edf", ".bdf", ".npy"}))
    return "its first bytes are damaged, or it is misnamed; copy it again";
  if (is_any({".gz", ".zip", ".npz", ".bz2", ".xz", ".7z"})) return "unpack it first";
  if (is_any({".csv", ".tsv", ".txt"})) {
    return "convert a table with a column per channel by "
           "numpy.save('data.npy', numpy.loadtxt(FILE, delimiter=',', skiprows=1).T)";
  }
  return "export it as EDF from your EEG program, or convert it with MNE-Python: "
         "mne.io.read_raw(FILE).export('recording.edf')";
}

}  // namespace

std::unique_ptr<RecordingFile> RecordingFile::open(const std::filesystem::path& path, Progress& progress) {
  InputFile file(path);
  if (file.size() == 0) fail("{} is empty; copy or export it again", file.name());
  const std::string start = file.read_some(0, 64);
  if (start.starts_with(npy_signature)) return open_npy(file, progress);
  if (start.starts_with(edf_signature) || start.starts_with(bdf_signature)) return open_edf(file, progress);
  // Public EEG data sets are often kept this way.
  if (start.starts_with("version https://git-lfs") || start.find("annex/objects/") != std::string::npos) {
    fail("{} only points to the data; fetch them with 'git lfs pull' or 'datalad get'", file.name());
  }
  fail("{} is not an EDF, BDF or .npy file; {}", file.name(), cure_for(path));
}

}  // namespace anymat::io
