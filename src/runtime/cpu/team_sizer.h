#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace anymat::cpu {

/// Finds the fastest size of a team by trying. It depends on how quickly the cores exchange data, and on
/// what else is running: a team moves only while all its threads have cores.
class TeamSizer {
 public:
  explicit TeamSizer(int most) {
    for (int size = most; size > 1; size /= 2) sizes_.push_back({size});
    sizes_.push_back({1});
  }

  /// The size for the next slice of work: the best so far, unless another is due for a try.
  int next() const {
    const auto due = std::ranges::find_if(sizes_.rbegin(), sizes_.rend(),
                                          [&](const Size& size) { return size.due <= clock_; });
    return (due != sizes_.rend() ? *due : best()).threads;
  }

  void record(int threads, std::int64_t units, double seconds) {
    clock_ += seconds;
    Size& tried = *std::ranges::find(sizes_, threads, &Size::threads);
    const double pace = seconds / static_cast<double>(units);
    // One slow slice may be an accident, such as a worker that had to wake: such a size soon gets another
    // try.
    const bool doubtful = tried.pace == 0 || pace > 2 * tried.pace;
    tried.pace = pace;
    tried.due = clock_ + seconds * (doubtful ? 2 : 20 * static_cast<double>(sizes_.size()));
  }

 private:
  struct Size {
    int threads;
    /// Seconds a unit, when last tried.
    double pace = 0;
    double due = 0;
  };

  const Size& best() const { return *std::ranges::min_element(sizes_, {}, &Size::pace); }

  std::vector<Size> sizes_;
  /// The seconds of all slices.
  double clock_ = 0;
};

}  // namespace anymat::cpu
