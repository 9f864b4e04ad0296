// Householder's reduction to a tridiagonal matrix, and the way back for its eigenvectors.

#include <algorithm>
#include <cmath>

#include "matrix/cpu/numbers.h"
#include "matrix/symmetric.h"
#include "runtime/cpu/batch.h"
#include "runtime/cpu/simd.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/sizes.h"

namespace anymat {
namespace {

using Batch = xsimd::batch<double>;
using Numbers = cpu::Numbers<cpu::this_isa>;
constexpr std::int64_t lanes = Batch::size;
constexpr int strip_batches = 4;
constexpr std::int64_t strip = strip_batches * lanes;

/// For row r of the lower triangle: a -= u w' + w u', then image += a v.
void update_and_multiply(double* a, std::int64_t r, const double* u, const double* w, const double* v,
                         double* image) {
  const Batch u_r(u[r]), w_r(w[r]), v_r(v[r]);
  Batch dots[2] = {Batch(0.0), Batch(0.0)};
  std::int64_t j = 0;
  for (; j + 2 * lanes <= r; j += 2 * lanes) {
    cpu::unrolled<2>([&](auto half) {
      const std::int64_t at = j + half * lanes;
      const Batch x = fnma(u_r, Batch::load_unaligned(w + at),
                           fnma(w_r, Batch::load_unaligned(u + at), Batch::load_aligned(a + at)));
      x.store_aligned(a + at);
      dots[half] = fma(x, Batch::load_aligned(v + at), dots[half]);
      fma(x, v_r, Batch::load_unaligned(image + at)).store_unaligned(image + at);
    });
  }
  double dot = xsimd::hadd(dots[0] + dots[1]);
  for (; j < r; ++j) {
    a[j] -= u[r] * w[j] + w[r] * u[j];
    dot += a[j] * v[j];
    image[j] += a[j] * v[r];
  }
  a[r] -= 2 * u[r] * w[r];
  image[r] += dot + a[r] * v[r];
}

/// For a strip of vectors, as columns.
ANYMAT_FLATTEN void reflect(const double* v, std::int64_t i, double strength, double* z) {
  Batch dots[strip_batches];
  cpu::unrolled<strip_batches>([&](auto b) { dots[b] = Batch(0.0); });
  for (std::int64_t j = 0; j < i; ++j) {
    cpu::unrolled<strip_batches>([&](auto b) {
      dots[b] = fma(Batch(v[j]), Batch::load_unaligned(z + j * strip + b * lanes), dots[b]);
    });
  }
  cpu::unrolled<strip_batches>([&](auto b) { dots[b] *= Batch(strength); });
  for (std::int64_t j = 0; j < i; ++j) {
    cpu::unrolled<strip_batches>([&](auto b) {
      double* const at = z + j * strip + b * lanes;
      fnma(Batch(v[j]), dots[b], Batch::load_unaligned(at)).store_unaligned(at);
    });
  }
}

}  // namespace

// Each step's update is made in the next one's product.
template <cpu::Isa>
void tridiagonalise_simd(double* a, std::int64_t pitch, const Tridiagonal& out) {
  const auto row = [&](std::int64_t index) { return a + index * pitch; };
  Numbers last(pitch), change(pitch), image(pitch);
  for (std::int64_t i = 0; i < out.size; ++i) std::fill(row(i) + i + 1, row(i) + pitch, 0.0);
  for (std::int64_t i = out.size - 1; i >= 0; --i) {
    double* const v = row(i);
    for (std::int64_t j = 0; j <= i; ++j) v[j] -= last[i] * change[j] + change[i] * last[j];
    out.diagonal[i] = v[i];
    v[i] = 0;
    if (i == 0) break;
    double squares = 0;
    for (std::int64_t j = 0; j < i; ++j) squares += v[j] * v[j];
    const double length = std::copysign(std::sqrt(squares), v[i - 1]);
    out.beside[i - 1] = -length;
    out.strengths[i] = squares > 1e-280 ? 1 / (squares + length * v[i - 1]) : 0;
    v[i - 1] += length;

    std::fill_n(image.data(), i, 0.0);
    for (std::int64_t r = 0; r < i; ++r)
      update_and_multiply(row(r), r, last.data(), change.data(), v, image.data());
    double along = 0;
    for (std::int64_t j = 0; j < i; ++j) along += v[j] * (image[j] *= out.strengths[i]);
    for (std::int64_t j = 0; j < i; ++j) {
      change[j] = image[j] - 0.5 * out.strengths[i] * along * v[j];
      last[j] = v[j];
    }
  }
}

template <cpu::Isa>
void reflect_simd(const double* reflectors, std::int64_t pitch, const Tridiagonal& bands, std::int64_t count,
                  double* vectors) {
  const std::int64_t size = bands.size;
  const auto reflect_strip = [&](std::int64_t part) {
    double* const own = vectors + part * strip * size;
    const std::int64_t rows = std::min(strip, count - part * strip);
    Numbers z(size * strip);
    cpu::transpose(own, size, z.data(), strip, rows, size);
    for (std::int64_t i = 1; i < size; ++i) reflect(reflectors + i * pitch, i, bands.strengths[i], z.data());
    cpu::transpose(z.data(), strip, own, size, size, rows);
  };
  cpu::parallel_for(divide_up(count, strip), reflect_strip, size < 96 ? 1 : 1 << 20);
}

template void tridiagonalise_simd<cpu::this_isa>(double*, std::int64_t, const Tridiagonal&);
template void reflect_simd<cpu::this_isa>(const double*, std::int64_t, const Tridiagonal&, std::int64_t,
                                          double*);

}  // namespace anymat
