#pragma once

#include <span>
#include <vector>

#include "anymat/nets_tape.h"

namespace anymat::nets {

/// Makes each row of a result the sum of some rows of a matrix. Embeddings, pooling, windows and their
/// gradients are all this sparse product.
struct SumTables {
  /// Rows of int32 beside the matrix. Sum i has rows[starts[i]] to rows[starts[i + 1] - 1], which rise; or,
  /// if `starts` is left out, only rows[i].
  Matrix starts{}, rows;
  /// The terms of the longest sum.
  std::int64_t longest = 1;

  Matrix sums_of(const Matrix& x) const;
};

/// The same on the host, with fewer than 2^31 sums and terms.
struct RowSums {
  std::vector<std::int32_t> starts{0}, rows{};

  void add(std::int64_t row) { rows.push_back(static_cast<std::int32_t>(row)); }
  void end_sum() { starts.push_back(static_cast<std::int32_t>(rows.size())); }
  std::int64_t longest() const;

  Matrix of(const Matrix& x) const;
  Variable of(const Variable& x) const;
};

struct IdGroups {
  /// Rising.
  std::vector<std::int32_t> distinct;
  /// For each of them, of the positions that hold it.
  RowSums sums;
};

IdGroups group_by_id(std::span<const std::int32_t> ids);

}  // namespace anymat::nets
