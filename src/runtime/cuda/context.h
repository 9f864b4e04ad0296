#pragma once

#include <string>
#include <string_view>

#include "runtime/cuda/cards.h"
#include "runtime/cuda/driver.h"

namespace anymat::cuda {

/// A card's primary context, which PyTorch and CuPy share. Never released.
class Context {
 public:
  /// Throws SetupError.
  explicit Context(const Card& card);

  /// Makes the context current on this thread, and then restores the caller's.
  class Scope {
   public:
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();
  };

  /// The legacy default stream. PyTorch and CuPy use it too, so work on shared memory is ordered, to its last
  /// free.
  static Handle stream() { return nullptr; }
  /// `action` is followed by the device's name, as in "copying to".
  void check(Status status, std::string_view action) const { cuda::check(status, action, device_name_); }
  /// Needs a Scope.
  void synchronize(std::string_view action) const { check(driver().cuStreamSynchronize(stream()), action); }

 private:
  std::string device_name_;
  Handle context_ = nullptr;
};

}  // namespace anymat::cuda
