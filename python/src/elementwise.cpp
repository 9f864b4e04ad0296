#include "elementwise.h"

#include <algorithm>
#include <iterator>

#include "anymat/ops.h"
#include "bindings.h"
#include "conversion.h"
#include "long_work.h"
#include "numpy_names.h"
#include "scalar.h"

namespace anymat::python {
namespace {

constexpr int most_operands = 3;

/// The operands of one call, as the engine takes them.
class Call {
 public:
  Call(Op op, const Out& out) : op_(op), out_(out), device_(out.device()) {}

  void set(int place, const Operand& scalar) { operands_[place] = scalar; }

  /// `array` must outlive the call.
  void set(int place, const Array& array) {
    const Matrix& matrix = array.matrix;
    operands_[place] = matrix;
    shape_ = {std::max(shape_.rows, matrix.rows()), std::max(shape_.cols, matrix.cols()),
              std::max(shape_.ndim, array.ndim)};
    device_ = matrix.device();
    has_matrix_ = true;
  }

  bool has_matrix() const { return has_matrix_; }
  std::optional<Device> device() const { return device_; }

  /// Whether a scalar of this type would leave the result's type as the matrices make it.
  bool absorbs(DType dtype) const {
    // The condition of `where` has no say in the type.
    return std::ranges::any_of(operands().subspan(op_ == Op::where ? 1 : 0), [&](const Operand& operand) {
      return operand.matrix() != nullptr &&
             promote(operand.matrix()->dtype(), dtype) == operand.matrix()->dtype();
    });
  }

  MatrixObject run() const {
    const Array* const target = out_.array();
    if (target == nullptr) {
      return to_python({guarded(*device_, shape_.rows * shape_.cols, [&] { return apply(op_, operands()); }),
                        shape_.ndim});
    }
    if (target->ndim < shape_.ndim) out_.refuse_ndim(shape_.ndim);
    guarded(*device_, target->matrix.size(), [&] { apply_into(target->matrix, op_, operands()); });
    return out_.result({}, target->ndim);
  }

 private:
  std::span<const Operand> operands() const { return std::span(operands_).first(info_of(op_).operands); }

