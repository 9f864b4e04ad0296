#pragma once

#include <exception>
#include <type_traits>

#include "binding.h"

// Before 3.14, Python ends a daemon thread that asks for the GIL at exit by unwinding its stack. That would
// free objects without the GIL, and abort the process at the first noexcept function. So such a thread is
// parked instead, as later versions do.

namespace anymat::python {

/// Sleeps until the process ends.
[[noreturn]] void park_thread();

/// Returns `call()`, which may wait for the GIL, as any Python code may.
template <class Call>
auto parking_at_exit(Call&& call) {
  struct Watch {
    int exceptions = std::uncaught_exceptions();
    bool returned = false;
    ~Watch() {
      if (!returned && std::uncaught_exceptions() == exceptions) park_thread();
    }
  } watch;
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
    watch.returned = true;
  } else {
    auto result = call();
    watch.returned = true;
    return result;
  }
}

/// `function(arguments...)`, for one that is written in Python or gives up the GIL.
template <class... Arguments>
nb::object call_python(nb::handle function, Arguments&&... arguments) {
  return parking_at_exit([&] { return function(std::forward<Arguments>(arguments)...); });
}

/// For a handler of all exceptions: the end of a thread is the one that C++ cannot hold.
inline void park_if_ending(const std::exception_ptr& caught) {
  if (!caught) park_thread();
}

/// While it lives, other Python threads run.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    parking_at_exit([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_;
};

}  // namespace anymat::python
