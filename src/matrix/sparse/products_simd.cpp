// The dense operand is taken a panel of columns at a time, so that more of its rows stay in cache.

#include <algorithm>

#include "anymat/interruptible.h"
#include "matrix/sparse/cpu_products.h"
#include "matrix/sparse/host_rows.h"
#include "matrix/sparse/row_vectors.h"

namespace anymat::sparse {
namespace {

constexpr std::int64_t line_bytes = 64;

/// Shares a structure's pieces out among the threads, for work on rows of `bytes`.
class Sharing {
 public:
  Sharing(const Pieces& pieces, std::int64_t rows, std::int64_t bytes)
      : pieces_(pieces), rows_(rows), grain_((1 << 20) / std::max(bytes, line_bytes)) {}

  /// Calls body(first turn, end turn). Ranges are long, as neighbours in the schedule read the same rows.
  template <class Body>
  void tails(const Body& body) const {
    const std::int64_t turns = pieces_.turns();
    for_ranges(turns, heeding(body),
               std::clamp<std::int64_t>(turns / (4 * thread_count()),
                                        divide_up(grain_, 1 << pieces_.chunk_bits), 1 << 14));
  }

  /// Calls body(first row, end row).
  template <class Body>
  void heads(const Body& body) const {
    for_row_ranges(pieces_.offsets, rows_, heeding(body), grain_);
  }

 private:
  template <class Body>
  auto heeding(const Body& body) const {
    return [&](std::int64_t begin, std::int64_t end) {
      if (progress_ != nullptr) progress_->throw_if_cancelled();
      body(begin, end);
    };
  }

  const Pieces& pieces_;
  std::int64_t rows_, grain_;
  const Progress* progress_ = Interruptible::current();
};

/// Calls body(first column, rows) for panels of `dense` that a RowSum can hold.
template <class T, class Body>
void for_each_panel(const Structure& structure, const Matrix& dense, const Body& body) {
  constexpr std::int64_t lanes = xsimd::batch<T>::size, line = line_bytes / sizeof(T);
  const std::int64_t batches = divide_up(dense.cols(), lanes), panels = divide_up(batches, cpu::most_batches);
  const std::int64_t widest = std::min(dense.cols(), divide_up(batches, panels) * lanes);
  const T* const whole = dense.host_data<T>();
  // In a copy, rows take the fewest lines, and use all of a cache's sets.
  const std::int64_t pitch = round_up(widest, line);
  const bool is_tight =
      dense.row_stride() == pitch && reinterpret_cast<std::uintptr_t>(whole) % line_bytes == 0;
  const bool is_large = dense.size() * size_of(dense.dtype()) > 8 << 20;
  const bool copies = is_large && widest >= line && !is_tight && structure.nnz() >= 32 * structure.cols();
  const Matrix copy = copies ? Matrix::empty(dense.rows(), pitch, dense.dtype()) : Matrix();
  const bool fits_cache = dense.rows() * widest * std::int64_t{sizeof(T)} <= 1 << 18;
  for (std::int64_t panel = 0; panel < panels; ++panel) {
    const std::int64_t first = batches * panel / panels * lanes;
    const std::int64_t width = std::min(dense.cols(), batches * (panel + 1) / panels * lanes) - first;
    if (copies) copy.slice_cols(0, width).assign(dense.slice_cols(first, first + width));
    body(first, NamedRows<T>{.columns = address_of<int>(structure.columns()),
                             .first = copies ? copy.host_data<T>() : whole + first,
                             .pitch = copies ? pitch : dense.row_stride(),
                             .width = width,
                             .ahead_end = fits_cache || width * sizeof(T) < 32 ? 0 : structure.nnz()});
  }
}

/// One panel of a product.
template <class T>
struct PanelProduct {
  template <class Sum>
  ANYMAT_FLATTEN void sum_tails(std::int64_t begin, std::int64_t end) const {
    const NamedRows<T> named = rows;
    for (std::int64_t turn = begin; turn < end; ++turn) {
      const Piece tail = pieces.tail_at(turn);
      if (tail.begin == tail.end) continue;
      Sum sum(named.width);
      add_rows(sum, tail, values, named);
      sum.store(tail_sums + (tail.begin >> pieces.chunk_bits) * named.width);
    }
  }

