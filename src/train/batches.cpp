#include "train/batches.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>
#include <utility>

#include "anymat/reductions.h"
#include "matrix/random_shared.h"
#include "matrix/shuffle.h"
#include "runtime/cuda/cards.h"
#include "runtime/cuda/gpu.h"
#include "runtime/fail.h"
#include "runtime/pool.h"
#include "runtime/sizes.h"
#include "runtime/text.h"
#include "train/agreement.h"
#include "train/checks.h"

namespace anymat::train {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

std::vector<std::size_t> in_order(std::size_t count) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<std::size_t> shuffled(std::size_t count, std::uint64_t seed, std::uint64_t stream) {
  std::vector<std::size_t> order = in_order(count);
  if (count > 1) std::ranges::transform(order, order.begin(), Shuffle::of(count, seed, stream));
  return order;
}

Features stack_part(const std::vector<io::Samples>& blocks, Features (*part_of)(const io::Samples&)) {
  std::vector<Features> parts(blocks.size());
  std::ranges::transform(blocks, parts.begin(), part_of);
  return parts.front().cols() > 0 ? Features::stack(parts) : Features();
}

/// One of `parts` nearly equal shares of the rows, in their seeded order.
io::Samples share_of(const io::Samples& group, std::int64_t part, std::int64_t parts, std::uint64_t seed,
                     std::uint64_t stream) {
  if (parts == 1) return group;
  const std::int64_t each = group.rows() / parts, longer = group.rows() % parts;
  const Matrix rows = Matrix::empty(1, each + (part < longer ? 1 : 0), DType::int64);
  fill_shuffled(rows, group.rows(), seed, stream, part * each + std::min(part, longer));
  return group.take_rows(rows);
}

std::string describe(const Batch& layout) {
  return format_text("{} {} features of {}, {} columns of y and {} weights", layout.x.cols(),
                     layout.x.is_sparse() ? "sparse" : "dense", name_of(layout.x.dtype()), layout.y.cols(),
                     layout.has_weights() ? "sample" : "no");
}

/// This rank's part of its GPU's free memory; none on the CPU. All ranks call it, and each has looked before
/// any goes on to take its part.
std::int64_t own_gpu_bytes(Device device, Ranks& ranks) {
  cuda::Gpu* const gpu = device.is_cpu() ? nullptr : &cuda::Gpu::get(device.index());
  const std::int64_t bytes = gpu != nullptr ? gpu->pool().available_bytes() : 0;
  const std::string card = gpu != nullptr ? gpu->card().uuid : "";
  return bytes / std::ranges::count(ranks.gather(card), card);
}

}  // namespace

Batches::Batches(io::Source& source, Device device, Needs needs, Ranks& ranks, Progress& progress)
    : source_(source),
      needs_(needs),
      ranks_(ranks),
      progress_(progress),
      is_checked_(extent().blocks.size()) {
  layout_.x = Matrix::empty(0, 0, DType::float32, device);
  layout_ = to_batch(extent().layout);
  if (ranks.size() > 1) require_same_data(ranks, describe(layout_), "give all ranks data of one form");
  if (layout_.has_weights() && !needs.takes_weights)
    fail<InvalidArgument>("this model takes no sample weights");
  for (const std::int64_t rows : extent().blocks) {
    first_rows_.push_back(extent().first_row + own_rows_);
    own_rows_ += rows;
  }
  const std::int64_t bytes = extent().bytes, row_bytes = divide_up(bytes + 1, own_rows_ + 1);
  const std::int64_t work_bytes = needs.width * size_of(dtype());
  const bool is_there = extent().is_in_memory && extent().layout.x.device() == device;
  const std::int64_t room = own_gpu_bytes(device, ranks);
  // Transposes, copies of fewer bits and the model need room too.
  if (device.is_cpu()) {
    is_resident_ = extent().is_in_memory;
    keeps_minibatches_ = is_resident_ && layout_.x.is_sparse() && bytes < 1024 * mebibyte;
    group_bytes_ = !needs.mixed ? 0 : is_resident_ ? bytes : 96 * mebibyte;
    batch_rows_ = std::min(128 * mebibyte / work_bytes, (layout_.x.is_sparse() ? 512
                                                         : needs.rereads       ? 12
                                                                               : 128) *
                                                            mebibyte / row_bytes);
  } else {
    is_resident_ = bytes * ((layout_.x.is_sparse() ? 4 : 2) - (is_there ? 1 : 0)) +
                       own_rows_ * needs.kept * size_of(dtype()) <
                   room * 3 / 4;
    keeps_minibatches_ = is_resident_ && 8 * bytes < room;
    group_bytes_ = is_resident_ ? room / 8 : needs.mixed ? 96 * mebibyte : 0;
    batch_rows_ =
        std::min(room / 32, 1024 * mebibyte) / std::max(needs.works_in_slices ? 128 : work_bytes, row_bytes);
  }
  batch_rows_ = std::max<std::int64_t>(batch_rows_, 1);
}

