#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <vector>

#include "anymat/anymat.h"

namespace anymat {

inline void PrintTo(Device device, std::ostream* out) { *out << device.name(); }

/// The CPU, and the GPU that a long job would be given.
inline const std::vector<Device>& devices_found() {
  static const std::vector<Device> found = [] {
    Progress silent;
    const Device best = choose_device(std::nullopt, 1e9, silent);
    return best.is_cpu() ? std::vector{best} : std::vector{Device::cpu(), best};
  }();
  return found;
}

#define ANYMAT_SUITE_ON_EACH_DEVICE(Suite)                                                       \
  class Suite : public testing::TestWithParam<Device> {};                                        \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(devices_found()), [](const auto& test) { \
    return std::string(test.param.is_cpu() ? "cpu" : "cuda");                                    \
  })

/// Sets the thread count for a scope.
class WithThreads {
 public:
  explicit WithThreads(int count) { set_thread_count(count); }
  WithThreads(const WithThreads&) = delete;
  WithThreads& operator=(const WithThreads&) = delete;
  ~WithThreads() { set_thread_count(before_); }

 private:
  int before_ = thread_count();
};

}  // namespace anymat
