#include "runtime/cuda/context.h"

#include "runtime/cuda/problems.h"

namespace anymat::cuda {

Context::Context(const Card& card) : device_name_(card.device.name()) {
  const Status status = driver().cuDevicePrimaryCtxRetain(&context_, card.handle);
  if (status != Status::success) throw SetupError(problems::failed_start(card, status));
}

Context::Scope::Scope(const Context& context) {
  require_working_driver();
  context.check(driver().cuCtxPushCurrent(context.context_), "entering");
}

Context::Scope::~Scope() {
  Handle popped = nullptr;
  driver().cuCtxPopCurrent(&popped);
}

}  // namespace anymat::cuda
