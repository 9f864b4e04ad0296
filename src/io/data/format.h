#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "anymat/dataset.h"
#include "io/data/content.h"
#include "io/data/piece.h"

namespace anymat::io {

/// The limits that docs/data.md states.
constexpr std::int64_t longest_line = 64 << 20, most_features = 0x7FFFFFFF, most_dense_columns = 1 << 24,
                       most_classes = 1 << 20;

/// The values that need no call of Reading::fault_of().
struct SafeRange {
  double lowest, highest;

  bool holds(double value) const { return value >= lowest && value <= highest; }
};

/// One reading of some files: what is asked for, and the names met so far.
struct Reading {
  ReadOptions options;
  /// For read_dataset().
  bool takes_all = false;
  /// The files hold another's labels.
  bool is_of_labels = false;
  Dictionary classes{}, users{}, items{};

  /// Whether the files are to have labels, and whether any that they happen to have are read.
  bool needs_labels() const {
    return options.target != Target::none && options.labels.empty() &&
           (!options.schema || options.needs_labels);
  }
  bool takes_any_labels() const {
    return takes_all && options.target == Target::none && options.labels.empty();
  }
  /// Classes or values, where labels are needed; else none.
  Target needed_target() const {
    return !needs_labels()                     ? Target::none
           : options.target == Target::classes ? Target::classes
                                               : Target::values;
  }

  SafeRange safe_range() const;
  /// What forbids this value, or nothing. Notes a whole number that loses digits.
  std::string fault_of(double value, std::int64_t at, Piece& piece) const;
  std::string fault_of_weight(double value, std::int64_t at, Piece& piece) const;
};

/// What all the rows have, as the start of the first file shows it.
struct Shape {
  bool is_sparse = false;
  /// The features are a user and an item.
  bool has_ids = false;
  /// Sparse columns count from an index that is yet to be found.
  bool has_indices = false;
  /// Of the labels that are read: none, classes or values.
  Target target = Target::none;
  std::int64_t targets = 1;
  bool has_weights = false;
  /// Opening a file is work for all threads.
  bool loads_whole_files = false;
  /// The width of dense rows, and what is known of a table's columns.
  Schema schema{};
  Names warnings{};
};

/// The bytes of a file in which this rank's chunks start.
struct Stretch {
  std::int64_t from, to;
};

/// Gives text such as "'a.svm' line 3", which may take as long as reading up to there.
using Place = std::function<std::string()>;

class FileReader {
 public:
  virtual ~FileReader() = default;

  /// False after the last chunk.
  virtual bool fetch(Chunk& chunk) = 0;
  /// Into a clear piece, on any thread, also during fetch(). Throws Fault.
  virtual void parse(const Chunk& chunk, Piece& piece) const = 0;
  /// Of a Fault. It may outlive the reader.
  virtual Place place(std::int64_t at) const = 0;
};

class Format {
 public:
  /// Tells the format of a file that is not empty. The reading must outlive the result.
  static std::unique_ptr<Format> of(Content content, Reading& reading);

  virtual ~Format() = default;
  virtual std::unique_ptr<FileReader> open(Content content, Stretch stretch,
                                           const Progress& progress) const = 0;

  Shape shape;
};

/// Throws if options name columns, which this kind of file does not have.
void refuse_column_options(const Reading& reading, const std::string& name);
[[noreturn]] void refuse_for_lack_of_labels(const std::string& name, std::string_view other_cure = {});

}  // namespace anymat::io