DType Batches::dtype() const {
  if (is_float(layout_.x.dtype())) return layout_.x.dtype();
  return layout_.y.dtype() == DType::float64 ? DType::float64 : DType::float32;
}

bool Batches::gains_by_rounding(double nonzeros, std::int64_t width) const {
  const bool gains =
      layout_.x.is_sparse() && sparse::Table::gains_by_rounding(device(), dtype(), nonzeros, width);
  return ranks_.sum_of(gains ? 0 : 1) == 0;
}

Matrix Batches::zeros(std::int64_t rows, std::int64_t cols, std::optional<DType> type) const {
  return Matrix::full(rows, cols, 0, type.value_or(dtype()), device());
}

Matrix Batches::placed(const Matrix& x) const {
  if (x.device() == device() && x.dtype() == dtype() && x.is_contiguous()) return x;
  Matrix result = Matrix::empty(x.rows(), x.cols(), dtype(), device());
  result.assign(x);
  return result;
}

Features Batches::stack_over_ranks(const Features& own) const {
  if (ranks_.size() == 1) return own.to(Device::cpu());
  Record record{{"values", own.values()}};
  if (own.is_sparse())
    record.insert({{"offsets", own.sparse().offsets()}, {"columns", own.sparse().columns()}});
  std::vector<Features> parts;
  for (const std::string& bytes : ranks_.gather(io::pack_record(record))) {
    const Record part = io::unpack_record(bytes);
    const auto get = [&](std::string_view name) { return value_in<Matrix>(part, name); };
    parts.push_back(own.is_sparse() ? Features(SparseMatrix::from_csr_unchecked(
                                          own.cols(), get("offsets"), get("columns"), get("values")))
                                    : get("values"));
  }
  return Features::stack(parts);
}

std::vector<Batches::Group> Batches::groups_in(const std::vector<std::size_t>& order) const {
  const double most_rows = static_cast<double>(group_bytes_ + 1) / (extent().bytes + 1) * own_rows_;
  std::vector<Group> groups;
  std::int64_t rows = 0;
  for (const std::size_t block : order) {
    rows += extent().blocks[block];
    if (groups.empty() || rows > most_rows) {
      groups.emplace_back();
      rows = extent().blocks[block];
    }
    groups.back().push_back(block);
  }
  return groups;
}

std::int64_t Batches::rows_of(const Group& group) const {
  std::int64_t rows = 0;
  for (const std::size_t block : group) rows += extent().blocks[block];
  return rows;
}

void Batches::read(const std::vector<Group>& groups, std::size_t first,
                   const std::function<bool(std::size_t, const io::Samples&)>& use) {
  const auto start_reading = [&](std::size_t place, std::size_t member) {
    if (member == groups[place].size()) ++place, member = 0;
    if (place == groups.size()) return std::future<io::Samples>();
    return std::async(extent().is_in_memory ? std::launch::deferred : std::launch::async,
                      [this, block = groups[place][member]] { return source_.read(block); });
  };
  if (first >= groups.size()) return;
  std::future<io::Samples> next = start_reading(first, 0);
  for (std::size_t place = first; place < groups.size(); ++place) {
    std::vector<io::Samples> blocks;
    while (blocks.size() < groups[place].size()) {
      const io::Samples block = next.get();
      next = start_reading(place, blocks.size() + 1);
      blocks.push_back(is_resident_ ? block.to(device()) : block);
      progress_.throw_if_cancelled();
    }
    if (!use(place, join(groups[place], std::move(blocks)))) return;
  }
}

io::Samples Batches::join(const Group& group, std::vector<io::Samples> blocks) {
  for (std::size_t member = 0; member < group.size(); ++member) {
    const std::size_t block = group[member];
    if (is_checked_[block]) continue;
    io::Samples suspect = blocks[member];
    if (is_adding_up_ && !needs_.non_negative) suspect.x = {};
    check_values(suspect, {source_, first_rows_[block]}, needs_.non_negative);
    if (needs_.has_marks) check_marks(blocks[member].y, {source_, first_rows_[block]});
    is_checked_[block] = true;
  }
  return {stack_part(blocks, [](const io::Samples& block) { return block.x; }),
          stack_part(blocks, [](const io::Samples& block) { return block.y; }),
          stack_part(blocks, [](const io::Samples& block) { return Features(block.weights); }).values()};
}

const std::vector<io::Samples>& Batches::resident_groups() {
  if (!groups_.empty()) return groups_;
  std::vector<io::Samples> groups;
  read(groups_in(in_order(extent().blocks.size())), 0, [&](std::size_t, const io::Samples& group) {
    groups.push_back(group);
    return true;
  });
  return groups_ = std::move(groups);
}

Batch Batches::to_batch(const io::Samples& samples) const {
  io::Samples own = samples;
  if (needs_.sparse && !own.x.is_sparse() && is_float(own.x.dtype()))
    own.x = SparseMatrix::from_dense(own.x.values());
  return {own.to(device())};
}

