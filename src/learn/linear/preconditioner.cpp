#include "learn/linear/preconditioner.h"

#include <algorithm>

#include "anymat/indexing.h"
#include "anymat/ops.h"
#include "matrix/checks.h"
#include "matrix/symmetric.h"

namespace anymat::learn {
namespace {

/// Less than this share of a feature's variance is taken for rounding, if the others explain the rest.
constexpr double dependence = 1e-11;

}  // namespace

Preconditioner::Preconditioner(train::Batches& data, const Moments& moments, const Problem& problem)
    : problem_(problem), device_(data.device()) {
  const std::int64_t rows = data.total_rows(), width = data.features();
  const bool is_sparse = data.layout().x.is_sparse();
  const double epsilon = epsilon_of(data.dtype());
  const Matrix spread = problem.has_intercept ? moments.variance : moments.mean_square();
  // A sparse feature's variance is a difference of sums in float64.
  const double cancelled = is_sparse ? std::min(8 * epsilon, (rows + 8) * epsilon_of(DType::float64)) : 0;
  const Matrix noise = moments.mean_square() * (cancelled + epsilon * epsilon);
  variances_ = where(spread > noise, spread, 0).to(Device::cpu());

  // Least squares is solved outright by the whole covariance. For other losses a sample's does as well.
  const std::int64_t stride =
      problem.is_regression ? 1 : std::max<std::int64_t>(1, rows / std::max<std::int64_t>(2048, 8 * width));
  const double cost = (static_cast<double>(rows) / stride + 2 * width) * width * width;
  const double pass = moments.stored * std::max<std::int64_t>(problem.outputs, 8) * (is_sparse ? 8 : 1);
  if (problem.has_l1 || width > widest_covariance ||
      (cost > 1e8 && cost > (problem.is_regression ? 1000 : 20) * pass)) {
    // Equal factors lead to the shortest of many exact solutions.
    if (problem.is_regression && problem.l2 == 0 && !problem.has_l1 && rows <= width)
      variances_ = where(variances_ > 0, mean(variances_), 0);
    return;
  }
  const Matrix origin = moments.mean * (problem.has_intercept ? 1 : 0);
  const Matrix found =
      covariance_of(data, problem.is_regression ? origin : data.placed(origin), stride).to(Device::cpu());
  // Its correlations, with the true variances. They are shrunk by as much as they may be wrong.
  const Matrix scales = where(found.diagonal() > 0, sqrt(variances_ / found.diagonal()), 0);
  const double trust = problem.is_regression ? 1 : stride == 1 ? 0.9999 : 0.99;
  covariance_ = found * (problem.is_regression ? variances_ > 0 : scales);
  covariance_ *= (problem.is_regression ? variances_ > 0 : scales * trust).t();
  if (!problem.is_regression) covariance_.diagonal().assign(variances_);
}

void Preconditioner::adapt(double curvature) {
  if (curvature < 3 * curvature_ && 3 * curvature > curvature_) return;
  curvature_ = curvature;
  if (is_omitted(covariance_)) {
    factors_ = where(variances_ > 0, 1 / (variances_ * curvature + problem_.l2), 0).t().to(device_);
    return;
  }
  const Matrix curvatures = covariance_ * curvature;
  curvatures.diagonal() += where(variances_ > 0, problem_.l2, variances_);
  root_ = inverse_cholesky(curvatures, dependence);
  leave_null_space_alone(curvatures);
  root_ = root_.to(device_);
}

// Of all the solutions that dependent features allow, this gives the shortest.
void Preconditioner::leave_null_space_alone(const Matrix& curvatures) {
  const std::vector<int> marks = logical_and(equal(root_.diagonal(), 0), variances_ > 0).to_vector<int>();
  std::vector<int> dependent;
  for (int feature = 0; feature < std::ssize(marks); ++feature) {
    if (marks[feature] != 0) dependent.push_back(feature);
  }
  if (dependent.empty()) return;
  const Matrix chosen = Matrix::from(dependent, std::ssize(dependent), 1);
  Matrix null = equal(chosen, numbers_below(root_.rows(), Device::cpu())) -
                matmul(matmul(take(curvatures, chosen, Axis::rows), root_.t()), root_);
  for (int round = 0; round < 2; ++round)
    null = matmul(inverse_cholesky(matmul(null, null.t()), 1e-15), null);
  root_ -= matmul(matmul(root_, null.t()), null);
}

Matrix Preconditioner::operator()(const Matrix& gradient) const {
  const std::int64_t width = gradient.rows() - 1;
  Matrix out = Matrix::empty(width + 1, gradient.cols(), gradient.dtype(), device_);
  const Matrix own = gradient.slice_rows(0, width), result = out.slice_rows(0, width);
  is_omitted(root_) ? multiply(own, factors_, result) : matmul(root_.t(), matmul(root_, own), result);
  multiply(gradient.slice_rows(width, width + 1), problem_.has_intercept ? 1 / curvature_ : 0,
           out.slice_rows(width, width + 1));
  return out;
}

}  // namespace anymat::learn
