// What follows a stage's product, a batch of units at a time.

#include <cstring>

#include "nets/recurrent/pass.h"
#include "nets/recurrent/work_shared.h"
#include "runtime/cpu/batch.h"
#include "runtime/cpu/simd.h"

namespace anymat::recurrent {

/// One copy of this long function serves all gates.
template <>
ANYMAT_NOINLINE xsimd::batch<double> hyperbolic(xsimd::batch<double> x) {
  return functor::any_tanh(x);
}

namespace {

template <class T>
ANYMAT_NOINLINE xsimd::batch<T> load_some(const T* from, int count) {
  alignas(64) T lanes[xsimd::batch<T>::size]{};
  std::memcpy(lanes, from, count * sizeof(T));
  return xsimd::batch<T>::load_aligned(lanes);
}

template <class T>
ANYMAT_NOINLINE void store_some(T* to, int count, xsimd::batch<T> value) {
  alignas(64) T lanes[xsimd::batch<T>::size];
  value.store_aligned(lanes);
  std::memcpy(to, lanes, count * sizeof(T));
}

/// Unless it is `whole`, the batch has only `count` units.
template <class T, bool whole>
struct At {
  using Batch = xsimd::batch<T>;

  int row, sequence, unit, count, index;
  const Rows& operand;

  Batch read(const T* from) const { return whole ? Batch::load_unaligned(from) : load_some(from, count); }
  Batch load(const Rows& rows, int line, int block) const { return read(rows.at<T>(line, block, unit)); }

  void store(const Rows& rows, int line, int block, Batch value) const {
    T* const to = rows.at<T>(line, block, unit);
    whole ? value.store_unaligned(to) : store_some(to, count, value);
  }

  void add(const Rows& rows, int line, int block, Batch value) const {
    store(rows, line, block, load(rows, line, block) + value);
  }

  void publish(int block, Batch value) const { store(operand, index, block, value); }

  /// A gradient that fades along a sequence ends in subnormal numbers, which many CPUs take 100 times longer
  /// over. It becomes 0 some way before.
  static Batch settled(Batch gradient) {
    constexpr auto least = static_cast<T>(sizeof(T) == 4 ? 1e-30 : 1e-290);
    return select(fabs(gradient) < Batch(least), Batch(T(0)), gradient);
  }
};

template <class Cell, class Work, class T, bool whole>
void finish_batch(const Sweep& sweep, const StagePart& part, const At<T, whole>& at) {
  xsimd::batch<T> sums[4];
  for (int i = 0; i < Work::sum_count; ++i) {
    sums[i] = at.index < part.fed ? at.read(part.sums.at<T>(at.index, i, at.unit - part.first_unit))
                                  : xsimd::batch<T>(T(0));
  }
  do_work<Cell, Work>(sweep, at, sums);
}

/// Tokens' rows lie far apart, and seldom in cache.
template <class Cell, class T>
void prefetch_token(const Sweep& sweep, int row, int unit) {
  const auto prefetch = [&](const Rows& rows, int blocks) {
    for (int block = 0; rows.data != nullptr && block < blocks; ++block)
      cpu::prefetch(rows.at<T>(row, block, unit));
  };
  prefetch(sweep.order.backward ? sweep.gates : sweep.inputs, Cell::shape().gates);
  prefetch(sweep.kept, Cell::shape().has_extra ? 2 : 1);
  prefetch(sweep.slots, Cell::shape().slots);
  prefetch(sweep.output, 1);
}

template <class Cell, class Work, class T>
ANYMAT_FLATTEN void finish_part(const Sweep& given_sweep, const StagePart& given_part) {
  constexpr int lanes = xsimd::batch<T>::size;
  // Copies, which the compiler knows that no store can change.
  const Sweep sweep = given_sweep;
  const StagePart part = given_part;
  for (int index = 0; index < part.count; ++index) {
    const int rank = part.first_rank + index * part.rank_step;
    const int row = sweep.order.row(rank, part.stage.step), sequence = sweep.order.sequence[rank];
    int unit = part.first_unit;
    // float64 is for checks more than for speed, so it saves the code for whole batches.
    if constexpr (sizeof(T) == 4) {
      const int next_row =
          index + 1 < part.count ? sweep.order.row(rank + part.rank_step, part.stage.step) : row;
      for (; unit + lanes <= part.end_unit; unit += lanes) {
        if (unit * sizeof(T) % 64 == 0) prefetch_token<Cell, T>(sweep, next_row, unit);
        finish_batch<Cell, Work>(sweep, part, At<T, true>{row, sequence, unit, lanes, index, part.operand});
      }
    }
    for (; unit < part.end_unit; unit += lanes) {
      const int count = part.end_unit - unit < lanes ? part.end_unit - unit : lanes;
      finish_batch<Cell, Work>(sweep, part, At<T, false>{row, sequence, unit, count, index, part.operand});
    }
  }
}

template <class T>
FinishPart finisher_for(Cell cell, bool backward, int phase) {
  using Batch = xsimd::batch<T>;
  return with_cell(cell, [&]<class Kind> {
    return with_phase<Kind>(phase, [&]<int known>() -> FinishPart {
      return backward ? finish_part<Kind, BackwardWork<Kind, known, Batch>, T>
                      : finish_part<Kind, ForwardWork<Kind, known, Batch>, T>;
    });
  });
}

}  // namespace

template <cpu::Isa>
FinishPart finisher(Cell cell, DType dtype, bool backward, int phase) {
  return dtype == DType::float32 ? finisher_for<float>(cell, backward, phase)
                                 : finisher_for<double>(cell, backward, phase);
}

template FinishPart finisher<cpu::this_isa>(Cell, DType, bool, int);

}  // namespace anymat::recurrent
