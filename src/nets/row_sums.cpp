#include "nets/row_sums.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "anymat/indexing.h"
#include "anymat/sparse_ops.h"
#include "matrix/checks.h"
#include "nets/kernels.h"
#include "nets/row_sums_shared.h"
#include "nets/tape.h"
#include "runtime/sizes.h"

namespace anymat::nets {
namespace {

/// One thread block takes longer over more terms than the sparse product's four launches, which share them
/// out.
constexpr std::int64_t most_terms_of_a_block = 2048;

/// Made on the host: a GPU would take ten launches.
RowSums transposed(const RowSums& sums, std::int64_t rows) {
  RowSums back{std::vector<std::int32_t>(rows + 1), std::vector<std::int32_t>(sums.rows.size())};
  for (const std::int32_t row : sums.rows) ++back.starts[row];
  std::partial_sum(back.starts.begin(), back.starts.end(), back.starts.begin());
  // Backwards, which leaves each offset at the start of its sum.
  for (std::int64_t sum = std::ssize(sums.starts) - 2; sum >= 0; --sum) {
    for (std::int64_t term = sums.starts[sum]; term < sums.starts[sum + 1]; ++term)
      back.rows[--back.starts[sums.rows[term]]] = static_cast<std::int32_t>(sum);
  }
  return back;
}

SumTables tables_on(const RowSums& sums, Device device) {
  const std::vector<Matrix> tables = rows_of({sums.starts, sums.rows}, device);
  return {tables[0], tables[1], sums.longest()};
}

/// The positions of the ids, in their rising order. By digits: a comparison sort would take as long as a
/// GPU's whole step.
std::vector<std::int32_t> order_of(std::span<const std::int32_t> ids) {
  const std::int32_t all_bits = std::reduce(ids.begin(), ids.end(), 0, std::bit_or<>());
  std::vector<std::int32_t> order(ids.size()), next(ids.size());
  std::iota(order.begin(), order.end(), 0);
  for (int shift = 0; shift < 32 && all_bits >> shift != 0; shift += 8, order.swap(next)) {
    std::array<std::int32_t, 256> starts{};
    for (const std::int32_t id : ids) ++starts[id >> shift & 255];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
    for (const std::int32_t position : order) next[starts[ids[position] >> shift & 255]++] = position;
  }
  return order;
}

}  // namespace

Matrix SumTables::sums_of(const Matrix& x) const {
  const std::int64_t count = is_omitted(starts) ? rows.size() : starts.size() - 1;
  const std::int64_t across = divide_up(x.cols(), cols_per_block);
  Matrix sums = Matrix::empty(count, x.cols(), x.dtype(), x.device());
  if (sums.size() == 0) return sums;
  if (x.device().is_cpu() || longest > most_terms_of_a_block || across > 65535) {
    if (is_omitted(starts)) return take_or_nan(x, rows, Axis::rows, sums);
    const Matrix ones = Matrix::full(1, rows.size(), 1, x.dtype(), x.device());
    return matmul(SparseMatrix::from_csr_unchecked(x.rows(), starts.astype(DType::int64), rows, ones), x,
                  sums);
  }
  const Matrix values = with_plain_rows(x);
  // Few sums get a block each, as they may all be long.
  const std::int64_t down = std::max(divide_up(count, sums_per_block), std::min<std::int64_t>(count, 256));
  with_element(x.dtype(), [&]<class T>(T) {
    launch(x.device(), kernel_source("row_sums", "sum_rows", x.dtype()),
           {.blocks = {static_cast<unsigned>(down), static_cast<unsigned>(across), 1},
            .threads = {32, sums_per_block, 1}},
           RowSumArguments<T>{elements_of<T>(values), values.row_stride(), elements_of<int>(starts),
                              elements_of<int>(rows), elements_of<T>(sums), static_cast<int>(count),
                              static_cast<int>(x.cols())});
  });
  return sums;
}

std::int64_t RowSums::longest() const {
  std::int32_t most = 0;
  for (std::size_t i = 1; i < starts.size(); ++i) most = std::max(most, starts[i] - starts[i - 1]);
  return most;
}

Matrix RowSums::of(const Matrix& x) const { return tables_on(*this, x.device()).sums_of(x); }

Variable RowSums::of(const Variable& x) const {
  if (!is_recorded({x})) return Variable(of(x.value()));
  const RowSums back = transposed(*this, x.stored().rows());
  const std::vector<Matrix> tables = rows_of({starts, rows, back.starts, back.rows}, x.stored().device());
  return record(SumTables{tables[0], tables[1], longest()}.sums_of(x.value()), {x},
                [kept = SumTables{tables[2], tables[3], back.longest()}](
                    std::size_t, const Matrix& gradient) { return kept.sums_of(gradient); });
}

IdGroups group_by_id(std::span<const std::int32_t> ids) {
  IdGroups groups{std::vector<std::int32_t>(ids.size()),
                  {std::vector<std::int32_t>(ids.size() + 1), order_of(ids)}};
  auto& [starts, order] = groups.sums;
  std::size_t count = 0;
  std::int32_t before = -1;
  // Without a branch, which could not be predicted: a repeated id's entries are overwritten.
  for (std::int32_t i = 0; i < std::ssize(order); ++i) {
    const std::int32_t id = ids[order[i]];
    groups.distinct[count] = id;
    starts[count] = i;
    count += id != before ? 1 : 0;
    before = id;
  }
  groups.distinct.resize(count);
  starts.resize(count + 1);
  starts.back() = static_cast<std::int32_t>(ids.size());
  return groups;
}

}  // namespace anymat::nets
