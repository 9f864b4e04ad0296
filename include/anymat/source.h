#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "anymat/export.h"
#include "anymat/features.h"
#include "anymat/record.h"

namespace anymat::io {

/// What a model learns beside the features.
enum class Target : std::uint8_t { none, classes, values, ratings };

/// Some rows of the data. A part that the data lacks has no columns.
struct ANYMAT_API Samples {
  /// Floats; for ratings, int32 codes of the user and the item, -1 for one that the schema lacks.
  Features x;
  /// For classes, a column of int32 codes, -1 for one that the schema lacks; with many labels, samples x
  /// classes of 0 and 1, dense or sparse. For values and ratings, a column of floats for each target.
  Features y{};
  /// A column of floats, none negative.
  Matrix weights{};

  std::int64_t rows() const { return x.rows(); }
  std::int64_t bytes() const;
  Samples slice_rows(std::int64_t begin, std::int64_t end) const;
  Samples take_rows(const Matrix& indices) const;
  Samples to(Device device) const;
};

/// How data was understood. A model keeps it, so that later files are read alike.
struct ANYMAT_API Schema {
  std::int64_t features = 0;
  /// Empty unless the data named its columns.
  Names feature_names{};
  /// By code, as the data spelt them: in the order of their values if all are numbers, else of their bytes.
  Names classes{};
  /// A sample may have any number of the classes.
  bool many_labels = false;
  /// Of ratings, by code.
  Names users{}, items{};
  /// The index of the first feature in libsvm files: 0 or 1, or -1 if the data came in another way.
  std::int64_t first_index = -1;
  /// Of a table, a letter for each column: x a feature, y the label, w the weight, - none of them.
  std::string roles{};
  /// The name of the label's column, if it had one.
  std::string label_name{};

  /// Its entries' names start with "data.".
  void store(Record& record) const;
  static Schema from(const Record& record);
};

/// Data in blocks of rows. Where ranks share a job, each has a stretch of the rows, in their order.
class ANYMAT_API Source {
 public:
  struct Extent {
    /// The rows of each of this rank's blocks. None is 0.
    std::vector<std::int64_t> blocks;
    /// What they would take in memory.
    std::int64_t bytes = 0;
    /// The number of this rank's first row, and the rows of all ranks.
    std::int64_t first_row = 0, total_rows = 0;
    /// Else read() takes time, and its results should not all be kept.
    bool is_in_memory = true;
    /// Else a block that is not the one after the last costs a new start.
    bool reads_in_any_order = true;
    /// No rows, but the types, widths, sparseness and device of every block.
    Samples layout;
  };

  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  virtual const Schema& schema() const = 0;
  virtual const Extent& extent() const = 0;
  /// All its values are finite. For one thread at a time.
  virtual Samples read(std::size_t block) = 0;
  /// Differs for other data, and is the same on all ranks: a checkpoint is resumed only with its own data.
  virtual std::string identity() = 0;
  /// For messages, where this is a part of other data: a row's number in that.
  virtual std::int64_t row_in_whole(std::int64_t row) const { return row; }
};

}  // namespace anymat::io
