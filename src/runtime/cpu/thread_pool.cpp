#include "runtime/cpu/thread_pool.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "anymat/device.h"
#include "runtime/cpu/isa.h"
#include "runtime/fail.h"
#include "runtime/os.h"
#include "runtime/settings.h"

#ifdef ANYMAT_X86
#include <emmintrin.h>
#endif

namespace anymat {
namespace {

constexpr int most_threads = 1024;
// Waking a sleeping thread costs tens of microseconds, so workers stay up between close calls.
constexpr auto stay_awake = std::chrono::microseconds(200);

/// Spins briefly, then yields, so that a thread awaited on a crowded machine gets a core.
template <class Done>
void spin_until(const Done& done) {
  for (int spins = 0; !done(); ++spins) {
    if (spins >= 200) std::this_thread::yield();
#ifdef ANYMAT_X86
    _mm_pause();
#endif
  }
}

class Worker {
 public:
  explicit Worker(int rank) {
    // Never joined: at exit, and when a Windows library unloads, a join can hang.
    std::thread([this, rank] { serve(rank); }).detach();
  }

  void offer(const cpu::Callback<int>& job) {
    job_ = &job;
    state_.store(State::offered);
    if (asleep_.load()) {
      const std::lock_guard lock(mutex_);
      wake_.notify_one();
    }
  }

  /// Takes back a job that has not been started, or waits for its end.
  void withdraw() {
    State expected = State::offered;
    if (!state_.compare_exchange_strong(expected, State::idle)) {
      spin_until([&] { return state_.load() == State::idle; });
    }
  }

 private:
  enum class State : std::uint8_t { idle, offered, working };

  [[noreturn]] void serve(int rank) {
    const auto offered = [&] { return state_.load() == State::offered; };
    for (;;) {
      const auto bedtime = std::chrono::steady_clock::now() + stay_awake;
      spin_until([&] { return offered() || std::chrono::steady_clock::now() > bedtime; });
      if (!offered()) {
        std::unique_lock lock(mutex_);
        asleep_.store(true);
        wake_.wait(lock, offered);
        asleep_.store(false);
      }
      State expected = State::offered;
      if (state_.compare_exchange_strong(expected, State::working)) {
        (*job_)(rank);
        state_.store(State::idle);
      }
    }
  }

  alignas(64) std::atomic<State> state_ = State::idle;
  std::atomic<bool> asleep_ = false;
  const cpu::Callback<int>* job_ = nullptr;
  std::mutex mutex_;
  std::condition_variable wake_;
};

struct Pool {
  std::atomic<bool> busy = false;
  std::deque<Worker> workers;
};

Pool*& pool() {
  static Pool* current = new Pool;
  return current;
}

// A forked child has none of the threads, so it abandons the parent's pool.
[[maybe_unused]] const bool fork_handler_registered = []() noexcept {
  os::on_fork(nullptr, nullptr, [] { pool() = new Pool; });
  return true;
}();

/// The calling thread, with as many workers as it could get.
class Crew {
 public:
  explicit Crew(std::int64_t wanted) {
    wanted = std::min<std::int64_t>(wanted, thread_count());
    if (wanted < 2 || pool()->busy.exchange(true)) return;
    pool_ = pool();
    try {
      while (std::ssize(pool_->workers) < wanted - 1) {
        pool_->workers.emplace_back(static_cast<int>(pool_->workers.size()) + 1);
      }
    } catch (const std::system_error&) {
      wanted = std::ssize(pool_->workers) + 1;  // A limit on threads slows the work, no more.
    }
    size_ = static_cast<int>(wanted);
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() {
    if (pool_ != nullptr) pool_->busy.store(false);
  }

  int size() const { return size_; }

  /// Workers that have not started when the caller's own share ends are left out.
  void run(cpu::Callback<int> job) {
    for (int rank = 1; rank < size_; ++rank) pool_->workers[rank - 1].offer(job);
    job(0);
    for (int rank = 1; rank < size_; ++rank) pool_->workers[rank - 1].withdraw();
  }

 private:
  Pool* pool_ = nullptr;
  int size_ = 1;
};

std::atomic<int> chosen_threads = 0;

int default_threads() {
  const std::string text = setting("ANYMAT_THREADS").value_or("");
  if (text.empty()) return std::min(os::usable_cores(), most_threads);
  int count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > most_threads) {
    fail<InvalidArgument>("ANYMAT_THREADS is '{}'; unset it, or give a number from 1 to {}", text,
                          most_threads);
  }
  return count;
}

}  // namespace

int thread_count() {
  if (chosen_threads.load() == 0) chosen_threads.store(default_threads());
  return chosen_threads.load();
}

void set_thread_count(int count) {
  if (count < 1 || count > most_threads) {
    fail<InvalidArgument>("the thread count must be from 1 to {}, not {}", most_threads, count);
  }
  chosen_threads.store(count);
}

void cpu::parallel_for(std::int64_t count, Callback<std::int64_t> task) {
  Crew crew(count);
  if (crew.size() == 1) {
    for (std::int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  crew.run([&](int) {
    try {
      for (std::int64_t index = next++; index < count && !failed; index = next++) task(index);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void cpu::Teammate::barrier() {
  if (size_ == 1) return;
  awaited_ += size_;
  arrivals_->fetch_add(1);
  spin_until([&] { return arrivals_->load() >= awaited_; });
}

void cpu::run_team(int most, Callback<Teammate&> body) {
  Crew crew(most);
  alignas(64) std::atomic<std::int64_t> arrivals = 0;
  crew.run([&](int rank) {
    Teammate self(rank, crew.size(), arrivals);
    body(self);
    self.barrier();  // Or a worker that is slow to wake would be left out.
  });
}

}  // namespace anymat
