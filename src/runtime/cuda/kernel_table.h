#pragma once

#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "runtime/cuda/context.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/library_choice.h"

namespace anymat::cuda {

/// The kernels loaded on one GPU. Any thread may call.
class KernelTable {
 public:
  KernelTable(const Context& context, Toolchain toolchain, std::int64_t shared_bytes);

  /// From memory, else from the disk cache, else from the compiler.
  Kernel get(const KernelSource& source);
  /// Whether it is in memory or in the disk cache.
  bool has(const KernelSource& source);

 private:
  Handle load_module(const KernelSource& source) const;
  void allow_all_shared_memory(Handle function) const;

  const Context* context_;
  Toolchain toolchain_;
  std::int64_t shared_bytes_;
  std::mutex mutex_;
  /// By program text, so that the entries of one file are compiled together.
  std::map<std::string, Handle> modules_;
  /// By entry, prelude and file.
  std::map<std::tuple<std::string, std::string, std::string>, Handle, std::less<>> functions_;
};

}  // namespace anymat::cuda
