#pragma once

#include <optional>

#include "arguments.h"

namespace anymat::python {

/// What x[key] names.
struct Selection {
  /// What the integers, slices, None and Ellipsis of the key leave. Axes that arrays index are whole in it.
  Array view;
  /// Integers or a mask, by the axis of `view` that they index. A 2-D mask is the first, and covers both.
  std::optional<Array> arrays[2];
  /// The key has one integer for each dimension, and nothing else.
  bool is_element = false;

  bool has_arrays() const { return arrays[0] || arrays[1]; }
};

Selection select(const Array& x, nb::handle key);

/// An index array, left where it is. Throws unless it holds integers or booleans.
Array to_index_array(nb::handle indices);

/// From 0 to length - 1; a negative one counts from the end.
std::int64_t checked_index(std::int64_t index, int axis, std::int64_t length);

}  // namespace anymat::python
