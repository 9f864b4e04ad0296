#include "runtime/os_signals.h"

namespace anymat::os {

void keeping_signals_from(const void* /*symbol*/, const std::function<void()>& work) { work(); }

}  // namespace anymat::os