  Op op_;
  const Out& out_;
  Operand operands_[most_operands] = {0.0, 0.0, 0.0};
  Shape shape_;
  std::optional<Device> device_;
  bool has_matrix_ = false;
};

/// NumPy hands its scalars to __array_ufunc__ as 0-D arrays, which need not be uploaded.
std::optional<Scalar> to_scalar_or_element(nb::handle value) {
  const bool is_element = value.type().is(numpy.ndarray) && to_integer(value.attr("ndim")) == 0;
  return is_element ? to_scalar(nb::object(value[nb::make_tuple()])) : to_scalar(value);
}

/// Finishes a call whose values are not all matrices and Python's numbers.
MatrixObject convert_and_run(Call& call, std::span<const nb::handle> values) {
  Array converted[most_operands];
  const auto convert = [&](int place) {
    converted[place] = to_array(values[place], {.device = call.device()});
    call.set(place, converted[place]);
  };
  std::optional<Scalar> scalars[most_operands];
  for (int place = 0; place < std::ssize(values); ++place) {
    if (array_in(values[place]) != nullptr) continue;
    scalars[place] = to_scalar_or_element(values[place]);
    if (!scalars[place]) convert(place);
  }
  for (int place = 0; place < std::ssize(values); ++place) {
    const std::optional<Scalar>& scalar = scalars[place];
    if (!scalar) continue;
    if (!scalar->dtype || call.absorbs(*scalar->dtype)) {
      call.set(place, scalar->value);
    } else if (const std::optional<Device> device = call.device()) {
      converted[place] = {guarded(*device, 1,
                                  [&] {
                                    const Matrix element = Matrix::empty(1, 1, *scalar->dtype, *device);
                                    element.assign(scalar->value);
                                    return element;
                                  }),
                          0};
      call.set(place, converted[place]);
    } else {
      convert(place);
    }
  }
  if (!call.has_matrix()) convert(0);
  return call.run();
}

MatrixObject clip(nb::handle a, const ArrayLike& low, const ArrayLike& high, const MatrixObject& out) {
  if (low.is_none() && high.is_none()) return apply_to_objects(Op::positive, {a}, out);
  if (low.is_none()) return apply_to_objects(Op::minimum, {a, high}, out);
  if (high.is_none()) return apply_to_objects(Op::maximum, {a, low}, out);
  return apply_to_objects(Op::clip, {a, low, high}, out);
}

void bind_function(nb::module_& module, Op op) {
  const OpInfo& info = info_of(op);
  using In = const ArrayLike&;
  if (info.operands == 1) {
    module.def(
        info.name, [op](In a, const MatrixObject& out) { return apply_to_objects(op, {a}, out); }, "a"_a,
        "out"_a = nb::none(), info.description);
  } else if (info.operands == 2) {
    module.def(
        info.name, [op](In a, In b, const MatrixObject& out) { return apply_to_objects(op, {a, b}, out); },
        "a"_a, "b"_a, "out"_a = nb::none(), info.description);
  } else if (op == Op::clip) {
    module.def(
        info.name, [](In a, In b, In c, const MatrixObject& out) { return clip(a, b, c, out); }, "a"_a,
        "b"_a = nb::none(), "c"_a = nb::none(), "out"_a = nb::none(), info.description);
  } else {
    module.def(
        info.name,
        [op](In a, In b, In c, const MatrixObject& out) { return apply_to_objects(op, {a, b, c}, out); },
        "a"_a, "b"_a, "c"_a, "out"_a = nb::none(), info.description);
  }
}

/// NumPy's &, |, ^ and ~ are the logical operations on booleans alone.
void check_boolean(Op op, nb::handle value) {
  if (borrow_array(value).matrix.dtype() != DType::boolean) {
    throw WrongType(std::string("&, |, ^ and ~ take only booleans; for numbers, use ") + info_of(op).name);
  }
}

MatrixObject operate(Op op, nb::handle a, nb::handle b, nb::handle out = nb::none()) {
  if (!is_operand(a) || !is_operand(b)) return not_implemented();
  if (op == Op::logical_and || op == Op::logical_or || op == Op::logical_xor) {
    check_boolean(op, a);
    check_boolean(op, b);
  }
  return apply_to_objects(op, {a, b}, out);
}

void bind_operators(MatrixClass& matrix) {
  using Named = std::pair<const char*, Op>;
  using In = const ArrayLike&;
  for (const auto& [name, op] :
       {Named{"__pos__", Op::positive}, {"__neg__", Op::negative}, {"__abs__", Op::abs}}) {
    matrix.def(name, [op = op](nb::handle self) { return apply_to_objects(op, {self}); });
  }
  matrix.def("__invert__", [](nb::handle self) {
    check_boolean(Op::logical_not, self);
    return apply_to_objects(Op::logical_not, {self});
  });

  for (const auto& [stem, op] : {Named{"add", Op::add},
                                 {"sub", Op::subtract},
                                 {"mul", Op::multiply},
                                 {"truediv", Op::divide},
                                 {"floordiv", Op::floor_divide},
                                 {"mod", Op::remainder},
                                 {"pow", Op::power},
                                 {"and", Op::logical_and},
                                 {"or", Op::logical_or},
                                 {"xor", Op::logical_xor}}) {
    const std::string ending = std::string(stem) + "__";
    matrix.def(("__" + ending).c_str(),
               [op = op](nb::handle self, In other) { return operate(op, self, other); }, nb::is_operator());
    matrix.def(("__r" + ending).c_str(),
               [op = op](nb::handle self, In other) { return operate(op, other, self); }, nb::is_operator());
    matrix.def(("__i" + ending).c_str(),
               [op = op](nb::handle self, In other) { return operate(op, self, other, self); },
               nb::is_operator());
  }
  matrix.def("__divmod__", [](nb::handle self, In other) {
    return nb::typed<nb::tuple, Array, Array>(nb::make_tuple(
        apply_to_objects(Op::floor_divide, {self, other}), apply_to_objects(Op::remainder, {self, other})));
  });

  for (const auto& [name, op] : {Named{"__lt__", Op::less},
                                 {"__le__", Op::less_equal},
                                 {"__gt__", Op::greater},
                                 {"__ge__", Op::greater_equal},
                                 {"__eq__", Op::equal},
                                 {"__ne__", Op::not_equal}}) {
    matrix.def(
        name, [op = op](nb::handle self, In other) { return operate(op, self, other); }, nb::is_operator());
  }
  matrix.attr("__hash__") = nb::none();
}

}  // namespace

MatrixObject apply_to_objects(Op op, std::initializer_list<nb::handle> values, nb::handle out) {
  const Out target(info_of(op).name, out);
  Call call(op, target);
  bool is_ready = true;
  int place = 0;
  for (const nb::handle value : values) {
    if (const Array* array = array_in(value)) {
      call.set(place, *array);
    } else if (const auto scalar = to_scalar(value); scalar && !scalar->dtype) {
      call.set(place, scalar->value);
    } else {
      is_ready = false;
    }
    ++place;
  }
  return is_ready && call.has_matrix() ? call.run() : convert_and_run(call, values);
}

bool is_operand(nb::handle value) {
  PyObject* const object = value.ptr();
  return value.type().is(matrix_type) || PyFloat_Check(object) || PyLong_Check(object) ||
         PyList_Check(object) || PyTuple_Check(object) || nb::hasattr(value, "__array__") ||
         nb::hasattr(value, "__dlpack__");
}

void bind_elementwise(nb::module_& module, MatrixClass& matrix) {
  for (int op = 0; op < std::ssize(op_infos); ++op) bind_function(module, static_cast<Op>(op));
  bind_operators(matrix);
  matrix.def("clip", clip, "min"_a = nb::none(), "max"_a = nb::none(), "out"_a = nb::none(),
             "The elements, kept between `min` and `max`.");
}

}  // namespace anymat::python
