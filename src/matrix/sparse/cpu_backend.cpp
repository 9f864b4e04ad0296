#include <algorithm>
#include <cstring>
#include <utility>

#include "anymat/reductions.h"
#include "matrix/checks.h"
#include "matrix/sparse/backend.h"
#include "matrix/sparse/cpu_products.h"
#include "matrix/sparse/host_rows.h"

namespace anymat::sparse {
namespace {

template <std::size_t bytes, class Place>
void gather_elements(const Matrix& from, const Matrix& places, const Matrix& out) {
  const Place* const place = places.host_data<Place>();
  const auto* const source = static_cast<const std::byte*>(from.address());
  auto* const target = static_cast<std::byte*>(out.address());
  for_ranges(out.size(), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i)
      std::memcpy(target + i * bytes, source + place[i] * bytes, bytes);
  });
}

/// Each thread counts a range of the keys in a row of its own, which pays if there are many more keys than
/// groups. Other keys are passed over.
struct Histograms {
  Histograms(const Matrix& keys, std::int64_t groups) {
    const std::int64_t parts =
        std::clamp<std::int64_t>(keys.size() / (2 * groups + (1 << 15)), 1, thread_count());
    length = divide_up(keys.size() + 1, parts);
    counts = Matrix::full(parts, round_up(groups, 8), 0, DType::int64);
    keys.dtype() == DType::int32 ? add<std::int32_t>(keys, groups) : add<std::int64_t>(keys, groups);
  }

  template <class Key>
  void add(const Matrix& keys, std::uint64_t groups) const {
    const Key* const key = keys.host_data<Key>();
    const auto count_range = [&](std::int64_t begin, std::int64_t end) {
      std::int64_t* const own = row_for(begin);
      for (std::int64_t i = begin; i < end; ++i) {
        if (static_cast<std::uint64_t>(key[i]) < groups) ++own[key[i]];
      }
    };
    for_ranges(keys.size(), count_range, length);
  }

  std::int64_t* row_for(std::int64_t place) const {
    return address_of<std::int64_t>(counts) + place / length * counts.cols();
  }

  /// The keys in a range.
  std::int64_t length;
  Matrix counts;
};

/// Puts a range of the keys in their groups. `next` has the next free place in each.
template <class Place>
void place_keys(const Matrix& keys, const Matrix& offsets, const Groups& out, std::int64_t begin,
                std::int64_t end, std::int64_t* next) {
  const auto* const key = address_of<std::int32_t>(keys);
  if (is_omitted(offsets)) {
    auto* const places = address_of<Place>(is_omitted(out.order) ? out.rows : out.order);
    for (std::int64_t i = begin; i < end; ++i) places[next[key[i]]++] = static_cast<Place>(i);
    return;
  }
  const auto* const bounds = address_of<std::int64_t>(offsets);
  auto* const rows = address_of<std::int32_t>(out.rows);
  auto* const order = address_of<Place>(out.order);
  for (std::int64_t i = begin, row = row_of(bounds, 0, offsets.size() - 1, begin); i < end; ++row) {
    for (const std::int64_t last = std::min(end, bounds[row + 1]); i < last; ++i) {
      const std::int64_t place = next[key[i]]++;
      rows[place] = static_cast<std::int32_t>(row);
      order[place] = static_cast<Place>(i);
    }
  }
}

class CpuBackend : public Backend {
 public:
  /// A counting sort, in which each thread counts, and then places, its own range of the keys.
  void group(const Matrix& keys, const Matrix& offsets, const Groups& out) const override {
    const std::int64_t groups = out.offsets.size() - 1;
    const Histograms next(keys, groups);
    auto *const table = next.row_for(0), *const starts = out.offsets.host_data<std::int64_t>();
    std::int64_t total = 0;
    for (std::int64_t group = 0; group < groups; ++group) {
      starts[group] = total;
      for (std::int64_t part = 0; part < next.counts.rows(); ++part)
        total += std::exchange(table[part * next.counts.cols() + group], total);
    }
    starts[groups] = total;

    const auto place = !is_omitted(out.order) && out.order.dtype() == DType::int64 ? place_keys<std::int64_t>
                                                                                   : place_keys<std::int32_t>;
    const auto place_range = [&](std::int64_t begin, std::int64_t end) {
      place(keys, offsets, out, begin, end, next.row_for(begin));
    };
    for_ranges(keys.size(), place_range, next.length);
  }

