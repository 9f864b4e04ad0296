#include "anymat/random.h"

#include "matrix/checks.h"
#include "matrix/queue.h"
#include "matrix/shuffle.h"
#include "runtime/fail.h"

namespace anymat {
namespace {

/// Numbers are drawn row by row, whatever the layout. A GPU can put them straight into a large column-major
/// matrix.
bool is_drawn_down(const Matrix& out) {
  return !out.device().is_cpu() && is_float(out.dtype()) && out.size() > small_size && out.rows() > 1 &&
         out.cols() > 1 && out.row_stride() == 1;
}

void draw(const Matrix& out, Distribution distribution, std::uint64_t seed, std::uint64_t stream,
          std::int64_t count = 0, std::int64_t first = 0) {
  if (out.size() == 0) return;
  const DType dtype = distribution == Distribution::shuffle ? DType::int64 : out.dtype();
  const auto number = [](std::uint64_t bits) {
    return View{nullptr, 0, 0, static_cast<Int64>(bits), DType::int64};
  };
  Call call{.action = {.kind = Kind::draw, .type = dtype, .distribution = distribution},
            .rows = 1,
            .cols = out.size(),
            .depth = count,
            .views = {{out.address(), 0, 1, 0, dtype}, number(seed), number(stream), number(first)}};
  if (is_drawn_down(out)) {
    call.rows = call.depth = out.cols();
    call.cols = out.rows();
    call.views[0] = view_of(out).transposed();
  } else if (!out.is_contiguous() || out.dtype() != dtype) {
    const Matrix direct = Matrix::empty(out.rows(), out.cols(), dtype, out.device());
    draw(direct, distribution, seed, stream, count, first);
    return out.assign(direct);
  }
  Queue::of(out.device()).push(call, {&out});
}

void require_fillable(std::string_view call, const Matrix& out, bool suits, std::string_view needed) {
  if (!suits) fail<WrongType>("{}: fills {}, not {}", call, needed, out.describe());
  require_writable(call, out);
}

Matrix fill_with_floats(const Matrix& out, Distribution distribution, std::uint64_t seed,
                        std::uint64_t& fills) {
  require_fillable(distribution == Distribution::normal ? "normal" : "uniform", out, is_float(out.dtype()),
                   "floats");
  draw(out, distribution, seed, fills++);
  return out;
}

}  // namespace

void fill_shuffled(const Matrix& out, std::int64_t count, std::uint64_t seed, std::uint64_t stream,
                   std::int64_t first) {
  draw(out, Distribution::shuffle, seed, stream, count, first);
}

Matrix Random::uniform(const Matrix& out) {
  return fill_with_floats(out, Distribution::uniform, seed_, fills_);
}

Matrix Random::uniform_from_zero(const Matrix& out) {
  return fill_with_floats(out, Distribution::uniform_from_zero, seed_, fills_);
}

Matrix Random::normal(const Matrix& out) {
  return fill_with_floats(out, Distribution::normal, seed_, fills_);
}

Matrix Random::permutation(const Matrix& out) {
  require_fillable("permutation", out, !is_float(out.dtype()) && out.dtype() != DType::boolean, "integers");
  fill_shuffled(out, out.size(), seed_, fills_++, 0);
  return out;
}

}  // namespace anymat
