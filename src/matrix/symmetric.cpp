#include "matrix/symmetric.h"

#include <cmath>

#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "runtime/fail.h"
#include "runtime/sizes.h"

namespace anymat {
namespace {

/// Fills `out`, which is zero. `rest` is what the directions before have left of the matrix, and is
/// destroyed.
void invert_factor(const Matrix& rest, const Matrix& out, const double* least_pivots) {
  const std::int64_t size = rest.rows();
  if (size > 24) {
    const std::int64_t half = size / 2;
    const auto block = [&](const Matrix& x, bool below, bool right) {
      return x.slice_rows(below ? half : 0, below ? size : half)
          .slice_cols(right ? half : 0, right ? size : half);
    };
    const Matrix first = block(out, false, false), second = block(out, true, true);
    invert_factor(block(rest, false, false), first, least_pivots);
    const Matrix coupling = matmul(block(rest, true, false), first.t());
    invert_factor(block(rest, true, true) - matmul(coupling, coupling.t()), second, least_pivots + half);
    matmul(second, matmul(coupling, first), block(out, true, false), -1);
    return;
  }
  double *const a = rest.host_data<double>(), *const r = out.host_data<double>();
  const std::int64_t a_pitch = rest.row_stride(), r_pitch = out.row_stride();
  for (std::int64_t i = 0; i < size; ++i) r[i * r_pitch + i] = 1;
  for (std::int64_t j = 0; j < size; ++j) {
    const double pivot = a[j * a_pitch + j], scale = pivot > least_pivots[j] ? 1 / std::sqrt(pivot) : 0;
    for (std::int64_t c = 0; c <= j; ++c) r[j * r_pitch + c] *= scale;
    for (std::int64_t i = j + 1; i < size; ++i) {
      const double factor = a[i * a_pitch + j] *= scale;
      for (std::int64_t c = 0; c <= j; ++c) r[i * r_pitch + c] -= factor * r[j * r_pitch + c];
      for (std::int64_t c = j + 1; c <= i; ++c) a[i * a_pitch + c] -= factor * a[c * a_pitch + j];
    }
  }
}

/// The values, and the vectors as rows.
Eigenpairs solve(const Matrix& bands, std::int64_t count) {
  const std::int64_t size = bands.cols();
  Eigenpairs pairs{Matrix::empty(1, size, DType::float64), Matrix::empty(count, size, DType::float64)};
  const Matrix work = Matrix::empty(2 * size, tridiagonal_pitch(size), DType::float64);
  cpu::dispatch([&]<cpu::Isa isa> {
    solve_tridiagonal<isa>(Tridiagonal::in(bands), count, work.host_data<double>(),
                           pairs.values.host_data<double>(), pairs.vectors.host_data<double>());
  });
  return pairs;
}

}  // namespace

Tridiagonal Tridiagonal::in(const Matrix& bands) {
  auto* const first = static_cast<double*>(bands.address());
  return {bands.cols(), first, first + bands.cols(), first + 2 * bands.cols()};
}

// Each half of a row is padded to whole panels.
std::int64_t tridiagonal_pitch(std::int64_t size) { return round_up(size, 8) + 40; }

Eigenpairs leading_eigenpairs(const Matrix& symmetric, std::int64_t count) {
  const std::int64_t size = symmetric.rows();
  const Device home = symmetric.device(), device = gpu_reduces(home, size) ? home : Device::cpu();
  const std::int64_t pitch = device.is_cpu() ? round_up(size, 16) : size;
  const Matrix padded = Matrix::full(size, pitch, 0, DType::float64, device), a = padded.slice_cols(0, size);
  a.assign(symmetric);
  // Squares must neither overflow nor vanish.
  const double largest = max(abs(a)).item(), scale = largest > 0 ? std::exp2(std::ilogb(largest)) : 1;
  if (!std::isfinite(largest)) fail<BadData>("a covariance overflowed; scale the data down, or use float64");
  a /= scale;
  const Matrix bands = Matrix::empty(3, size, DType::float64, device);
  Eigenpairs pairs;
  if (device.is_cpu()) {
    cpu::dispatch([&]<cpu::Isa isa> {
      tridiagonalise_simd<isa>(padded.host_data<double>(), pitch, Tridiagonal::in(bands));
      pairs = solve(bands, count);
      reflect_simd<isa>(padded.host_data<double>(), pitch, Tridiagonal::in(bands), count,
                        pairs.vectors.host_data<double>());
    });
  } else {
    bands.assign(0);
    const Matrix reflectors = tridiagonalise_cuda((a + a.t()) * 0.5, bands);
    pairs = solve(bands.to(Device::cpu()), count);
    pairs.vectors = pairs.vectors.to(device);
    reflect_cuda(reflectors, bands, pairs.vectors);
  }
  return {(pairs.values * scale).to(home), pairs.vectors.to(home).t()};
}

Matrix inverse_cholesky(const Matrix& a, double floor) {
  const Matrix rest = Matrix::empty(a.rows(), a.rows(), DType::float64);
  rest.assign(a);
  Matrix out = Matrix::full(a.rows(), a.rows(), 0, DType::float64);
  invert_factor(rest, out, (rest.diagonal() * floor).to_vector<double>().data());
  return out;
}

}  // namespace anymat
