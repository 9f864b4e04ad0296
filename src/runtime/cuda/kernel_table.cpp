#include "runtime/cuda/kernel_table.h"

#include <utility>

#include "runtime/cuda/disk_cache.h"
#include "runtime/text.h"

namespace anymat::cuda {

KernelTable::KernelTable(const Context& context, Toolchain toolchain, std::int64_t shared_bytes)
    : context_(&context), toolchain_(std::move(toolchain)), shared_bytes_(shared_bytes) {}

Kernel KernelTable::get(const KernelSource& source) {
  // Before the lock, which a forked child may find taken for good.
  require_working_driver();
  const std::scoped_lock lock(mutex_);
  const auto key = std::tie(source.entry, source.prelude, source.file);
  auto known = functions_.find(key);
  if (known == functions_.end()) {
    const Context::Scope scope(*context_);
    Handle& loaded = modules_[program_text(source)];
    if (loaded == nullptr) loaded = load_module(source);
    Handle function = nullptr;
    context_->check(driver().cuModuleGetFunction(&function, loaded, source.entry.c_str()),
                    format_text("loading kernel {} of {} on", source.entry, source.file));
    allow_all_shared_memory(function);
    if (toolchain_.target.is_hopper()) {
      context_->check(driver().cuFuncSetAttribute(function, FunctionAttribute::large_clusters, 1),
                      "allowing large clusters on");
    }
    known = functions_.emplace(key, function).first;
  }
  return {.function = known->second, .name = std::get<0>(known->first).c_str()};
}

bool KernelTable::has(const KernelSource& source) {
  require_working_driver();
  const std::scoped_lock lock(mutex_);
  const auto known = modules_.find(program_text(source));
  return (known != modules_.end() && known->second != nullptr) ||
         DiskCache::standard().load(toolchain_.compiler.cache_key(source, toolchain_.target)).has_value();
}

Handle KernelTable::load_module(const KernelSource& source) const {
  const auto& [compiler, target] = toolchain_;
  const DiskCache cache = DiskCache::standard();
  const std::string key = compiler.cache_key(source, target);
  Handle loaded = nullptr;
  const auto cached = cache.load(key);
  if (cached && driver().cuModuleLoadData(&loaded, cached->data()) == Status::success) return loaded;

  const std::string image = compiler.compile(source, target).image;
  context_->check(driver().cuModuleLoadData(&loaded, image.data()),
                  format_text("loading {}, compiled for {}, on", source.file, target.name()));
  cache.store(key, image);
  return loaded;
}

// Only a limit: each launch takes what it asks for. Raising it here spares launches the check.
void KernelTable::allow_all_shared_memory(Handle function) const {
  constexpr std::int64_t default_limit = 48 << 10;
  if (shared_bytes_ <= default_limit) return;
  const auto check = [&](Status status) { context_->check(status, "raising the shared memory limit on"); };
  int static_bytes = 0;
  check(driver().cuFuncGetAttribute(&static_bytes, FunctionAttribute::static_shared_bytes, function));
  check(driver().cuFuncSetAttribute(function, FunctionAttribute::most_dynamic_shared_bytes,
                                    static_cast<int>(shared_bytes_) - static_bytes));
}

}  // namespace anymat::cuda
