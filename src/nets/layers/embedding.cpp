#include "anymat/nets_layers.h"
#include "anymat/ops.h"
#include "nets/row_sums.h"
#include "nets/tape.h"
#include "runtime/fail.h"

namespace anymat::nets {

Embedding::Embedding(std::int64_t count, std::int64_t width, const Setup& setup, double deviation) {
  if (count < 1 || count >= (std::int64_t{1} << 31) || width < 1)
    fail<InvalidArgument>("an embedding cannot be {} x {}", count, width);
  const Matrix table = setup.random.normal(Matrix::empty(count, width, setup.dtype, setup.device));
  add_weights({"weight", Variable::trainable(table *= deviation)});
}

Variable Embedding::operator()(std::span<const std::int64_t> ids, std::int64_t ids_per_token) const {
  const Matrix& table = at(0).stored();
  const std::int64_t count = std::ssize(ids), width = table.cols();
  if (ids_per_token < 1 || count % ids_per_token != 0 || count >= (std::int64_t{1} << 31))
    fail<InvalidArgument>("embedding: {} ids do not make tokens of {} each", count, ids_per_token);
  const std::vector<std::int32_t> rows = checked_ids("embedding", "id", ids, table.rows());

  const bool may_be_owed = at(0).is_weights() && at(0).node()->may_be_owed;
  const IdGroups groups = may_be_owed || is_recorded({at(0)}) ? group_by_id(rows) : IdGroups();
  const std::vector<Matrix> tables =
      rows_of({rows, groups.distinct, groups.sums.starts, groups.sums.rows}, table.device());
  if (may_be_owed) at(0).node()->catch_up(tables[1]);
  const Matrix found = SumTables{.rows = tables[0]}.sums_of(table);
  const auto backward = [=, distinct = groups.distinct, longest = groups.sums.longest()](
                            std::span<const Matrix> given) -> std::vector<Gradient> {
    if (count == 0) return {Gradient()};
    return {{SumTables{tables[2], tables[3], longest}.sums_of(given[0].reshape(count, width)), distinct,
             tables[1]}};
  };
  return record(std::vector{found.reshape(count / ids_per_token, ids_per_token * width)}, {at(0)}, backward)
      .front();
}

}  // namespace anymat::nets
