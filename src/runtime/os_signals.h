#pragma once

#include <functional>

namespace anymat::os {

/// Runs `work`, during which the library that holds `symbol` takes over SIGINT and SIGTERM. A thread gives
/// each back as soon as it sees that. On Windows it only runs `work`.
void keeping_signals_from(const void* symbol, const std::function<void()>& work);

}  // namespace anymat::os
