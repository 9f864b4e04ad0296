#include "learn/kmeans/seeds.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "anymat/indexing.h"
#include "anymat/ops.h"
#include "anymat/random.h"
#include "learn/kmeans/arguments_shared.h"
#include "learn/kmeans/candidates.h"
#include "learn/statistics.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/sizes.h"

namespace anymat::learn {
namespace {

template <class T>
Matrix row_of(const std::vector<T>& values) {
  return Matrix::from(values, 1, std::ssize(values));
}

/// Each row is drawn with its chance, by a number that depends only on the row's place in the data.
std::vector<std::int64_t> drawn_rows(const Matrix& chances, std::uint64_t seed, std::int64_t first_row) {
  constexpr std::int64_t each = 1 << 14;
  const double* const chance = chances.host_data<double>();
  std::vector<std::vector<std::int64_t>> parts(divide_up(chances.size(), each));
  cpu::parallel_for(std::ssize(parts), [&](std::int64_t part) {
    for (std::int64_t row = part * each; row < std::min(chances.size(), (part + 1) * each); ++row) {
      if (uniform_at(seed, 0, first_row + row) < chance[row]) parts[part].push_back(row);
    }
  });
  std::vector<std::int64_t> rows;
  for (const auto& part : parts) rows.insert(rows.end(), part.begin(), part.end());
  return rows;
}

/// Rows with a number for each, gathered from batches and then from ranks.
class Collection {
 public:
  explicit Collection(const train::Batches& data) : data_(data), rows_{data.layout().x.to(Device::cpu())} {}

  /// `places` rise, and each has a number.
  void add(const Features& x, const std::vector<std::int64_t>& places, const std::vector<double>& numbers) {
    rows_.push_back((std::ssize(places) == x.rows() ? x : x.take_rows(row_of(places))).to(Device::cpu()));
    numbers_.insert(numbers_.end(), numbers.begin(), numbers.end());
  }

  /// On the CPU. The numbers are its weights.
  io::Samples all() const {
    return {data_.stack_over_ranks(Features::stack(rows_)),
            {},
            data_.stack_over_ranks(row_of(numbers_).t()).values()};
  }

