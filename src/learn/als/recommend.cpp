// The best items lie in the groups with the highest maxima. So only the maxima, and then those few groups,
// come to the host.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "anymat/indexing.h"
#include "anymat/learn.h"
#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "matrix/checks.h"
#include "matrix/sparse/host_rows.h"
#include "matrix/sparse/structure.h"
#include "runtime/fail.h"

namespace anymat::learn {
namespace {

/// For each row, the columns of its `count` largest elements, the largest first; of equal ones the first.
std::vector<std::int64_t> best_columns(const Matrix& scores, std::int64_t count) {
  const std::vector<double> values = scores.to_vector<double>();
  std::vector<std::int64_t> best(scores.rows() * count);
  const auto choose = [&](std::int64_t first, std::int64_t end) {
    std::vector<std::int64_t> order(scores.cols());
    for (std::int64_t row = first; row < end; ++row) {
      const double* const own = values.data() + row * scores.cols();
      std::iota(order.begin(), order.end(), 0);
      std::ranges::partial_sort(order, order.begin() + count, [own](std::int64_t a, std::int64_t b) {
        return own[a] > own[b] || (own[a] == own[b] && a < b);
      });
      std::copy_n(order.begin(), count, best.begin() + row * count);
    }
  };
  sparse::for_ranges(scores.rows(), choose, 16);
  return best;
}

/// Fills `out` for these rows of scores, whose width is a multiple of `group`.
void choose_best(const Matrix& scores, std::int64_t group, const ALS::Recommendations& out) {
  const std::int64_t rows = scores.rows(), groups = scores.cols() / group,
                     kept = std::min(out.items.cols(), groups);
  const Matrix grouped = scores.reshape(rows * groups, group);
  std::vector<std::int64_t> chosen = best_columns(max(grouped, Axis::cols).reshape(rows, groups), kept);
  for (std::int64_t i = 0; i < rows * kept; ++i) chosen[i] += i / kept * groups;
  const Matrix candidates = take_or_nan(grouped, Matrix::from(chosen, 1, rows * kept), Axis::rows)
                                .reshape(rows, kept * group)
                                .to(Device::cpu())
                                .astype(DType::float64);
  const std::int64_t count = std::min(out.items.cols(), candidates.cols());
  const std::vector<std::int64_t> best = best_columns(candidates, count);
  const double* const values = candidates.host_data<double>();
  int* const items = out.items.host_data<int>();
  double* const found = out.scores.host_data<double>();
  for (std::int64_t i = 0; i < rows * count; ++i) {
    const std::int64_t row = i / count, place = row * out.items.cols() + i % count;
    found[place] = values[row * candidates.cols() + best[i]];
    if (found[place] > -HUGE_VAL)
      items[place] =
          static_cast<int>(chosen[row * kept + best[i] / group] % groups * group + best[i] % group);
  }
}

}  // namespace

ALS::Recommendations ALS::recommend(const Matrix& users, std::int64_t count, bool repeats, Progress& progress,
                                    const Settings& settings) const {
  if (is_omitted(user_factors)) fail<InvalidArgument>("this ALS is not fitted yet; call fit first");
  check_shapes(false);
  const std::int64_t known = user_factors.rows(), items = item_factors.rows();
  if (const std::int64_t most = std::max<std::int64_t>(items, 1000); count < 1 || count > most)
    fail<InvalidArgument>("recommend: the count must be from 1 to {}, not {}", most, count);
  const Matrix codes = sparse::as_index_row("recommend", "users", users).to(Device::cpu()).t();
  if (codes.size() > 0 && (min(codes).item() < 0 || max(codes).item() >= known))
    fail<OutOfRange>("recommend: users are numbered from 0 to {}", known - 1);
  const double products = static_cast<double>(codes.size()) * items * (n_components + 16);
  const Device device = choose_device(settings.device, products / 25e9 / thread_count(), progress);

  const std::int64_t group = items > 64 * count ? 64 : 8, width = round_up(items, group);
  const Matrix table = item_factors.to(device), offsets = item_biases.to(device).t() + mean;
  const Matrix seen_items = value_in<Matrix>(state, "_seen_items").to(Device::cpu());
  const std::vector<std::int64_t> seen = value_in<Matrix>(state, "_seen_offsets").to_vector<std::int64_t>();
  if (std::ssize(seen) != known + 1 || seen.front() != 0 || seen.back() != seen_items.size() ||
      !std::ranges::is_sorted(seen))
    fail("the model's list of rated items does not fit its users; fit it again");
  const Matrix own_factors = user_factors.to(Device::cpu()), own_biases = user_biases.to(Device::cpu());

  Recommendations out{Matrix::full(codes.size(), count, -1, DType::int32),
                      Matrix::full(codes.size(), count, -HUGE_VAL, DType::float64), device};
  const std::int64_t chunk = std::max<std::int64_t>((device.is_cpu() ? 1 << 22 : 1 << 26) / width, 48);
  for (std::int64_t first = 0; first < codes.size(); first += chunk) {
    progress.update("Recommending", static_cast<double>(first) / codes.size());
    const auto part = [&](const Matrix& all) {
      return all.slice_rows(first, std::min(codes.size(), first + chunk));
    };
    const Matrix scores = Matrix::empty(part(codes).rows(), width, table.dtype(), device),
                 real = scores.slice_cols(0, items);
    matmul(take(own_factors, part(codes), Axis::rows).to(device), table.t(), real);
    if (!implicit) real += offsets + take(own_biases, part(codes), Axis::rows).to(device);
    scores.slice_cols(items, width).assign(-HUGE_VAL);
    std::vector<std::int64_t> places;
    const int* const rated = seen_items.host_data<int>();
    for (std::int64_t start = 0; const std::int64_t user : part(codes).to_vector<std::int64_t>()) {
      for (std::int64_t k = seen[user]; !repeats && k < seen[user + 1]; ++k)
        places.push_back(start + rated[k]);
      start += width;
    }
    put(scores.reshape(1, scores.size()), Matrix::from(places, 1, std::ssize(places)), Axis::cols, -HUGE_VAL);
    choose_best(scores, group, {part(out.items), part(out.scores)});
  }
  return out;
}

}  // namespace anymat::learn
