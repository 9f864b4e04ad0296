#include <dlfcn.h>

#include <chrono>
#include <csignal>
#include <map>
#include <thread>

#include "runtime/os_signals.h"

namespace anymat::os {
namespace {

const void* library_of(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 ? found.dli_fbase : nullptr;
}

}  // namespace

void keeping_signals_from(const void* symbol, const std::function<void()>& work) {
  std::map<int, struct sigaction> kept;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, nullptr, &kept[signal]);
  const auto give_back = [library = library_of(symbol)](const auto& own) {
    struct sigaction now{};
    sigaction(own.first, nullptr, &now);
    return library_of(reinterpret_cast<const void*>(now.sa_handler)) == library &&
           sigaction(own.first, &own.second, nullptr) == 0;
  };
  const std::jthread watcher([&](const std::stop_token& stop) {
    while (!kept.empty() && !stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      std::erase_if(kept, give_back);
    }
  });
  work();
}

}  // namespace anymat::os