  template <class Sum>
  ANYMAT_FLATTEN void sum_rows(std::int64_t begin, std::int64_t end) const {
    const NamedRows<T> named = rows;
    for (std::int64_t row = begin; row < end; ++row) {
      const Piece head = pieces.head(row);
      Sum sum(named.width);
      if (head.end < pieces.offsets[row + 1]) sum.add(1, total_of_tails(head));
      add_rows(sum, head, values, named);
      sum.store(out + row * out_pitch, alpha, beta);
    }
  }

  /// Leaves it in place of the first tail's sum.
  ANYMAT_NOINLINE const T* total_of_tails(const Piece& head) const {
    double total[cpu::most_batches * xsimd::batch<T>::size];
    const std::int64_t width = rows.width;
    T* const first = tail_sums + pieces.first_tail_of(head.begin) * width;
    std::copy_n(first, width, total);
    for (const T* next = first + width; next < tail_sums + pieces.tails_end_of(head.row) * width;
         next += width) {
      for (std::int64_t i = 0; i < width; ++i) total[i] += next[i];
    }
    for (std::int64_t i = 0; i < width; ++i) first[i] = static_cast<T>(total[i]);
    return first;
  }

  Pieces pieces;
  NamedRows<T> rows;
  const T* values;
  T *tail_sums, *out;
  std::int64_t out_pitch;
  T alpha, beta;
};

template <class T>
void multiply(const Structure& structure, const Product& product) {
  const Pieces& pieces = structure.pieces();
  const std::int64_t widest =
      std::min<std::int64_t>(product.out.cols(), cpu::most_batches * xsimd::batch<T>::size);
  const Matrix tail_sums = Matrix::empty(pieces.turns() > 0 ? pieces.chunks : 0, widest, dtype_of<T>);
  for_each_panel<T>(structure, product.dense, [&](std::int64_t first, const NamedRows<T>& rows) {
    const PanelProduct<T> panel{.pieces = pieces,
                                .rows = rows,
                                .values = address_of<T>(product.values),
                                .tail_sums = address_of<T>(tail_sums),
                                .out = address_of<T>(product.out) + first,
                                .out_pitch = product.out.row_stride(),
                                .alpha = static_cast<T>(product.alpha),
                                .beta = static_cast<T>(product.beta)};
    void (PanelProduct<T>::*sum_tails)(std::int64_t, std::int64_t) const = nullptr;
    auto sum_rows = sum_tails;
    cpu::with_row_sum<T>(rows.width, [&]<class Sum> {
      sum_tails = &PanelProduct<T>::template sum_tails<Sum>;
      sum_rows = &PanelProduct<T>::template sum_rows<Sum>;
    });
    const Sharing sharing(pieces, product.out.rows(), rows.width * sizeof(T));
    sharing.tails([&](std::int64_t begin, std::int64_t end) { (panel.*sum_tails)(begin, end); });
    sharing.heads([&](std::int64_t begin, std::int64_t end) { (panel.*sum_rows)(begin, end); });
  });
}

template <class T>
ANYMAT_FLATTEN ANYMAT_NOINLINE void sample_piece(const Piece piece, const T* own, const NamedRows<T> rows,
                                                 T* out, bool adds) {
  dot_rows(piece, own, rows, [=](std::int64_t k, T dot) { out[k] = adds ? out[k] + dot : dot; });
}

template <class T>
void sample(const Structure& structure, const Matrix& left, const Matrix& right, const Matrix& out) {
  const Pieces& pieces = structure.pieces();
  for_each_panel<T>(structure, right, [&](std::int64_t first, const NamedRows<T>& rows) {
    const auto take = [&](const Piece& piece) {
      sample_piece(piece, address_of<T>(left) + piece.row * left.row_stride() + first, rows,
                   address_of<T>(out), first > 0);
    };
    const Sharing sharing(pieces, structure.rows(), rows.width * sizeof(T));
    sharing.tails([&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t turn = begin; turn < end; ++turn) take(pieces.tail_at(turn));
    });
    sharing.heads([&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) take(pieces.head(row));
    });
  });
}

}  // namespace

template <cpu::Isa>
void multiply_simd(const Structure& structure, const Product& product) {
  (product.out.dtype() == DType::float32 ? multiply<float> : multiply<double>)(structure, product);
}

template <cpu::Isa>
void sample_simd(const Structure& structure, const Matrix& left, const Matrix& right, const Matrix& out) {
  (out.dtype() == DType::float32 ? sample<float> : sample<double>)(structure, left, right, out);
}

template void multiply_simd<cpu::this_isa>(const Structure&, const Product&);
template void sample_simd<cpu::this_isa>(const Structure&, const Matrix&, const Matrix&, const Matrix&);

}  // namespace anymat::sparse
