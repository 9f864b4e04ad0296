#pragma once

// Matrices that remember how they were computed. A variable and what it came from belong to one thread at a
// time.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "anymat/export.h"
#include "anymat/matrix.h"
#include "anymat/random.h"
#include "anymat/reductions.h"

namespace anymat::nets {

struct Gradient {
  /// Left out, it stands for zeros.
  Matrix values{};
  /// If there are any, `values` has only these rows, which rise.
  std::vector<std::int32_t> rows{};
  /// If it is given, the same as a row beside `values`, which saves an upload.
  Matrix rows_on_device{};
};

struct Node;

/// A handle to a matrix of floats, and to its place on the tape.
class ANYMAT_API Variable {
 public:
  /// Stands for one that is left out.
  Variable() = default;
  /// A constant.
  explicit Variable(Matrix value);
  /// Weights: backward() adds to their gradient. They share `value`, unless it has gaps.
  static Variable trainable(const Matrix& value, bool is_penalized = true);

  bool is_given() const { return value_.buffer() != nullptr; }
  bool needs_gradient() const { return node_ != nullptr; }
  /// Whether trainable() made it.
  bool is_weights() const;
  /// With the decay that its rows are owed.
  const Matrix& value() const;
  /// Without: for its shape, type and device.
  const Matrix& stored() const { return value_; }

  /// Of weights, in their shape; left out if they have none.
  Matrix gradient() const;
  void clear_gradient() const;

  /// Adds the gradient of this 1 x 1 loss to all weights that it came from, and frees what was kept for that.
  /// Throws Error, and adds nothing, if a matrix that it needs has been written since.
  void backward() const;

  /// For the tape.
  const std::shared_ptr<Node>& node() const { return node_; }

 private:
  friend struct Tape;

  Matrix value_;
  std::shared_ptr<Node> node_;
  /// Which of its node's results it is.
  std::size_t place_ = 0;
};

/// Whether this thread's calls are recorded; at first they are. Returns the setting before. Dropout is a
/// separate matter.
ANYMAT_API bool set_recording(bool on);

/// The same for a scope.
class Recording {
 public:
  explicit Recording(bool on) : before_(set_recording(on)) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { set_recording(before_); }

 private:
  bool before_;
};

// What a new layer is made with.

/// A matrix that a backward pass needs. Memory that is shared with other code is copied.
class ANYMAT_API Saved {
 public:
  explicit Saved(const Matrix& matrix);
  /// Throws Error if it has been written since.
  const Matrix& get() const;

 private:
  Matrix matrix_;
  std::uint32_t version_ = 0;
};

/// Whether a call on these would be recorded.
ANYMAT_API bool is_recorded(const std::vector<Variable>& inputs);

/// From the gradients of a call's results, of which some may be left out and none may be written, gives those
/// of its inputs.
using Backward = std::function<std::vector<Gradient>(std::span<const Matrix>)>;

/// Puts a call on the tape. `backward` should hold matrices, not variables.
ANYMAT_API std::vector<Variable> record(std::vector<Matrix> results, const std::vector<Variable>& inputs,
                                        Backward backward);
/// The same for one result. `backward` is called for each input that needs a gradient, with its place.
ANYMAT_API Variable record(Matrix result, const std::vector<Variable>& inputs,
                           std::function<Matrix(std::size_t, const Matrix&)> backward);

// The matrix operations, with NumPy's broadcasting. Operands have one type and device.

ANYMAT_API Variable operator+(const Variable& a, const Variable& b);
ANYMAT_API Variable operator-(const Variable& a, const Variable& b);
ANYMAT_API Variable operator*(const Variable& a, const Variable& b);
ANYMAT_API Variable operator/(const Variable& a, const Variable& b);
ANYMAT_API Variable operator*(const Variable& x, double factor);
ANYMAT_API Variable matmul(const Variable& a, const Variable& b);
ANYMAT_API Variable transpose(const Variable& x);
ANYMAT_API Variable sum(const Variable& x, Axis axis = Axis::all);
ANYMAT_API Variable mean(const Variable& x, Axis axis = Axis::all);
/// Side by side (Axis::cols) or one under another (Axis::rows).
ANYMAT_API Variable concatenate(const std::vector<Variable>& parts, Axis axis = Axis::cols);
ANYMAT_API Variable slice(const Variable& x, Axis axis, std::int64_t begin, std::int64_t end);

ANYMAT_API Variable tanh(const Variable& x);
ANYMAT_API Variable sigmoid(const Variable& x);
ANYMAT_API Variable relu(const Variable& x);
ANYMAT_API Variable exp(const Variable& x);
ANYMAT_API Variable log(const Variable& x);
/// Of each row.
ANYMAT_API Variable softmax(const Variable& x);
/// Sets this share of the elements to 0, and scales the rest to keep the mean.
ANYMAT_API Variable dropout(const Variable& x, double share, Random& random);

// Losses: a column, with one for each row.

/// Of the softmax of `scores`, against classes that count from 0.
ANYMAT_API Variable cross_entropy(const Variable& scores, std::span<const std::int64_t> classes);
/// The mean over the columns.
ANYMAT_API Variable squared_error(const Variable& x, const Variable& target);

}  // namespace anymat::nets