void Batches::cut(const io::Samples& group, Batch& next, const std::function<void(const Batch&)>& use) const {
  const std::int64_t each = divide_up(group.rows(), divide_up(group.rows(), batch_rows_));
  for (std::int64_t first = 0; first < group.rows(); first += each) {
    Batch batch = to_batch(group.slice_rows(first, std::min(group.rows(), first + each)));
    batch.index = next.index++;
    batch.first_row = std::exchange(next.first_row, next.first_row + batch.rows());
    use(batch);
  }
}

void Batches::for_each(const std::function<void(const Batch&)>& use) {
  const auto take = [&](const Batch& batch) {
    use(batch);
    progress_.throw_if_cancelled();
    on_batch(static_cast<double>(batch.first_row + batch.rows() - extent().first_row) / own_rows_);
  };
  Batch next;
  next.first_row = extent().first_row;
  if (!is_resident_) {
    return read(groups_in(in_order(extent().blocks.size())), 0, [&](std::size_t, const io::Samples& group) {
      cut(group, next, take);
      return true;
    });
  }
  if (batches_.empty()) {
    for (const io::Samples& group : resident_groups())
      cut(group, next, [&](const Batch& batch) { batches_.push_back(batch); });
  }
  std::ranges::for_each(batches_, take);
}

void Batches::add_up(const Matrix& sums, const std::function<void(const Batch&)>& use) {
  is_adding_up_ = true;
  for_each(use);
  is_adding_up_ = false;
  if (!std::isfinite(sum(sums).item()))
    for_each([&](const Batch& batch) { check_values(batch, {source_, batch.first_row}, false); });
}

bool Batches::take_step(const Batch& batch, const std::function<bool(const Batch&)>& use,
                        std::function<void()> make_next) {
  make_next_ = std::move(make_next);
  try {
    const bool goes_on = use(batch);
    make_next_ = nullptr;
    return goes_on;
  } catch (...) {
    make_next_ = nullptr;
    throw;
  }
}

// Resident data is dealt into minibatches once, so that their transposes can be kept; only their order
// changes.
void Batches::for_each_minibatch(std::int64_t size, std::uint64_t seed, std::int64_t epoch,
                                 std::int64_t first_step, const std::function<bool(const Batch&)>& use) {
  const std::size_t blocks = extent().blocks.size();
  const bool shuffles_blocks = !is_resident_ && extent().reads_in_any_order;
  const std::vector<Group> groups =
      groups_in(shuffles_blocks ? shuffled(blocks, seed, epoch) : in_order(blocks));
  const auto own_size = static_cast<std::int64_t>(
      std::ceil(static_cast<double>(std::min(size, total_rows())) * own_rows_ / total_rows()));
  std::vector<std::int64_t> starts{0};
  for (const Group& group : groups) starts.push_back(starts.back() + divide_up(rows_of(group), own_size));
  std::int64_t steps = 0, step = first_step;
  for (const std::string& count : ranks_.gather(std::to_string(starts.back())))
    steps = std::max<std::int64_t>(steps, std::stoll(count));

  bool goes_on = true;
  const auto take_until = [&](std::int64_t end, const auto& batch_for) {
    std::shared_ptr<const Batch> next;
    while (goes_on && step < end) {
      const std::shared_ptr<const Batch> batch = next ? std::exchange(next, nullptr) : batch_for(step);
      goes_on = take_step(*batch, use, [&] {
        if (next || step + 1 == end) return;
        next = batch_for(step + 1);
        next->compact(batch->kept_compact.has_value());
      });
      progress_.throw_if_cancelled();
      on_batch(static_cast<double>(++step) / steps);
    }
  };
  const auto group_of = [&](std::int64_t index) -> std::size_t {
    return std::ranges::upper_bound(starts, index) - starts.begin() - 1;
  };
  const auto make = [&](const io::Samples& group, std::size_t place, std::int64_t index) {
    const std::uint64_t stream = (is_resident_ ? 1 : epoch + 1) << 32 | place;
    return std::make_shared<const Batch>(
        to_batch(share_of(group, index - starts[place], starts[place + 1] - starts[place], seed, stream)));
  };
  if (is_resident_) {
    minibatches_.resize(starts.back());
    const std::vector<std::size_t> order = shuffled(starts.back(), seed, epoch);
    take_until(starts.back(), [&](std::int64_t turn) {
      const std::size_t index = order[turn], place = group_of(index);
      if (minibatches_[index]) return minibatches_[index];
      auto made = make(resident_groups()[place], place, index);
      if (keeps_minibatches_) minibatches_[index] = made;
      return made;
    });
  } else {
    read(groups, group_of(step), [&](std::size_t place, const io::Samples& group) {
      take_until(starts[place + 1], [&](std::int64_t turn) { return make(group, place, turn); });
      return goes_on;
    });
  }
  take_until(steps, [&](std::int64_t) { return std::make_shared<const Batch>(layout_); });
}

}  // namespace anymat::train
