#include "numpy_names.h"

#include <iterator>

#include "anymat/error.h"

namespace anymat::python {

NumPy numpy;

void import_numpy() {
  numpy.module = nb::module_::import_("numpy").release();
  const auto keep = [](nb::handle owner, const char* name) { return nb::getattr(owner, name).release(); };
  numpy.ndarray = keep(numpy.module, "ndarray");
  numpy.generic = keep(numpy.module, "generic");
  numpy.asarray = keep(numpy.module, "asarray");
  numpy.dtype = keep(numpy.module, "dtype");
  for (int i = 0; i < std::ssize(numpy.dtypes); ++i) {
    numpy.dtypes[i] = numpy.dtype(name_of(static_cast<DType>(i))).release();
    numpy.scalar_types[i] = keep(numpy.dtypes[i], "type");
  }
}

DType widen(nb::handle numpy_dtype) {
  const int bytes = nb::cast<int>(numpy_dtype.attr("itemsize"));
  switch (*nb::str(numpy_dtype.attr("kind")).c_str()) {
    case 'b':
      return DType::boolean;
    case 'i':
      return bytes <= 4 ? DType::int32 : DType::int64;
    case 'u':
      return bytes < 4 ? DType::int32 : DType::int64;
    case 'f':
      return bytes <= 4 ? DType::float32 : DType::float64;
    default:
      throw WrongType("a matrix holds real numbers or booleans, not " + text_of(numpy_dtype));
  }
}

std::optional<DType> to_dtype(nb::handle name) {
  if (name.is_none()) return {};
  for (int i = 0; i < std::ssize(numpy.dtypes); ++i) {
    if (name.is(numpy.scalar_types[i]) || name.is(numpy.dtypes[i])) return static_cast<DType>(i);
  }
  const nb::object asked = numpy.dtype(name);
  const DType dtype = widen(asked);
  if (!asked.equal(to_python(dtype))) {
    throw WrongType("a matrix cannot have " + text_of(asked) +
                    "; use float32, float64, int32, int64 or bool");
  }
  return dtype;
}

}  // namespace anymat::python
