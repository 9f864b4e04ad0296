#pragma once

// What the CPU's kernels do with a piece of one sparse row: add up the dense rows that it names, or multiply
// each of them with one other row. A fused kernel can do one after the other while they are in cache.
// For *_simd.cpp files.

#include <cstdint>

#include "matrix/cpu/row_batches.h"
#include "matrix/sparse/pieces_shared.h"

namespace anymat::sparse {

/// The dense rows that the columns of a sparse matrix name.
template <class T, cpu::Isa = cpu::this_isa>
struct NamedRows {
  const T* operator[](std::int64_t nonzero) const { return first + columns[nonzero] * pitch; }

  /// Asks for the row of a later nonzero, as no hardware can guess it.
  void look_ahead(std::int64_t nonzero, std::int64_t bytes) const {
    constexpr std::int64_t distance = 12;
    if (nonzero + distance >= ahead_end) return;
    const auto* const row = reinterpret_cast<const char*>((*this)[nonzero + distance]);
    for (std::int64_t at = 0; at < bytes; at += 64) cpu::prefetch(row + at);
  }

  const int* columns;
  const T* first;
  std::int64_t pitch, width;
  /// The number of nonzeros, or 0 if the rows are in cache anyway.
  std::int64_t ahead_end;
};

/// Adds each row that the piece names, times its value, to a RowSum.
template <class Sum, class T>
static inline void add_rows(Sum& total, const Piece& piece, const T* values, const NamedRows<T>& rows) {
  total.add_each(piece.begin, piece.end, [&](Sum& sum, std::int64_t k) {
    if constexpr (sizeof(sum.sums) >= 32) rows.look_ahead(k, sizeof(sum.sums));
    sum.add(values[k], rows[k]);
  });
}

/// Calls use(k, own * (the row that nonzero k names)) for each nonzero of the piece.
template <class T, class Use>
static inline void dot_rows(const Piece& piece, const T* own, const NamedRows<T>& rows, const Use& use) {
  cpu::with_fitting_batch<T>(rows.width, [&]<class Batch> {
    const auto take = [&]<int count>(std::int64_t k) {
      const T* named[count];
      cpu::unrolled<count>([&](auto i) {
        rows.look_ahead(k + i, rows.width * sizeof(T));
        named[i] = rows[k + i];
      });
      Batch sums[count];
      T dots[count];
      cpu::multiply_rows(own, named, rows.width, sums);
      cpu::add_lanes(sums, dots);
      cpu::unrolled<count>([&](auto i) { use(k + i, dots[i]); });
    };
    std::int64_t k = piece.begin;
    for (; k + 4 <= piece.end; k += 4) take.template operator()<4>(k);
    for (; k < piece.end; ++k) take.template operator()<1>(k);
  });
}

}  // namespace anymat::sparse
