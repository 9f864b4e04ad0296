#include "io/data/format.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cfloat>

#include "io/data/known_formats.h"
#include "io/text.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

using namespace std::string_view_literals;

struct Foreign {
  std::string_view signature, what, cure;
};
constexpr Foreign foreign_formats[] = {
    {"PK\3\4", "a zip archive, such as a .npz or .xlsx file", "unzip it, or save it as CSV or .npy"},
    {"\xD0\xCF\x11\xE0", "an Excel file", "save it as CSV"},
    {"\xFD"
     "7zXZ",
     "compressed with xz", "unpack it with unxz; gzip and lz4 are read as they are"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd", "unpack it with unzstd; gzip and lz4 are read as they are"},
    {"\x1F\x8B", "compressed twice", "unpack it once"},
    {"PAR1\x15", "a Parquet file", "save it as CSV or .npy"},
    {"\x89HDF", "an HDF5 file", "save it as CSV or .npy"},
    {"MATLAB 5", "a MATLAB file", "save it as CSV, Matrix Market or .npy"},
    {"\xFF\xFE", "text in UTF-16", "save it as UTF-8"},
    {"\xFE\xFF", "text in UTF-16", "save it as UTF-8"}};

void refuse_foreign(std::string_view start, const std::string& name) {
  for (const auto& [signature, what, cure] : foreign_formats) {
    if (start.starts_with(signature)) fail<BadData>("{} is {}; {}", name, what, cure);
  }
  if (start.starts_with("BZh") && start.find("1AY&SY") == 4)
    fail<BadData>("{} is compressed with bzip2; unpack it with bunzip2; gzip and lz4 are read as they are",
                  name);
  if (start.find("ustar"sv) == 257 && start[256] == 0)
    fail<BadData>("{} is a tar archive; unpack it, and name the files or their folder", name);
  if (start.substr(0, 16).find('\0') != std::string_view::npos) {
    fail<BadData>("{} is neither text nor binary data of a known kind; save it in one of the formats {}",
                  name, fmt::join(format_names(), ", "));
  }
}

}  // namespace

Names format_names() {
  Names names;
  for (const TextFormat& format : text_formats) names.emplace_back(format.name);
  for (const BinaryFormat& format : binary_formats) names.emplace_back(format.name);
  std::ranges::sort(names);
  return names;
}

SafeRange Reading::safe_range() const {
  const double highest = options.dtype == DType::float32 ? 0x1p24 : DBL_MAX;
  return {options.non_negative ? 0 : -highest, highest};
}

std::string Reading::fault_of(double value, std::int64_t at, Piece& piece) const {
  if (std::isnan(value)) return takes_all ? "" : "the value is missing or NaN; fill it in, or remove the row";
  if (std::isinf(value)) return takes_all ? "" : "the value is infinite; replace it, or remove the row";
  if (options.non_negative && value < 0)
    return format_text(
        "{} is negative, but this model takes no value below 0; correct it, or choose another model", value);
  if (options.dtype != DType::float32) return {};
  if (std::abs(value) > FLT_MAX)
    return format_text("{} is too large for float32; scale it down, or use float64", value);
  // Larger ones are measurements rather than ids or times.
  if (piece.rounded < 0 && std::abs(value) < 0x1p63 && value == std::trunc(value) &&
      value != static_cast<float>(value)) {
    piece.rounded = at;
    piece.rounded_value = value;
  }
  return {};
}

std::string Reading::fault_of_weight(double value, std::int64_t at, Piece& piece) const {
  return value < 0 ? format_text("the weight {} is negative; give 0 or more", value)
                   : fault_of(value, at, piece);
}

std::unique_ptr<Format> Format::of(Content content, Reading& reading) {
  const std::string& asked = reading.options.format;
  if (!asked.empty() && std::ranges::count(format_names(), asked) == 0)
    fail<InvalidArgument>("there is no format {}; choose from {}", shown(asked),
                          fmt::join(format_names(), ", "));
  const std::string name = content.name(), first_bytes = content.read_some(0, 512);
  if (asked == "ratings" && reading.options.target != Target::ratings) {
    if (!reading.takes_any_labels())
      fail<InvalidArgument>(
          "only 'als' learns from ratings, and it needs no file of labels; leave out --format");
    reading.options.target = Target::ratings;
  }
  // Ratings may be in any format.
  const bool by_content = asked.empty() || asked == "ratings";
  for (const auto& [format, looks_so, open] : binary_formats) {
    if (by_content ? looks_so(first_bytes) : asked == format)
      return matrix_format(open, std::move(content), reading);
  }
  refuse_foreign(first_bytes, name);
  const TextStart start(content);
  for (const auto& [format, looks_so, open] : text_formats) {
    if (by_content ? looks_so != nullptr && looks_so(start, content, reading) : asked == format)
      return open(start, content, reading);
  }
  return table_format(start, content, reading);
}

void refuse_column_options(const Reading& reading, const std::string& name) {
  const ReadOptions& options = reading.options;
  // A libsvm file's label does come first.
  if ((!options.label.empty() && options.label != "first") || !options.weight.empty() ||
      !options.ignore.empty())
    fail<InvalidArgument>(
        "{} is sparse, and has no columns for --label, --weight or --ignore to name; leave them out", name);
}

void refuse_for_lack_of_labels(const std::string& name, std::string_view other_cure) {
  fail<BadData>("{} holds no labels; name the file that has them with --labels FILE{}", name, other_cure);
}

}  // namespace anymat::io
