#pragma once

#include <cstdint>

namespace anymat::cpu {

/// A borrowed callable: unlike std::function it never allocates.
template <class... Args>
class Callback {
 public:
  template <class Body>
  Callback(const Body& body)
      : body_(&body),
        call_([](const void* erased, Args... args) { (*static_cast<const Body*>(erased))(args...); }) {}

  void operator()(Args... args) const { call_(body_, args...); }

 private:
  const void* body_;
  void (*call_)(const void*, Args...);
};

/// Runs task(0) to task(count - 1) on the pool and the calling thread, in any order, and rethrows the
/// first exception. While the pool is busy, as in a nested call, the caller runs them all.
void parallel_for(std::int64_t count, Callback<std::int64_t> task, std::int64_t most_threads_used = 1 << 20);

struct Meeting;

/// One of several threads that run at the same time, and so may wait for one another.
class Teammate {
 public:
  Teammate(int rank, int size, Meeting& meeting) : rank_(rank), size_(size), meeting_(&meeting) {}

  int rank() const { return rank_; }
  int size() const { return size_; }
  /// Returns when the whole team has called it.
  void barrier();

 private:
  int rank_, size_;
  Meeting* meeting_;
  std::int64_t awaited_ = 0;
};

/// Runs `body`, which must not throw, once on each of 1 to `most` threads.
void run_team(int most, Callback<Teammate&> body);

}  // namespace anymat::cpu
