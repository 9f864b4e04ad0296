#pragma once

#include <string_view>

#include "anymat/nets_tape.h"

namespace anymat::nets {

/// Weights, or a recorded call.
struct Node {
  struct Edge {
    /// Null for a constant.
    std::shared_ptr<Node> node;
    std::size_t place;
    /// The rows of the whole, for a gradient that has only some.
    std::int64_t rows;
  };

  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  bool is_weights() const { return serial == 0; }

  // Of a call. Later ones have higher serials.
  std::uint64_t serial = 0;
  std::size_t results = 1;
  std::vector<Edge> inputs;
  Backward backward;

  // Of weights.
  Gradient gradient;
  bool is_penalized = true;
  /// Set by their optimizer: gives these rows, or all if they are left out, the decay that they are owed.
  std::function<void(const Matrix& rows)> catch_up;
  /// False while they are known to be owed none.
  bool may_be_owed = false;
  /// If set, a backward pass tells it the total so far, each time that a call has added to it.
  std::function<void(const Gradient& total)> on_gradient;
};

/// Those of a gradient that has only some, beside its values.
Matrix rows_on_device(const Gradient& gradient);
/// With all `rows` rows.
Matrix dense(const Gradient& gradient, std::int64_t rows);
/// The sum, for weights of `rows` rows. Neither is written.
Gradient added(const Gradient& a, const Gradient& b, std::int64_t rows);

/// Both are given, and of one type and device.
void require_alike(std::string_view call, const Variable& a, const Variable& b);
/// Throws OutOfRange, naming the first that is not from 0 to count - 1, and its position. The count is below
/// 2^31.
std::vector<std::int32_t> checked_ids(std::string_view call, std::string_view noun,
                                      std::span<const std::int64_t> ids, std::int64_t count);

template <Element T>
Matrix row_of(const std::vector<T>& values, Device device) {
  return Matrix::from(values, 1, std::ssize(values), device);
}

/// A row for each, all in one upload.
std::vector<Matrix> rows_of(std::initializer_list<std::span<const std::int32_t>> parts, Device device);

}  // namespace anymat::nets
