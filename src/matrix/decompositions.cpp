#include <Eigen/Eigenvalues>
#include <Eigen/LU>

#include "anymat/linalg.h"
#include "matrix/checks.h"
#include "runtime/fail.h"

namespace anymat {
namespace {

Eigen::MatrixXd fetch(std::string_view call, const Matrix& x) {
  if (x.rows() != x.cols() || x.size() == 0) {
    fail<InvalidArgument>("{}: needs a square matrix with elements, not {}", call, x.describe());
  }
  Eigen::MatrixXd host = Eigen::MatrixXd::Map(x.t().to_vector<double>().data(), x.rows(), x.cols());
  if (!host.allFinite()) fail<InvalidArgument>("{}: the matrix holds NaN or infinity", call);
  return host;
}

Matrix send(const Eigen::MatrixXd& host, const Matrix& like) {
  const std::vector<double> columns(host.data(), host.data() + host.size());
  return Matrix::from(columns, host.cols(), host.rows()).t().copy().astype(real_type(like)).to(like.device());
}

}  // namespace

Eigenpairs eigh(const Matrix& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(fetch("eigh", symmetric));
  if (solver.info() != Eigen::Success) fail("eigh: no convergence for {}", symmetric.describe());
  return {send(solver.eigenvalues().transpose(), symmetric), send(solver.eigenvectors(), symmetric)};
}

Matrix inv(const Matrix& square) {
  const Eigen::MatrixXd inverse = fetch("inv", square).partialPivLu().inverse();
  if (!inverse.allFinite()) fail<InvalidArgument>("inv: the matrix is singular");
  return send(inverse, square);
}

}  // namespace anymat
