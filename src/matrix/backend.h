#pragma once

#include <array>
#include <memory>

#include "anymat/matrix.h"
#include "matrix/group.h"

namespace anymat {

/// The matrices behind a call's views; null where it has a scalar or nothing.
using Touched = std::array<const Matrix*, 4>;

/// Calls on no more elements than this are not worth fusing.
constexpr std::int64_t small_size = 8192;

/// Runs work on one device, in the order given. Only its queue calls it, under its lock.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Whether the call is best run as it comes, and not fused. Its shape alone decides.
  virtual bool is_small(const Call& call) const = 0;
  /// Any call but a large map or reduction. It may be held back until flush().
  virtual void run(const Call& call, const Touched& touched) = 0;
  virtual void run(const Fused& work) = 0;
  virtual void flush() = 0;
};

std::unique_ptr<Backend> make_cpu_backend();
std::unique_ptr<Backend> make_cuda_backend(Device device);

}  // namespace anymat
