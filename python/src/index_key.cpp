#include "index_key.h"

#include <utility>

#include "conversion.h"

namespace anymat::python {
namespace {

/// Builds a Selection from the items of a key, left to right.
class Selector {
 public:
  Selector(const Array& x, nb::handle key) : x_(x), key_(key), matrix_(x.matrix) {}

  void add(nb::handle item) {
    if (PySlice_Check(item.ptr())) {
      add_slice(item);
    } else if (item.is_none()) {
      keep(Source::new_axis);
    } else if (PyLong_CheckExact(item.ptr())) {
      add_integer(item);
    } else {
      add_other(item);
    }
  }

  /// Keeps whole axes, until `later` are left.
  void skip_to_last(int later) {
    while (axis_ + later < x_.ndim) keep(next_source());
  }

  Selection finish(bool has_ellipsis) && {
    skip_to_last(0);
    const int ndim = checked_ndim(kept_count_);
    // NumPy moves the axis of an index array to the front if None parts it from an integer.
    if (selection_.arrays[1] && kept_[0] == Source::new_axis && is_parted_) {
      std::swap(selection_.arrays[0], selection_.arrays[1]);
      std::swap(kept_[0], kept_[1]);
    }
    const bool transposes =
        ndim > 0 && (kept_[ndim - 1] == Source::rows || (ndim == 2 && kept_[0] == Source::cols));
    selection_.view = {transposes ? matrix_.t() : std::move(matrix_), ndim};
    selection_.is_element = ndim == 0 && !has_ellipsis;
    return std::move(selection_);
  }

 private:
  /// What an axis of the view is in the engine's matrix.
  enum class Source : std::uint8_t { rows, cols, new_axis };

  Source next_source() {
    if (axis_ == x_.ndim) {
      throw OutOfRange("too many indices for a matrix of shape " + x_.shape_text() + ": " + text_of(key_));
    }
    return ++axis_ < x_.ndim ? Source::rows : Source::cols;
  }

  void keep(Source source) {
    if (kept_count_ < 2) kept_[kept_count_] = source;
    if (source == Source::new_axis && axis_ == 1) is_parted_ = x_.ndim == 2;
    ++kept_count_;
  }

  void narrow(Source source, std::int64_t begin, std::int64_t end, std::int64_t step) {
    matrix_ =
        source == Source::rows ? matrix_.slice_rows(begin, end, step) : matrix_.slice_cols(begin, end, step);
  }

  void add_integer(nb::handle item) {
    const Source source = next_source();
    const Py_ssize_t given = PyNumber_AsSsize_t(item.ptr(), PyExc_IndexError);
    if (given == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    const std::int64_t index = checked_index(given, axis_ - 1, x_.length(axis_ - 1));
    narrow(source, index, index + 1, 1);
  }

  void add_slice(nb::handle item) {
    const Source source = next_source();
    Py_ssize_t begin = 0, end = 0, step = 1;
    if (PySlice_Unpack(item.ptr(), &begin, &end, &step) != 0) throw nb::python_error();
    const std::int64_t length = x_.length(axis_ - 1);
    const std::int64_t count = PySlice_AdjustIndices(length, &begin, &end, step);
    if (count == 0) {
      narrow(source, 0, 0, 1);
    } else if (count != length || step != 1) {
      narrow(source, begin, end, step);
    }
    keep(source);
  }

  void add_other(nb::handle item) {
    if (PyIndex_Check(item.ptr()) != 0 && PySequence_Check(item.ptr()) == 0 && !PyBool_Check(item.ptr())) {
      return add_integer(item);
    }
    Array array = to_index_array(item);
    const bool is_mask = array.matrix.dtype() == DType::boolean;
    if (array.ndim == 0) {
      if (is_mask)
        throw OutOfRange("a single boolean is no index; use an integer, or a mask with the axis's length");
      return add_integer(item);
    }
    const int place = kept_count_;
    for (int covered = 0; covered < (is_mask ? array.ndim : 1); ++covered) {
      keep(next_source());
      if (is_mask && array.length(covered) != x_.length(axis_ - 1)) {
        throw OutOfRange("a mask of shape " + array.shape_text() + " does not fit axis " +
                         std::to_string(axis_ - 1) + " of shape " + x_.shape_text());
      }
    }
    checked_ndim(kept_count_);
    selection_.arrays[place] = std::move(array);
  }

  const Array& x_;
  nb::handle key_;
  Matrix matrix_;
  Selection selection_;
  int axis_ = 0, kept_count_ = 0;
  Source kept_[2]{};
  bool is_parted_ = false;
};

bool is_ellipsis(nb::handle item) { return item.is(nb::ellipsis()); }

/// The dimensions that an item takes from a matrix.
int axes_used(nb::handle item) {
  if (item.is_none()) return 0;
  if (is_ellipsis(item)) throw OutOfRange("an index can have only one ellipsis");
  if (PySequence_Check(item.ptr()) == 0) return 1;
  const Array array = to_index_array(item);
  return array.matrix.dtype() == DType::boolean ? array.ndim : 1;
}

}  // namespace

Selection select(const Array& x, nb::handle key) {
  const bool is_tuple = PyTuple_Check(key.ptr());
  const Py_ssize_t count = is_tuple ? PyTuple_Size(key.ptr()) : 1;
  const auto item = [&](Py_ssize_t i) { return is_tuple ? nb::handle(PyTuple_GetItem(key.ptr(), i)) : key; };
  Selector selector(x, key);
  bool has_ellipsis = false;
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!is_ellipsis(item(i))) {
      selector.add(item(i));
      continue;
    }
    has_ellipsis = true;
    int later = 0;
    for (Py_ssize_t j = i + 1; j < count; ++j) later += axes_used(item(j));
    selector.skip_to_last(later);
  }
  return std::move(selector).finish(has_ellipsis);
}

Array to_index_array(nb::handle indices) {
  Array array = borrow_array(indices);
  const Matrix& matrix = array.matrix;
  if (!is_float(matrix.dtype())) return array;
  // An empty list has no type of its own.
  if (matrix.size() == 0) return {Matrix::empty(matrix.rows(), matrix.cols(), DType::int64), array.ndim};
  throw OutOfRange(std::string("indices must be integers, slices, None, ... or masks, not ") +
                   name_of(matrix.dtype()));
}

std::int64_t checked_index(std::int64_t index, int axis, std::int64_t length) {
  if (index < -length || index >= length) {
    throw OutOfRange("index " + std::to_string(index) + " is out of range for axis " + std::to_string(axis) +
                     ", of length " + std::to_string(length));
  }
  return index < 0 ? index + length : index;
}

}  // namespace anymat::python
