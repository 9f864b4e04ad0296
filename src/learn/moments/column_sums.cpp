#include "learn/moments/column_sums.h"

#include "anymat/reductions.h"
#include "learn/launch.h"
#include "learn/moments/arguments_shared.h"

namespace anymat::learn {

cuda::KernelSource column_sums_source(DType dtype) {
  return {"learn/moments/column_sums.cu", "column_sums",
          std::string("#define ELEMENT ") + element_type(dtype)};
}

Matrix column_sums(const Matrix& x, const Matrix& origin, const Matrix& weights) {
  const Device device = x.device();
  const std::int64_t most =
      device.is_cpu() ? std::min<std::int64_t>(x.size() >> 17, 64) : (1 << 18) / x.cols();
  const std::int64_t count = std::max<std::int64_t>(std::min(most, x.rows() / 64), 1);
  const Matrix parts = Matrix::empty(count, 2 * x.cols(), DType::float64, device);
  if (device.is_cpu()) {
    run_on_cpu(x.dtype(), [&]<cpu::Isa isa, class T> {
      column_sums_simd<isa, T>(x, address_of<T>(origin), address_of<T>(weights), parts);
    });
  } else {
    launch_over(device, column_sums_source(x.dtype()),
                {count * x.cols(), moments_threads, 8 * divide_up(x.rows(), count) + 16, moments_threads},
                ColumnSumArguments{.x = x.address(),
                                   .origin = origin.address(),
                                   .weights = weights.address(),
                                   .rows = x.rows(),
                                   .cols = x.cols(),
                                   .pitch = x.row_stride(),
                                   .parts = count,
                                   .sums = address_of<double>(parts)});
  }
  return sum(parts, Axis::rows).reshape(2, x.cols());
}

}  // namespace anymat::learn