  void gather(const Matrix& from, const Matrix& places, const Matrix& out) const override {
    const bool wide = size_of(from.dtype()) == 8;
    if (places.dtype() == DType::int32) {
      (wide ? gather_elements<8, std::int32_t> : gather_elements<4, std::int32_t>)(from, places, out);
    } else {
      (wide ? gather_elements<8, std::int64_t> : gather_elements<4, std::int64_t>)(from, places, out);
    }
  }

  void find_rows(const Matrix& offsets, const Matrix& out) const override {
    const std::int64_t* const bounds = offsets.host_data<std::int64_t>();
    auto* const rows = out.host_data<std::int32_t>();
    for_row_ranges(bounds, offsets.size() - 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row)
        std::fill(rows + bounds[row], rows + bounds[row + 1], static_cast<std::int32_t>(row));
    });
  }

  void expand(const Structure& structure, const Matrix& values, const Matrix& out) const override {
    const std::int64_t* const bounds = structure.offsets().host_data<std::int64_t>();
    const int* const columns = structure.columns().host_data<int>();
    const auto place = [&]<class T>(const T* from, T* to) {
      for_row_ranges(bounds, out.rows(), [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin; row < end; ++row) {
          for (std::int64_t k = bounds[row]; k < bounds[row + 1]; ++k)
            to[row * structure.cols() + columns[k]] = from[k];
        }
      });
    };
    if (out.dtype() == DType::float32) return place(values.host_data<float>(), out.host_data<float>());
    place(values.host_data<double>(), out.host_data<double>());
  }

  void copy_rows(const Matrix& from, const Matrix& starts, const Matrix& offsets,
                 const Matrix& out) const override {
    const std::int64_t *const start = starts.host_data<std::int64_t>(), *const bounds =
                                                                            offsets.host_data<std::int64_t>();
    const std::int64_t bytes = size_of(from.dtype());
    const auto* const source = static_cast<const std::byte*>(from.address());
    auto* const target = static_cast<std::byte*>(out.address());
    for_row_ranges(bounds, starts.size(), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row)
        std::copy_n(source + start[row] * bytes, (bounds[row + 1] - bounds[row]) * bytes,
                    target + bounds[row] * bytes);
    });
  }

  void count(const Matrix& keys, const Matrix& out) const override {
    sum(Histograms(keys, out.size()).counts.slice_cols(0, out.size()), Axis::rows, out, 1, 1);
  }

  int chunk_bits(std::int64_t /*nnz*/) const override { return 8; }

  void mark_chunks(const Pieces& pieces, std::int64_t rows, std::int64_t cols, const Matrix& chunk_rows,
                   const Matrix& keys) const override {
    int *const row = chunk_rows.host_data<int>(), *const key = keys.host_data<int>();
    const auto mark = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t chunk = begin; chunk < end; ++chunk) pieces.mark(chunk, rows, cols, row, key);
    };
    for_ranges(pieces.chunks, mark, 1 << 10);
  }

  void multiply(const Structure& structure, const Product& product) const override {
    cpu::dispatch([&]<cpu::Isa isa> { multiply_simd<isa>(structure, product); });
  }

  void sample(const Structure& structure, const Matrix& left, const Matrix& right,
              const Matrix& out) const override {
    cpu::dispatch([&]<cpu::Isa isa> { sample_simd<isa>(structure, left, right, out); });
  }
};

}  // namespace

const Backend& cpu_backend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace anymat::sparse
