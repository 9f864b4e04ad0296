#include "long_work.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

namespace anymat::python {
namespace {

nb::handle main_thread, get_signal_handler, default_sigint_handler;

// Only the main thread sets these.
std::atomic<Progress*> cancelled_by_ctrl_c = nullptr;
std::atomic<PyOS_sighandler_t> outer_handler = nullptr;

void on_ctrl_c(int signal) {
  if (Progress* progress = cancelled_by_ctrl_c.load()) progress->cancel();
  // The signal may come before PyOS_setsig has returned the outer handler.
  const PyOS_sighandler_t outer = outer_handler.load();
  if (outer == nullptr || outer == SIG_DFL || outer == SIG_IGN) {
    PyErr_SetInterrupt();
  } else {
    outer(signal);
  }
}

/// A program with a handler of its own may mean to go on, so its work must not be cut short.
bool ctrl_c_raises_here() {
  return nb::cast<unsigned long>(call_python(main_thread).attr("ident")) == PyThread_get_thread_ident() &&
         get_signal_handler(SIGINT).is(default_sigint_handler);
}

}  // namespace

void park_thread() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

void KeptWarnings::issue() const {
  for (const std::string& message : messages_) {
    if (parking_at_exit([&] { return PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), 1); }) != 0)
      throw nb::python_error();
  }
}

LongWork::LongWork(Progress& progress, bool catch_ctrl_c)
    : interruptible_(progress), catches_ctrl_c_(catch_ctrl_c && ctrl_c_raises_here()) {
  if (catches_ctrl_c_) {
    cancelled_by_ctrl_c = &progress;
    outer_handler = PyOS_setsig(SIGINT, on_ctrl_c);
  }
  released_.emplace();
}

LongWork::~LongWork() {
  if (catches_ctrl_c_) {
    PyOS_setsig(SIGINT, outer_handler);
    cancelled_by_ctrl_c = nullptr;
  }
}

void prepare_long_work() {
  // `signal` wraps these in enums, at many times their cost.
  const nb::module_ signal = nb::module_::import_("_signal");
  get_signal_handler = nb::getattr(signal, "getsignal").release();
  default_sigint_handler = nb::getattr(signal, "default_int_handler").release();
  main_thread = nb::getattr(nb::module_::import_("threading"), "main_thread").release();
}

}  // namespace anymat::python
