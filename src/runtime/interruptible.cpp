#include "anymat/interruptible.h"

#include <utility>

namespace anymat {
namespace {

thread_local const Progress* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(const Progress& progress) : outer_(std::exchange(innermost, &progress)) {}

Interruptible::~Interruptible() { innermost = outer_; }

const Progress* Interruptible::current() { return innermost; }

}  // namespace anymat
