#include "anymat/random.h"

#include "matrix/queue.h"

namespace anymat {
namespace {

Matrix fill(const Matrix& out, bool normal, std::uint64_t seed, std::uint64_t stream) {
  if (out.size() > 0) {
    Queue::of(out.device())
        .push(RandomWork{normal, seed, stream, out.rows(), out.cols(), view_of(out)}, {&out});
  }
  return out;
}

}  // namespace

Matrix Random::uniform(const Matrix& out) { return fill(out, false, seed_, fills_++); }
Matrix Random::normal(const Matrix& out) { return fill(out, true, seed_, fills_++); }

}  // namespace anymat
