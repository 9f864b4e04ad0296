#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "nets/tape.h"
#include "runtime/fail.h"

namespace anymat::nets {
namespace {

struct Shape {
  explicit Shape(const Variable& x) : rows(x.stored().rows()), cols(x.stored().cols()) {}

  /// The gradient of an operand that was broadcast from this shape.
  Matrix gathered(Matrix gradient) const {
    if (gradient.rows() != rows) gradient = sum(gradient, Axis::rows);
    return gradient.cols() != cols ? sum(gradient, Axis::cols) : gradient;
  }

  Matrix empty_like(const Matrix& model) const {
    return Matrix::empty(rows, cols, model.dtype(), model.device());
  }

  std::int64_t rows, cols;
};

Variable record_binary(Op op, const Variable& a, const Variable& b,
                       std::function<Matrix(bool of_second, const Matrix&)> backward) {
  require_alike(info_of(op).name, a, b);
  return record(anymat::apply(op, std::initializer_list<Operand>{a.value(), b.value()}), {a, b},
                [first = Shape(a), second = Shape(b), backward = std::move(backward)](
                    std::size_t place, const Matrix& gradient) {
                  return (place == 0 ? first : second).gathered(backward(place == 1, gradient));
                });
}

Matrix part_of(const Matrix& x, Axis axis, std::int64_t begin, std::int64_t end) {
  if (axis == Axis::all) fail<InvalidArgument>("the axis must be rows or columns");
  return axis == Axis::rows ? x.slice_rows(begin, end) : x.slice_cols(begin, end);
}

}  // namespace

Variable operator+(const Variable& a, const Variable& b) {
  return record_binary(Op::add, a, b, [](bool, const Matrix& gradient) { return gradient; });
}

Variable operator-(const Variable& a, const Variable& b) {
  return record_binary(Op::subtract, a, b, [](bool of_second, const Matrix& gradient) {
    return of_second ? -gradient : gradient;
  });
}

Variable operator*(const Variable& a, const Variable& b) {
  return record_binary(Op::multiply, a, b,
                       [x = Saved(a.value()), y = Saved(b.value())](bool of_second, const Matrix& gradient) {
                         return gradient * (of_second ? x : y).get();
                       });
}

Variable operator/(const Variable& a, const Variable& b) {
  return record_binary(Op::divide, a, b,
                       [x = Saved(a.value()), y = Saved(b.value())](bool of_second, const Matrix& gradient) {
                         return of_second ? -gradient / y.get() * (x.get() / y.get()) : gradient / y.get();
                       });
}

Variable operator*(const Variable& x, double factor) {
  return record(x.value() * factor, {x},
                [factor](std::size_t, const Matrix& gradient) { return gradient * factor; });
}

Variable matmul(const Variable& a, const Variable& b) {
  require_alike("matmul", a, b);
  return record(matmul(a.value(), b.value()), {a, b},
                [x = Saved(a.value()), y = Saved(b.value())](std::size_t place, const Matrix& gradient) {
                  return place == 0 ? matmul(gradient, y.get().t()) : matmul(x.get().t(), gradient);
                });
}

Variable transpose(const Variable& x) {
  return record(x.value().t(), {x}, [](std::size_t, const Matrix& gradient) { return gradient.t(); });
}

Variable sum(const Variable& x, Axis axis) {
  return record(sum(x.value(), axis), {x}, [shape = Shape(x)](std::size_t, const Matrix& gradient) {
    Matrix spread = shape.empty_like(gradient);
    spread.assign(gradient);
    return spread;
  });
}

Variable mean(const Variable& x, Axis axis) {
  const Shape shape(x);
  const std::int64_t count = (axis == Axis::cols ? 1 : shape.rows) * (axis == Axis::rows ? 1 : shape.cols);
  const double share = 1 / static_cast<double>(count);
  return record(sum(x.value(), axis, {}, share), {x}, [=](std::size_t, const Matrix& gradient) {
    return multiply(gradient, share, shape.empty_like(gradient));
  });
}

Variable concatenate(const std::vector<Variable>& parts, Axis axis) {
  if (parts.empty()) fail<InvalidArgument>("concatenate: there is nothing to join");
  const bool down = axis == Axis::rows;
  Shape whole(parts.front());
  std::vector<std::int64_t> ends{0};
  for (const Variable& part : parts) {
    require_alike("concatenate", parts.front(), part);
    const Shape shape(part);
    if (down ? shape.cols != whole.cols : shape.rows != whole.rows) {
      fail<InvalidArgument>("concatenate: {} and {} must have as many {}", parts.front().stored().describe(),
                            part.stored().describe(), down ? "columns" : "rows");
    }
    ends.push_back(ends.back() + (down ? shape.rows : shape.cols));
  }
  (down ? whole.rows : whole.cols) = ends.back();
  const Matrix joined = whole.empty_like(parts.front().stored());
  for (std::size_t i = 0; i < parts.size(); ++i)
    part_of(joined, axis, ends[i], ends[i + 1]).assign(parts[i].value());
  return record(joined, parts, [axis, ends](std::size_t place, const Matrix& gradient) {
    return part_of(gradient, axis, ends[place], ends[place + 1]);
  });
}

Variable slice(const Variable& x, Axis axis, std::int64_t begin, std::int64_t end) {
  return record(part_of(x.value(), axis, begin, end), {x},
                [=, shape = Shape(x)](std::size_t, const Matrix& gradient) {
                  Matrix whole = shape.empty_like(gradient);
                  whole.assign(0);
                  part_of(whole, axis, begin, end).assign(gradient);
                  return whole;
                });
}

}  // namespace anymat::nets
