#include <algorithm>

#include "matrix/cpu/kernels.h"
#include "matrix/random_shared.h"
#include "runtime/cpu/batch.h"
#include "runtime/cpu/simd.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/sizes.h"

namespace anymat::cpu {
namespace {

template <class T>
ANYMAT_FLATTEN void draw_range(const Call& call, std::int64_t begin, std::int64_t end) {
  using Batch = xsimd::batch<T>;
  constexpr std::int64_t each = draws_per_position<T>, positions = 64;
  const auto seed = static_cast<std::uint64_t>(call.a().bits),
             stream = static_cast<std::uint64_t>(call.b().bits);
  const bool from_zero = call.action.distribution == Distribution::uniform_from_zero;
  T* out = static_cast<T*>(call.out().address);
  for (std::int64_t first = begin; first < end; first += positions * each) {
    alignas(64) T values[each][positions];
    for (int i = 0; i < positions; ++i) {
      const RandomWords bits = philox(seed, stream, first / each + i);
      unrolled<each>([&](auto j) { values[j][i] = uniform_draw<T>(bits, j, from_zero); });
    }
    for (std::int64_t j = 0; j < each && call.action.distribution == Distribution::normal; j += 2) {
      for (std::size_t i = 0; i < positions; i += Batch::size) {
        Batch a = Batch::load_aligned(values[j] + i), b = Batch::load_aligned(values[j + 1] + i);
        make_normal(a, b);
        a.store_aligned(values[j] + i);
        b.store_aligned(values[j + 1] + i);
      }
    }
    T ordered[positions * each];
    for (int i = 0; i < positions; ++i) unrolled<each>([&](auto j) { ordered[i * each + j] = values[j][i]; });
    std::copy_n(ordered, std::min(positions * each, end - first), out + first);
  }
}

}  // namespace

template <Isa>
void run_draw(const Call& call) {
  constexpr std::int64_t size = task_size / 4;
  parallel_for(divide_up(call.cols, size), [&](std::int64_t task) {
    const std::int64_t begin = task * size, end = std::min(call.cols, begin + size);
    if (call.action.type == DType::float32) return draw_range<float>(call, begin, end);
    if (call.action.type == DType::float64) return draw_range<double>(call, begin, end);
    const Shuffle shuffle = Shuffle::of(call.depth, call.a().bits, call.b().bits);
    for (std::int64_t i = begin; i < end; ++i)
      static_cast<Int64*>(call.out().address)[i] = shuffle(call.c().bits + i);
  });
}

template void run_draw<this_isa>(const Call&);

}  // namespace anymat::cpu
