#pragma once

#include <cstdint>
#include <vector>

#include "runtime/cpu/isa.h"

namespace anymat::cpu {

/// A vector of doubles for *_simd.cpp files, which shares no function with another instruction set.
template <Isa>
class Numbers {
 public:
  explicit Numbers(std::int64_t count) : numbers_(count + 1) {}

  double* data() { return &numbers_.front().value; }
  const double* data() const { return &numbers_.front().value; }
  double& operator[](std::int64_t index) { return numbers_[index].value; }
  double operator[](std::int64_t index) const { return numbers_[index].value; }

 private:
  struct Number {
    double value = 0;
  };

  std::vector<Number> numbers_;
};

}  // namespace anymat::cpu
