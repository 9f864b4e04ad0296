#pragma once

#include <cstdint>

#include "anymat/linalg.h"
#include "runtime/cpu/isa.h"

// Decompositions of symmetric matrices. They are computed in float64, as are the results.

namespace anymat {

/// All the eigenvalues, rising, and the vectors of the `count` largest, in the same order. They are on the
/// matrix's device.
Eigenpairs leading_eigenpairs(const Matrix& symmetric, std::int64_t count);

/// The lower triangular R for which R a R' is the identity. Where a pivot is under `floor` times its diagonal
/// element, that direction is taken to depend on those before it, and its row is 0. R is on the CPU.
Matrix inverse_cholesky(const Matrix& a, double floor);

// The steps of leading_eigenpairs. Householder's reflections make the matrix tridiagonal, from its last row
// up: row i of the reflectors has a v of i elements, for I - strengths[i] v v'. Vectors are contiguous rows.

/// The three rows of a matrix of `bands`.
struct Tridiagonal {
  std::int64_t size;
  double *diagonal, *beside, *strengths;

  static Tridiagonal in(const Matrix& bands);
};

/// The rows of `a` are `pitch` apart, a multiple of 16. They become the reflectors.
template <cpu::Isa>
void tridiagonalise_simd(double* a, std::int64_t pitch, const Tridiagonal& out);
template <cpu::Isa>
void reflect_simd(const double* reflectors, std::int64_t pitch, const Tridiagonal& bands, std::int64_t count,
                  double* vectors);

std::int64_t tridiagonal_pitch(std::int64_t size);
/// `work` has 2 * size rows of that pitch.
template <cpu::Isa>
void solve_tridiagonal(const Tridiagonal& matrix, std::int64_t count, double* work, double* values,
                       double* vectors);

bool gpu_reduces(Device device, std::int64_t size);
/// Destroys `a`, and returns the reflectors.
Matrix tridiagonalise_cuda(const Matrix& a, const Matrix& bands);
void reflect_cuda(const Matrix& reflectors, const Matrix& bands, const Matrix& vectors);

}  // namespace anymat
