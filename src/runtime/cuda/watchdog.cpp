#include "runtime/cuda/watchdog.h"

#include <algorithm>
#include <cstddef>

#include "runtime/sizes.h"

namespace anymat::cuda {
namespace {

/// Keeps every piece as well aligned as the whole.
constexpr std::int64_t granule = 128;

std::vector<Piece> cover(const Piece& whole, const Piece& most) {
  std::vector<Piece> pieces;
  for (std::int64_t row = 0; row < whole.rows; row += most.rows) {
    for (std::int64_t col = 0; col < whole.cols; col += most.cols) {
      for (std::int64_t term = 0; term < whole.depth; term += most.depth) {
        pieces.push_back({std::min(most.rows, whole.rows - row), std::min(most.cols, whole.cols - col),
                          std::min(most.depth, whole.depth - term), row, col, term});
      }
    }
  }
  return pieces;
}

/// The terms that the busiest multiprocessor adds, if each takes whole tiles of the result.
double terms_in_turn(const GpuInfo& gpu, const Piece& piece) {
  const auto side = [](std::int64_t size) { return std::clamp<std::int64_t>(size, 16, 64); };
  const std::int64_t tiles =
      divide_up(piece.rows, side(piece.rows)) * divide_up(piece.cols, side(piece.cols));
  return static_cast<double>(divide_up(tiles, gpu.multiprocessors) * side(piece.rows) * side(piece.cols)) *
         static_cast<double>(piece.depth);
}

}  // namespace

std::int64_t items_per_launch(const GpuInfo& gpu, std::int64_t count, double seconds_each) {
  if (!gpu.watchdog) return count;
  const double each = std::clamp(longest_launch_seconds / seconds_each, 1.0, 0x1p40);
  return std::min(count, static_cast<std::int64_t>(each) * gpu.multiprocessors);
}

std::vector<Piece> split_elements(const GpuInfo& gpu, std::int64_t rows, std::int64_t cols,
                                  double seconds_each) {
  const std::int64_t most = items_per_launch(gpu, rows * cols, seconds_each);
  if (most == rows * cols) return {{rows, cols}};
  return cover({rows, cols}, cols <= most ? Piece{most / cols, cols} : Piece{1, round_up(most, granule)});
}

std::vector<Piece> split_product(const GpuInfo& gpu, const Piece& whole, double seconds_per_term) {
  if (!gpu.watchdog || whole.rows == 0 || whole.cols == 0 || whole.depth == 0) return {whole};
  // Pieces near a cube read the least memory for their work.
  Piece most = whole;
  while (terms_in_turn(gpu, most) * seconds_per_term > longest_launch_seconds) {
    std::int64_t& wider = most.rows > most.cols ? most.rows : most.cols;
    std::int64_t& longest = most.depth > wider ? most.depth : wider;
    if (longest <= granule) break;
    longest = round_up(divide_up(longest, 2), granule);
  }
  return cover(whole, most);
}

std::vector<Gemm> split_gemm(const GpuInfo& gpu, const Gemm& whole) {
  if (!gpu.watchdog) return {whole};
  const std::int64_t element_bytes = (whole.is_double ? 8 : 4) * (whole.is_complex ? 2 : 1);
  const std::int64_t operand_bytes = whole.has_narrow_operands() ? 2 : element_bytes;
  const auto at = [](const void* matrix, std::int64_t bytes, std::int64_t ld, bool transposed,
                     std::int64_t row, std::int64_t col) {
    const std::int64_t offset = transposed ? col + row * ld : row + col * ld;
    return static_cast<std::byte*>(const_cast<void*>(matrix)) + offset * bytes;
  };
  const double operation = whole.is_double ? slow_card::float64_operation : slow_card::float32_operation;
  std::vector<Gemm> parts;
  for (const Piece& piece :
       split_product(gpu, {whole.m, whole.n, whole.k}, (whole.is_complex ? 4 : 1) * operation)) {
    Gemm& part = parts.emplace_back(whole);
    part.m = piece.rows;
    part.n = piece.cols;
    part.k = piece.depth;
    part.a = at(whole.a, operand_bytes, whole.lda, whole.transpose_a, piece.first_row, piece.first_term);
    part.b = at(whole.b, operand_bytes, whole.ldb, whole.transpose_b, piece.first_term, piece.first_col);
    part.c = at(whole.c, whole.narrow_result ? operand_bytes : element_bytes, whole.ldc, false,
                piece.first_row, piece.first_col);
    if (piece.first_term > 0) part.beta = 1;
  }
  return parts;
}

}  // namespace anymat::cuda