 private:
  const train::Batches& data_;
  std::vector<Features> rows_;
  std::vector<double> numbers_;
};

}  // namespace

io::Samples sample_rows(train::Batches& data, const Moments& moments, std::int64_t size, std::uint64_t seed) {
  const Centres middle(data.placed(moments.mean), data.placed(moments.mean), data.layout().x.is_sparse());
  const double spread = sum(moments.variance).item();
  const bool takes_all = data.total_rows() <= size;
  Collection collection(data);
  data.for_each([&](const train::Batch& batch) {
    const Matrix weights = batch.has_weights()
                               ? batch.weights.astype(DType::float64)
                               : Matrix::full(batch.rows(), 1, 1, DType::float64, data.device());
    Matrix chances = weights * (size / moments.weight);
    if (takes_all) chances.assign(weights > 0);
    if (!takes_all && spread > 0) {
      const Matrix zeros = Matrix::full(batch.rows(), 1, 0, DType::int32, data.device());
      chances *= squared_distances(batch.x, middle, zeros).astype(DType::float64) * (0.5 / spread) + 0.5;
    }
    const std::vector<std::int64_t> places = drawn_rows(chances.to(Device::cpu()), seed, batch.first_row);
    if (places.empty()) return;
    const Matrix rows = row_of(places).to(data.device());
    collection.add(batch.x, places,
                   take_or_nan(weights / minimum(chances, 1), rows, Axis::rows).to_vector<double>());
  });
  io::Samples sample = collection.all();
  const Matrix direction = Random(seed).normal(Matrix::empty(data.features(), 1, data.dtype()));
  const std::vector<double> keys = sample.x.times(direction).to_vector<double>();
  sample.weights = sample.weights.astype(data.dtype());
  return sample.take_rows(row_of(largest_of(keys, sample.rows()))).to(data.device());
}

// Each centre is the best of a few candidates. One product serves those of several centres, which are few
// beside both those that are chosen and those to come.
Matrix choose_seeds(const io::Samples& sample, const Matrix& origin, std::int64_t count, bool by_distance,
                    std::uint64_t seed) {
  const Features& x = sample.x;
  const Matrix weights = sample.weights.t().astype(x.is_sparse() ? DType::float64 : x.dtype());
  if (!by_distance) {
    // The rows with the largest keys are a weighted draw without replacement.
    std::vector<double> keys = weights.to_vector<double>();
    for (std::size_t row = 0; row < keys.size(); ++row)
      keys[row] = std::log1p(-uniform_at(seed, 1, row)) / keys[row];
    std::vector<std::int64_t> rows = largest_of(keys, count);
    rows.resize(count, rows.front());
    return x.take_rows(row_of(rows)).to_dense();
  }
  const std::int64_t trials = std::min(2 + static_cast<int>(std::log(count)), most_candidates);
  // Sparse rows cannot be centred, so they need more digits.
  const Features centred = x.is_sparse() ? x.to(DType::float64) : x.values() - origin;
  const Matrix norms = squared_norms(centred).t();
  Matrix seeds = Matrix::empty(count, 1, DType::int64, x.device());
  const Matrix closest = Matrix::full(1, x.rows(), HUGE_VAL, centred.dtype(), x.device());
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t each = done == 0 ? 1 : trials;
    const std::int64_t round = std::clamp<std::int64_t>(std::min(done, count - done) / 8, 1,
                                                        divide_up(1 << 20, std::max(x.rows(), x.cols())));
    const Matrix drawn =
        draw_candidates(done == 0 ? weights : closest * weights, weights, round * each, seed, done + 1);
    const Features candidates =
        x.is_sparse() ? centred.take_rows(drawn) : take_or_nan(centred.values(), drawn, Axis::rows);
    const Matrix products = x.is_sparse() ? centred.times(candidates.to_dense().t()).t().copy()
                                          : candidates.times(centred.values().t());
    const Matrix distances =
        maximum(multiply_add(products, -2, norms) + squared_norms(candidates), 0, products);
    choose_candidates(drawn, distances, weights, closest, seeds.slice_rows(done, done + round));
    done += round;
  }
  return x.take_rows(seeds).to_dense();
}

void reseed(train::Batches& data, const Centres& centres, const Matrix& is_empty) {
  std::vector<std::int64_t> empty;
  const std::vector<int> marks = is_empty.to_vector<int>();
  for (std::size_t cluster = 0; cluster < marks.size(); ++cluster) {
    if (marks[cluster] != 0) empty.push_back(static_cast<std::int64_t>(cluster));
  }
  Collection farthest(data);
  data.for_each([&](const train::Batch& batch) {
    Matrix distances = squared_distances(batch.x, centres, nearest(batch.x, centres));
    if (batch.has_weights()) distances *= batch.weights > 0;
    const std::vector<double> keys = distances.to_vector<double>();
    std::vector<std::int64_t> places = largest_of(keys, std::ssize(empty));
    std::ranges::sort(places);
    std::vector<double> own(places.size());
    std::ranges::transform(places, own.begin(), [&](std::int64_t place) { return keys[place]; });
    farthest.add(batch.x, places, own);
  });
  const io::Samples found = farthest.all();
  const std::vector<double> keys = found.weights.to_vector<double>();
  std::vector<std::int64_t> chosen = largest_of(keys, std::ssize(empty));
  // What is left of a distance of 0 by rounding is no place for a centre.
  const double noise = 16 * epsilon_of(data.dtype()) * max(squared_norms(centres.shifted())).item();
  std::erase_if(chosen, [&](std::int64_t place) { return !(keys[place] > noise); });
  empty.resize(chosen.size());
  if (!empty.empty())
    put(centres.values, row_of(empty), Axis::rows,
        found.x.take_rows(row_of(chosen)).to_dense().to(data.device()));
}

}  // namespace anymat::learn
