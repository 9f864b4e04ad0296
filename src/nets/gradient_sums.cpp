#include "nets/gradient_sums.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "anymat/record.h"
#include "matrix/checks.h"
#include "nets/row_sums.h"
#include "runtime/text.h"

namespace anymat::nets {
namespace {

/// Larger weights have a bucket to themselves.
constexpr std::int64_t bucket_bytes = 256 << 10;

std::string values_key(std::size_t place) { return format_text("{}", place); }
std::string rows_key(std::size_t place) { return format_text("{}.rows", place); }

/// For each node that the loss came from, how many inputs of calls it is.
std::map<const Node*, std::int64_t> count_uses(const Variable& loss) {
  std::map<const Node*, std::int64_t> uses;
  std::vector<const Node*> left;
  const auto use = [&](const std::shared_ptr<Node>& node) {
    if (node && uses[node.get()]++ == 0) left.push_back(node.get());
  };
  use(loss.node());
  while (!left.empty()) {
    const Node* const node = left.back();
    left.pop_back();
    for (const Node::Edge& input : node->inputs) use(input.node);
  }
  return uses;
}

/// Of the rows that the ranks have for the weights in that place.
Gradient sum_of_rows(const std::vector<Record>& records, std::size_t place, Device device) {
  std::vector<std::int32_t> ids;
  std::vector<Variable> parts;
  for (const Record& record : records) {
    if (!record.contains(rows_key(place))) continue;
    const auto rows = value_in<Matrix>(record, rows_key(place)).to_vector<std::int32_t>();
    ids.insert(ids.end(), rows.begin(), rows.end());
    parts.emplace_back(value_in<Matrix>(record, values_key(place)));
  }
  if (parts.empty()) return {};
  const auto [distinct, sums] = group_by_id(ids);
  return {sums.of(concatenate(parts, Axis::rows).value().to(device)), distinct};
}

}  // namespace

GradientSums::GradientSums(const std::vector<Variable>& weights, Ranks& ranks) : exchanges_(ranks) {
  std::int64_t room = -1;
  for (const Variable& variable : std::views::reverse(weights)) {
    const std::int64_t bytes = variable.stored().size() * size_of(variable.stored().dtype());
    if (bytes > room) buckets_.emplace_back(), room = bucket_bytes;
    room -= bytes;
    buckets_.back().shares.push_back({variable, variable.node()->gradient});
  }
}

GradientSums::~GradientSums() {
  for (const Bucket& bucket : buckets_) {
    for (const Share& share : bucket.shares) share.weights.node()->on_gradient = nullptr;
  }
}

void GradientSums::watch(const Variable& loss) {
  std::map<const Node*, std::int64_t> uses = count_uses(loss);
  for (Bucket& bucket : buckets_) {
    for (Share& share : bucket.shares) {
      share.awaited = uses[share.weights.node().get()];
      share.weights.node()->on_gradient = [this, &share](const Gradient& total) {
        share.own = total;
        if (--share.awaited == 0) start_complete_buckets();
      };
    }
  }
}

void GradientSums::finish() {
  while (started_ < buckets_.size()) start(buckets_[started_++]);
  for (const Bucket& bucket : buckets_) {
    exchanges_.wait(bucket.ticket);
    deliver(bucket);
  }
}

// In their order, which is the same on all ranks whatever each one's loss came from.
void GradientSums::start_complete_buckets() {
  while (started_ < buckets_.size() && std::ranges::none_of(buckets_[started_].shares, &Share::awaited))
    start(buckets_[started_++]);
}

void GradientSums::start(Bucket& bucket) {
  Record some_rows;
  std::vector<Variable> whole;
  for (std::size_t place = 0; place < bucket.shares.size(); ++place) {
    const Matrix& values = bucket.shares[place].own.values;
    const std::vector<std::int32_t>& rows = bucket.shares[place].own.rows;
    const bool is_whole = rows.empty() && !is_omitted(values);
    bucket.is_whole.push_back(is_whole ? 1 : 0);
    if (is_whole) whole.emplace_back(values.reshape(1, values.size()));
    if (!rows.empty())
      some_rows.insert({{values_key(place), values}, {rows_key(place), row_of(rows, Device::cpu())}});
  }
  const DType dtype = bucket.shares.front().weights.stored().dtype();
  const Matrix joined = whole.empty() ? Matrix::empty(1, 0, dtype) : concatenate(whole).value();
  if (dtype == DType::float32) {
    bucket.whole = joined.to_vector<float>();
  } else {
    bucket.whole = joined.to_vector<double>();
  }
  std::string record = io::pack_record(some_rows);
  const std::int64_t bytes = joined.size() * size_of(dtype) + std::ssize(record) * exchanges_.size();
  bucket.ticket = exchanges_.start(
      bytes, [&bucket, record = std::move(record)](Ranks& ranks) { exchange(bucket, record, ranks); });
}

void GradientSums::exchange(Bucket& bucket, const std::string& record, Ranks& ranks) {
  std::vector<std::string> given = ranks.gather(bucket.is_whole + record);
  const auto sum_whole = [&](auto& whole) {
    std::int64_t end = 0;
    for (std::size_t place = 0; place < bucket.shares.size(); ++place) {
      if (std::ranges::none_of(given, [&](const std::string& flags) { return flags[place] != 0; })) continue;
      const std::int64_t size = bucket.shares[place].weights.stored().size();
      if (std::exchange(bucket.is_whole[place], 1) == 0) whole.insert(whole.begin() + end, size, 0);
      end += size;
    }
    if (end > 0) ranks.sum(std::span(whole));
  };
  std::visit(sum_whole, bucket.whole);
  for (std::string& message : given) message.erase(0, bucket.shares.size());
  bucket.records = std::move(given);
}

void GradientSums::deliver(const Bucket& bucket) {
  const Device device = bucket.shares.front().weights.stored().device();
  const Matrix joined = std::visit(
      [&](const auto& whole) { return Matrix::from(whole, 1, std::ssize(whole), device); }, bucket.whole);
  std::vector<Record> records(bucket.records.size());
  std::ranges::transform(bucket.records, records.begin(), io::unpack_record);
  std::int64_t end = 0;
  for (std::size_t place = 0; place < bucket.shares.size(); ++place) {
    const Variable& weights = bucket.shares[place].weights;
    const Matrix& shape = weights.stored();
    Gradient whole;
    if (bucket.is_whole[place] != 0) {
      whole.values = joined.slice_cols(end, end + shape.size()).reshape(shape.rows(), shape.cols());
      end += shape.size();
    }
    weights.node()->gradient = added(whole, sum_of_rows(records, place, device), shape.rows());
  }
}

}  // namespace anymat::nets
