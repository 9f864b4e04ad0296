#pragma once

#include <cstdint>

#include "anymat/matrix.h"
#include "matrix/sparse/structure.h"

namespace anymat::sparse {

/// In the device's address space, whatever work is pending.
template <class T>
T* address_of(const Matrix& x) {
  return static_cast<T*>(x.address());
}

/// out = alpha * x * dense + beta * out, where a sparse x has these values. The matrices are not empty and
/// have one type, and their rows have no gaps.
struct Product {
  Matrix values, dense, out;
  double alpha, beta;
};

inline DType place_type(std::int64_t count) { return count <= longest_side ? DType::int32 : DType::int64; }

/// Keys in stable order. Where each key is a row, one of `rows` and `order` is omitted.
struct Groups {
  /// int64: where each key's group starts, and where the last one ends.
  Matrix offsets;
  /// int32: the row that each member came from.
  Matrix rows;
  /// Of place_type(): the place that it had.
  Matrix order;
};

/// One device's work on sparse matrices. Arguments are checked, on that device, and clear of the results;
/// vectors are contiguous rows. No result depends on the thread count or the run.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Sorts int32 keys, each of which has a group in `out`. `offsets` cut them into rows; if omitted, each key
  /// is a row.
  virtual void group(const Matrix& keys, const Matrix& offsets, const Groups& out) const = 0;
  /// out[i] = from[places[i]], for elements and places of 4 or 8 bytes.
  virtual void gather(const Matrix& from, const Matrix& places, const Matrix& out) const = 0;
  /// The row of each nonzero, as int32.
  virtual void find_rows(const Matrix& offsets, const Matrix& out) const = 0;
  /// Fills row r of `out`, as `offsets` cut it, with the elements of `from` that begin at starts[r].
  virtual void copy_rows(const Matrix& from, const Matrix& starts, const Matrix& offsets,
                         const Matrix& out) const = 0;
  /// Writes the nonzeros to their places in a contiguous matrix.
  virtual void expand(const Structure& structure, const Matrix& values, const Matrix& out) const = 0;
  /// Adds to the int64 in `out` how often each occurs among the keys, of which others are passed over.
  virtual void count(const Matrix& keys, const Matrix& out) const = 0;

  /// A chunk has 2 to this power nonzeros.
  virtual int chunk_bits(std::int64_t nnz) const = 0;
  /// Pieces::mark() for every chunk.
  virtual void mark_chunks(const Pieces& pieces, std::int64_t rows, std::int64_t cols,
                           const Matrix& chunk_rows, const Matrix& keys) const = 0;
  /// For as many of the first rows as the result has.
  virtual void multiply(const Structure& structure, const Product& product) const = 0;
  /// sampled_matmul(), of matrices that are as in a Product.
  virtual void sample(const Structure& structure, const Matrix& left, const Matrix& right,
                      const Matrix& out) const = 0;
};

const Backend& cpu_backend();
const Backend& cuda_backend();

inline const Backend& backend_of(Device device) { return device.is_cpu() ? cpu_backend() : cuda_backend(); }

}  // namespace anymat::sparse
