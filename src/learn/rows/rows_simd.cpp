#include <algorithm>

#include "anymat/interruptible.h"
#include "learn/rows/rows.h"
#include "matrix/cpu/kernels.h"
#include "matrix/cpu/row_batches.h"
#include "matrix/sparse/host_rows.h"

namespace anymat::learn {
namespace {

template <class T>
class Row {
 public:
  using Value = xsimd::batch<T>;

  Row(const RowArguments& arguments, std::int64_t row, std::byte* scratch)
      : a_(arguments),
        row_(row),
        begin_(arguments.offsets[row]),
        end_(arguments.offsets[row + 1]),
        size_(arguments.width / lanes),
        scratch_(reinterpret_cast<Value*>(scratch)) {}

  Value* vector(int slot) const { return scratch_ + slot * size_; }
  void load(Value* to, const void* rows) const {
    std::copy_n(static_cast<const Value*>(rows) + row_ * size_, size_, to);
  }
  void store(const Value* from, void* rows) const {
    std::copy_n(from, size_, static_cast<Value*>(rows) + row_ * size_);
  }

  template <class Body>
  void each(const Body& body) const {
    for (int i = 0; i < size_; ++i) body(i);
  }

  template <class Term>
  T sum(const Term& term) const {
    Value total(T(0));
    each([&](int i) { total += term(i); });
    return xsimd::hadd(total);
  }

  template <class Term>
  T largest(const Term& term) const {
    Value top = term(0);
    each([&](int i) { top = max(top, term(i)); });
    alignas(64) T values[lanes];
    top.store_aligned(values);
    for (int i = 1; i < lanes; ++i) values[0] = std::max(values[0], values[i]);
    return values[0];
  }

  /// A batch of nonzeros at a time: their products are summed across together, and their rows are still in
  /// the nearest cache when they are added.
  template <class Weigh>
  ANYMAT_FLATTEN ANYMAT_NOINLINE void sweep(const Value* in, Value* out, const Weigh& weigh, T* kept) {
    const int size = size_;
    std::fill_n(out, size, Value(T(0)));
    for (std::int64_t first = begin_; first < end_; first += lanes) {
      const int count = static_cast<int>(std::min<std::int64_t>(lanes, end_ - first));
      alignas(64) T weights[lanes];
      const Value* rows[lanes];
      Value dots[lanes];
      cpu::unrolled<lanes>([&](auto n) {
        const std::int64_t at = first + std::min<int>(n, count - 1);
        rows[n] = named(at);
        weights[n] = static_cast<const T*>(a_.values)[at];
        dots[n] = in[0] * rows[n][0];
      });
      if (!is_in_cache_) look_ahead(first + lanes);
      for (int i = 1; i < size; ++i) {
        const Value own = in[i];
        cpu::unrolled<lanes>([&](auto n) { dots[n] = fma(own, rows[n][i], dots[n]); });
      }
      weigh(Value::load_aligned(weights), cpu::sum_of_each(dots)).store_aligned(weights);
      if (kept != nullptr) {
        std::copy_n(weights, count, kept + first);
        continue;
      }
      for (int n = count; n < lanes; ++n) weights[n] = 0;
      cpu::unrolled<lanes>([&](auto n) { dots[n] = Value(weights[n]); });
      for (int i = 0; i < size; ++i) {
        Value even = out[i], odd(T(0));
        cpu::unrolled<lanes / 2>([&](auto n) {
          even = fma(dots[2 * n], rows[2 * n][i], even);
          odd = fma(dots[2 * n + 1], rows[2 * n + 1][i], odd);
        });
        out[i] = even + odd;
      }
    }
    is_in_cache_ = (end_ - begin_) * size * sizeof(Value) < 256 << 10;
  }

 private:
  static constexpr int lanes = Value::size;

  const Value* named(std::int64_t nonzero) const {
    return static_cast<const Value*>(a_.table) + std::int64_t{a_.columns[nonzero]} * size_;
  }

  /// It may reach into the next row, which this thread takes next.
  void look_ahead(std::int64_t first) const {
    const int bytes = std::min<int>(size_ * sizeof(Value), 512);
    for (std::int64_t at = first; at < std::min(first + lanes, a_.offsets[a_.end]); ++at) {
      for (int line = 0; line < bytes; line += 64)
        cpu::prefetch(reinterpret_cast<const char*>(named(at)) + line);
    }
  }

  const RowArguments& a_;
  std::int64_t row_, begin_, end_;
  int size_;
  Value* scratch_;
  bool is_in_cache_ = false;
};

template <RowTask task, class T>
void run_task(const RowArguments& arguments) {
  const Progress* const progress = Interruptible::current();
  sparse::for_row_ranges(
      arguments.offsets, arguments.end,
      [&](std::int64_t first, std::int64_t end) {
        if (progress != nullptr) progress->throw_if_cancelled();
        std::byte* const scratch = cpu::thread_scratch();
        for (std::int64_t index = first; index < end; ++index) {
          Row<T> row(arguments, index, scratch);
          run_row<task, T>(row, arguments);
        }
      },
      divide_up(1 << 18, arguments.width * std::min(arguments.steps + 1, 8)));
}

}  // namespace

template <cpu::Isa, class T>
void run_rows_simd(RowTask task, const RowArguments& arguments) {
  if (task == RowTask::topics) return run_task<RowTask::topics, T>(arguments);
  if (task == RowTask::ratings) return run_task<RowTask::ratings, T>(arguments);
  run_task<RowTask::confidences, T>(arguments);
}

template void run_rows_simd<cpu::this_isa, float>(RowTask, const RowArguments&);
template void run_rows_simd<cpu::this_isa, double>(RowTask, const RowArguments&);

}  // namespace anymat::learn
