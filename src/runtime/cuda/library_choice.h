#pragma once

#include "runtime/cuda/cards.h"
#include "runtime/cuda/compiler.h"
#include "runtime/cuda/cublas.h"

/// Each function takes the first library found that suits the card and its driver. With none, it throws
/// a SetupError that says what is wrong with the first.
namespace anymat::cuda {

struct Toolchain {
  Compiler compiler;
  Target target;
};

Toolchain choose_toolchain(const Card& card);
/// Loads it, which takes a few tenths of a second.
Cublas choose_cublas(const Card& card);
/// Checks that there is one to load. The disk cache remembers a sound copy, which is then left unloaded.
void require_cublas(const Card& card);

}  // namespace anymat::cuda
