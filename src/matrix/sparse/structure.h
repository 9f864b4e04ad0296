#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <string_view>

#include "anymat/matrix.h"
#include "matrix/sparse/pieces_shared.h"

namespace anymat::sparse {

constexpr std::int64_t longest_side = std::numeric_limits<std::int32_t>::max();

/// Where a sparse matrix's nonzeros are, and what is worked out from that once. Any thread may call.
class Structure {
 public:
  struct Transpose {
    std::shared_ptr<const Structure> structure;
    /// For each of its nonzeros, the place here.
    Matrix order;
  };

  /// The rows, longest first: a row of int32 on the CPU, and the same on this device.
  struct ByLength {
    Matrix host, rows;
  };

  /// `host_offsets` may be omitted.
  Structure(std::int64_t cols, Matrix offsets, Matrix columns, Matrix host_offsets = {});

  std::int64_t rows() const { return offsets_.cols() - 1; }
  std::int64_t cols() const { return cols_; }
  std::int64_t nnz() const { return columns_.cols(); }
  Device device() const { return offsets_.device(); }
  const Matrix& offsets() const { return offsets_; }
  const Matrix& columns() const { return columns_; }

  /// The offsets on the CPU, so that rows can be chosen without waiting for a GPU.
  const Matrix& host_offsets() const;
  const Transpose& transpose() const;
  const ByLength& by_length() const;
  std::int64_t rows_longer_than(std::int64_t length) const;
  /// Valid on this device while the structure lives.
  const Pieces& pieces() const;

  /// Whether a product reads each row of its dense operand often enough to arrange for caches.
  bool rereads() const { return nnz() >= 4 * cols_; }

 private:
  std::int64_t cols_;
  Matrix offsets_, columns_;
  mutable std::mutex mutex_;
  mutable Matrix host_offsets_;
  mutable Transpose transpose_;
  mutable ByLength by_length_;
  mutable Pieces pieces_{};
  /// What `pieces_` points to.
  mutable Matrix chunk_rows_, schedule_, schedule_offsets_;
};

/// `given`, which must be a row or a column of `size` elements (any number, if negative), as a row.
Matrix as_row(std::string_view call, std::string_view name, const Matrix& given, std::int64_t size = -1);
/// The same, of integers.
Matrix as_index_row(std::string_view call, std::string_view name, const Matrix& given,
                    std::int64_t size = -1);
/// x if it is contiguous and of that type, else such a copy.
Matrix packed(const Matrix& x, DType dtype);
void require_shape(std::string_view call, std::int64_t rows, std::int64_t cols);

}  // namespace anymat::sparse
