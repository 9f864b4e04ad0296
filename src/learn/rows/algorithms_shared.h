#pragma once

// What LDA and ALS do with one sparse row, whose columns name rows of a dense table: both repeat one sweep,
// which weighs each named row by a function of its product with a vector, and adds them up.
//
// A Row gives vectors as wide as the table, whose elements are its Values: batches on the CPU, scalars on a
// GPU.
//   each(f), sum(f), largest(f)   call f(i) for the indices of a vector
//   sweep(in, out, weigh, kept)   out = the sum of weigh(value, in . named) named; or with `kept`, only
//   the weights, which go there

#include "matrix/math_shared.h"

namespace anymat::learn {

enum class RowTask : unsigned char { topics, ratings, confidences };

/// Widths are multiples of this, padded with zeros.
constexpr int row_padding = 16;
/// On a GPU a whole block takes a row with more nonzeros than the first, and from sm_90 on a cluster of
/// blocks one with more than the second.
constexpr int long_row = 512, huge_row = 16384;
constexpr int short_row_threads = 128, long_row_threads = 512, huge_row_blocks = 8;

struct RowArguments {
  /// A launch's items: rows, or on a GPU places in `rows`.
  Int64 first{}, end{};
  const Int64* offsets{};
  const int *columns{}, *rows{};
  const void *values{}, *table{};
  /// A row for each sparse one: its shares of the topics, or the solution, which starts as a guess.
  void* own{};
  /// For topics: the factors that the shares give, and if not null each nonzero over its expected value.
  void *factors{}, *ratios{};
  int width{}, steps{};
  /// The prior of a topic, or the penalty.
  double constant{};
  /// Topics are settled when their shares' changes sum to less.
  double tolerance{};
};

/// For x > 0, to 1e-8: four steps of the recurrence, then the asymptotic series. V may be a Matrix too.
template <class T, class V>
V digamma(const V& x) {
  const V ends = x * (x + T(3)), middle = x + x + T(3), far = x + T(4), inverse = T(1) / far,
          squared = inverse * inverse;
  const V series =
      squared * (T(1.0 / 12) - squared * (T(1.0 / 120) - squared * (T(1.0 / 252) - squared * T(1.0 / 240))));
  return log(far) - inverse * T(0.5) - series - middle / ends - middle / (ends + T(2));
}

/// The factors of documents and of words are scaled to a largest of 1 and kept above e to this power, so that
/// no product of two is subnormal.
constexpr double least_logarithm = -34;

/// The variational step for one document (Blei, Ng and Jordan, 2003).
template <class T, class Row>
void infer_topics(Row& row, const RowArguments& a) {
  using V = typename Row::Value;
  auto shares = row.vector(0), factors = row.vector(1), sums = row.vector(2);
  const auto weigh = [](V value, V dot) { return value / dot; };
  row.each([&](int i) { shares[i] = V(T(0)), factors[i] = V(T(1)); });
  for (int step = 0; step < a.steps; ++step) {
    row.sweep(factors, sums, weigh, nullptr);
    const T change = row.sum([&](int i) {
      const V old = shares[i];
      shares[i] = fma(factors[i], sums[i], V(T(a.constant)));
      return fabs(shares[i] - old);
    });
    const V top = digamma<T>(V(row.largest([&](int i) { return shares[i]; })));
    row.each([&](int i) { factors[i] = exp(fmax(digamma<T>(shares[i]) - top, V(T(least_logarithm)))); });
    if (change < T(a.tolerance)) break;
  }
  row.store(shares, a.own);
  row.store(factors, a.factors);
  if (a.ratios != nullptr) row.sweep(factors, sums, weigh, static_cast<T*>(a.ratios));
}

/// Conjugate gradients for penalised least squares. With ratings, each value is a target. With confidences,
/// the target is 1 and the weight 1 + value, and the penalty stands for all rows of the table, which is
/// whitened (Hu, Koren and Volinsky, 2008).
template <class T, bool has_confidences, class Row>
void solve_row(Row& row, const RowArguments& a) {
  using V = typename Row::Value;
  using element::select;
  auto x = row.vector(0), residual = row.vector(1), direction = row.vector(2), image = row.vector(3);
  const V penalty(T(a.constant));
  row.load(x, a.own);
  row.sweep(
      x, residual,
      [](V value, V dot) {
        return has_confidences ? select(value > V(T(0)), V(T(1)), V(T(0))) + value - value * dot
                               : value - dot;
      },
      nullptr);
  T squares = row.sum([&](int i) {
    direction[i] = residual[i] = residual[i] - penalty * x[i];
    return residual[i] * residual[i];
  });
  const T enough = squares * T(sizeof(T) == 4 ? 1e-12 : 1e-26);
  for (int step = 0; step < a.steps && squares > enough; ++step) {
    row.sweep(direction, image, [](V value, V dot) { return has_confidences ? value * dot : dot; }, nullptr);
    const T curvature = row.sum([&](int i) {
      image[i] = fma(penalty, direction[i], image[i]);
      return image[i] * direction[i];
    });
    if (!(curvature > 0)) break;
    const V length(squares / curvature);
    const T before = squares;
    squares = row.sum([&](int i) {
      x[i] = fma(length, direction[i], x[i]);
      residual[i] = residual[i] - length * image[i];
      return residual[i] * residual[i];
    });
    const V kept(squares / before);
    row.each([&](int i) { direction[i] = fma(kept, direction[i], residual[i]); });
  }
  row.store(x, a.own);
}

template <RowTask task, class T, class Row>
void run_row(Row& row, const RowArguments& arguments) {
  if constexpr (task == RowTask::topics) {
    infer_topics<T>(row, arguments);
  } else {
    solve_row<T, task == RowTask::confidences>(row, arguments);
  }
}

}  // namespace anymat::learn
