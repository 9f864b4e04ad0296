#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "anymat/export.h"
#include "anymat/progress.h"
#include "anymat/ranks.h"
#include "anymat/source.h"

namespace anymat::io {

/// Messages name these options as the command does: --label, --weight, --labels, --format, --ignore,
/// --header, --no-header and --first-index.
struct ReadOptions {
  /// With none, labels that the format marks, or that `label` names, are passed over.
  Target target = Target::none;
  /// A table's label column, by name or by number from 1, or "first" or "last". Default: with a target, the
  /// last. "#3" is the third whatever the names are, and "#-1" the last.
  std::string label{};
  /// A table's column of weights.
  std::string weight{};
  /// Files that hold the labels alone, a row for each sample, named as the data is.
  std::string labels{};
  /// One of format_names(). Default: told by the content.
  std::string format{};
  /// A fitted model's: its width, columns and codes are used.
  std::optional<Schema> schema{};
  /// With a schema, whether the data may lack labels. They are then not read.
  bool needs_labels = true;
  DType dtype = DType::float32;
  /// The most that is kept in memory. Blocks have 16 MiB, or a quarter of this if that is less.
  std::int64_t memory = std::int64_t{256} << 20;
  Ranks* ranks = &Ranks::alone();
  /// A table's columns that are passed over, such as ids.
  Names ignore{};
  /// Whether a table's first line names its columns. Default: told by the content.
  std::optional<bool> header{};
  /// Of libsvm files: 0 or 1. Default: 0 if any file has that index.
  std::optional<int> first_index{};
  /// The width of sparse data; features beyond it are dropped. Default: the widest that the files have.
  std::optional<std::int64_t> features{};
  /// Refuses values below 0.
  bool non_negative = false;
};

struct Dataset {
  Samples samples;
  Schema schema;
};

ANYMAT_API Names format_names();

/// The files that `data` names: one file, a folder, a glob, or numbered shards such as "part%02d.svm".
ANYMAT_API std::vector<std::filesystem::path> find_files(const std::string& data);

/// Reads the files once, to check them and to find their schema. Throws BadData, with the file and the line.
ANYMAT_API std::unique_ptr<Source> open(const std::vector<std::filesystem::path>& files,
                                        const ReadOptions& options, Progress& progress);

/// All the rows at once, in one process, as the files hold them: a missing value is NaN, and a missing class
/// -1. Without a target, whatever labels the files have are read, as classes or as float64 values; a table
/// has them if `label` is given, or if its first or last column alone holds text.
ANYMAT_API Dataset read_dataset(const std::vector<std::filesystem::path>& files, const ReadOptions& options,
                                Progress& progress);

}  // namespace anymat::io
