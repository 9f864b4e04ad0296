#include <algorithm>
#include <bit>
#include <utility>

#include "matrix/checks.h"
#include "matrix/sparse/arguments_shared.h"
#include "matrix/sparse/backend.h"
#include "matrix/sparse/cuda_launcher.h"
#include "matrix/sparse/cuda_products.h"

namespace anymat::sparse {
namespace {

/// What memory moves for an item that is read from anywhere, and for one that is searched for.
constexpr std::int64_t scattered_bytes = 64, searched_bytes = 1024;

cuda::KernelSource arranging(const char* entry) { return {"matrix/sparse/arrange.cu", entry}; }
cuda::KernelSource sorting(const char* entry) { return {"matrix/sparse/sort.cu", entry}; }

void fill(const char* entry, const Matrix& out, MoveArguments arguments) {
  arguments.out = out.address();
  arguments.element_bytes = size_of(out.dtype());
  launch_over(out.device(), arranging(entry),
              {out.size(), std::int64_t{block_threads} * items_per_thread, scattered_bytes, block_threads},
              arguments);
}

/// Fills `places` with those of the keys in stable order, `offsets` with where their groups start, and
/// `sorted` with the keys themselves.
void sort(const Matrix& keys, const Matrix& offsets, const Matrix& sorted, const Matrix& places) {
  const Device device = keys.device();
  const std::int64_t count = keys.size(), tiles = divide_up(count, keys_per_tile);
  const auto passes = static_cast<int>(
      divide_up(std::bit_width<std::uint64_t>(std::max<std::int64_t>(offsets.size() - 2, 1)), digit_bits));
  const auto spare = [&](DType dtype) { return Matrix::empty(1, passes > 1 ? count : 0, dtype, device); };
  // The last pass writes the first of each pair.
  const Matrix key_pair[] = {sorted, spare(DType::int32)}, place_pair[] = {places, spare(places.dtype())};
  const Matrix table = Matrix::empty(1, digits * (tiles + 1), DType::int64, device);
  SortArguments arguments{.keys = address_of<int>(keys),
                          .table = address_of<Offset>(table),
                          .offsets = address_of<Offset>(offsets),
                          .count = count,
                          .tiles = tiles,
                          .place_bytes = size_of(places.dtype())};
  const Spread by_tile{tiles, 1, keys_per_tile * scattered_bytes, block_threads};
  for (int left = passes - 1; left >= 0; --left, arguments.shift += digit_bits) {
    arguments.sorted_keys = address_of<int>(key_pair[left % 2]);
    arguments.sorted_places = place_pair[left % 2].address();
    launch_over(device, sorting("count_digits"), by_tile, arguments);
    launch_over(device, sorting("sum_counts"), {digits, 1, (tiles + 1) * 16, block_threads}, arguments);
    launch_over(device, sorting("place_keys"), by_tile, arguments);
    arguments.keys = arguments.sorted_keys;
    arguments.places = arguments.sorted_places;
  }
  launch_over(device, sorting("find_groups"), {offsets.size(), block_threads, searched_bytes, block_threads},
              arguments);
}

class CudaBackend : public Backend {
 public:
  void group(const Matrix& keys, const Matrix& offsets, const Groups& out) const override {
    const auto per_key = [&] { return Matrix::empty(1, keys.size(), DType::int32, keys.device()); };
    if (is_omitted(offsets))
      return sort(keys, out.offsets, per_key(), is_omitted(out.order) ? out.rows : out.order);
    sort(keys, out.offsets, out.rows, out.order);
    const Matrix rows = per_key();
    find_rows(offsets, rows);
    gather(rows, out.order, out.rows);
  }

  void gather(const Matrix& from, const Matrix& places, const Matrix& out) const override {
    fill("gather", out,
         {.from = from.address(), .places = places.address(), .place_bytes = size_of(places.dtype())});
  }

  void find_rows(const Matrix& offsets, const Matrix& out) const override {
    fill("find_rows", out, {.offsets = address_of<Offset>(offsets), .rows = offsets.size() - 1});
  }

  void copy_rows(const Matrix& from, const Matrix& starts, const Matrix& offsets,
                 const Matrix& out) const override {
    fill("copy_rows", out,
         {.from = from.address(),
          .places = starts.address(),
          .offsets = address_of<Offset>(offsets),
          .rows = starts.size()});
  }

  void expand(const Structure& structure, const Matrix& values, const Matrix& out) const override {
    launch_over(out.device(), arranging("expand"),
                {values.size(), block_threads, searched_bytes, block_threads},
                MoveArguments{.from = values.address(),
                              .places = structure.columns().address(),
                              .offsets = address_of<Offset>(structure.offsets()),
                              .rows = out.rows(),
                              .cols = out.cols(),
                              .out = out.address(),
                              .element_bytes = size_of(out.dtype())});
  }

  void count(const Matrix& keys, const Matrix& out) const override {
    launch_over(keys.device(), arranging("count_keys"),
                {keys.size(), keys_per_histogram, scattered_bytes, block_threads},
                CountArguments{.keys = keys.address(),
                               .key_bytes = size_of(keys.dtype()),
                               .count = static_cast<int>(out.size()),
                               .out = address_of<unsigned long long>(out)});
  }

  int chunk_bits(std::int64_t nnz) const override { return nnz < few_nonzeros ? 6 : 7; }

  void mark_chunks(const Pieces& pieces, std::int64_t rows, std::int64_t cols, const Matrix& chunk_rows,
                   const Matrix& keys) const override {
    launch_over(keys.device(), arranging("mark_chunks"),
                {pieces.chunks, block_threads, searched_bytes, block_threads},
                MarkArguments{.pieces = pieces,
                              .rows = rows,
                              .cols = cols,
                              .chunk_rows = address_of<int>(chunk_rows),
                              .keys = address_of<int>(keys)});
  }

  void multiply(const Structure& structure, const Product& product) const override {
    multiply_cuda(structure, product);
  }

  void sample(const Structure& structure, const Matrix& left, const Matrix& right,
              const Matrix& out) const override {
    sample_cuda(structure, left, right, out);
  }
};

}  // namespace

const Backend& cuda_backend() {
  static const CudaBackend backend;
  return backend;
}

}  // namespace anymat::sparse
