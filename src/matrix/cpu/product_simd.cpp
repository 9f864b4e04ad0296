#include <Eigen/Core>
#include <algorithm>

#include "matrix/cpu/tile.h"
#include "matrix/execute.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/memory.h"

namespace anymat::cpu {
namespace {

constexpr std::int64_t tile_side = 384;
constexpr std::int64_t depth_per_part = 1024;
constexpr std::int64_t wanted_tasks = 32;

template <class T, int order>
using Strided = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, order>, 0, Eigen::OuterStride<>>;

template <class T, class Use>
void with_eigen_view(const View& view, const Tile& tile, const Use& use) {
  T* first = static_cast<T*>(view.address) + view.offset(tile.row, tile.col);
  if (view.col_stride == 1) {
    use(Strided<T, Eigen::RowMajor>(first, tile.rows, tile.cols, view.row_stride));
  } else {
    use(Strided<T, Eigen::ColMajor>(first, tile.rows, tile.cols, view.col_stride));
  }
}

template <class T>
void product(const ProductWork& work) {
  // The split depends on the shape alone, so the order of each sum does too. A small, deep product
  // is also split along its depth.
  const std::int64_t down = divide_up(work.rows, tile_side), across = divide_up(work.cols, tile_side);
  const std::int64_t rows = round_up(divide_up(work.rows, down), 16),
                     cols = round_up(divide_up(work.cols, across), 16);
  const std::int64_t parts = std::max<std::int64_t>(
      1, std::min<std::int64_t>(work.depth / depth_per_part, wanted_tasks / (down * across)));
  const std::int64_t size = work.rows * work.cols;
  const Buffer partials(Device::cpu(), (parts - 1) * size * static_cast<std::int64_t>(sizeof(T)));
  const auto result = [&](std::int64_t part) {
    T* first = part == 0 ? static_cast<T*>(work.out.address)
                         : reinterpret_cast<T*>(partials.data()) + (part - 1) * size;
    return Strided<T, Eigen::RowMajor>(first, work.rows, work.cols,
                                       part == 0 ? work.out.row_stride : work.cols);
  };

  parallel_for(parts * down * across, [&](std::int64_t task) {
    const std::int64_t part = task / (down * across), row = task / across % down * rows,
                       col = task % across * cols;
    const std::int64_t begin = work.depth * part / parts, depth = work.depth * (part + 1) / parts - begin;
    const Tile tile{row, col, std::min<std::int64_t>(rows, work.rows - row),
                    std::min<std::int64_t>(cols, work.cols - col)};
    auto whole = result(part);
    Strided<T, Eigen::RowMajor> out(&whole(row, col), tile.rows, tile.cols, whole.outerStride());
    if (part > 0 || work.beta == 0) {
      out.setZero();
    } else if (work.beta != 1) {
      out *= static_cast<T>(work.beta);
    }
    with_eigen_view<T>(work.a, {row, begin, tile.rows, depth}, [&](const auto& a) {
      with_eigen_view<T>(work.b, {begin, col, depth, tile.cols},
                         [&](const auto& b) { out.noalias() += static_cast<T>(work.alpha) * a * b; });
    });
  });
  for (std::int64_t part = 1; part < parts; ++part) result(0) += result(part);
}

}  // namespace

template <Isa>
void run(const ProductWork& work) {
  work.out.is_double ? product<double>(work) : product<float>(work);
}

template void run<this_isa>(const ProductWork&);

}  // namespace anymat::cpu
