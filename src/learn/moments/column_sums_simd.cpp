// Short runs of rows are summed in the data's type, and the runs in float64.

#include <algorithm>

#include "learn/moments/column_sums.h"
#include "matrix/sparse/backend.h"
#include "runtime/cpu/simd.h"
#include "runtime/cpu/thread_pool.h"

namespace anymat::learn {

template <cpu::Isa, class T>
void column_sums_simd(const Matrix& x, const T* origin, const T* weights, const Matrix& parts) {
  constexpr int run = 8;
  const std::int64_t rows = x.rows(), cols = x.cols(), pitch = x.row_stride(), count = parts.rows();
  const T* const values = sparse::address_of<T>(x);
  cpu::parallel_for(count, [&](std::int64_t part) {
    double* const sums = sparse::address_of<double>(parts) + 2 * part * cols;
    std::fill_n(sums, 2 * cols, 0.0);
    const std::int64_t end = rows * (part + 1) / count;
    for (std::int64_t row = rows * part / count; row < end; row += run) {
      const T* own[run];
      T weight[run];
      cpu::unrolled<run>([&](auto r) {
        own[r] = row + r < end ? values + (row + r) * pitch : origin;
        weight[r] = row + r < end && weights != nullptr ? weights[row + r] : 1;
      });
      ANYMAT_INDEPENDENT_ITERATIONS
      for (std::int64_t col = 0; col < cols; ++col) {
        T sum = 0, squares = 0;
        for (int r = 0; r < run; ++r) {
          const T gap = own[r][col] - origin[col], weighted = gap * weight[r];
          sum += weighted, squares += weighted * gap;
        }
        sums[col] += sum, sums[cols + col] += squares;
      }
    }
  });
}

template void column_sums_simd<cpu::this_isa, float>(const Matrix&, const float*, const float*,
                                                     const Matrix&);
template void column_sums_simd<cpu::this_isa, double>(const Matrix&, const double*, const double*,
                                                      const Matrix&);

}  // namespace anymat::learn
