#include "matrix/backend.h"

#include <utility>

#include "matrix/cpu/kernels.h"

namespace anymat {
namespace {

class CpuBackend final : public Backend {
 public:
  bool is_small(const Call& call) const override {
    return call.rows * call.cols <= small_size && (call.action.kind != Kind::product || call.depth <= 64);
  }

  void run(const Call& call, const Touched& /*touched*/) override {
    switch (call.action.kind) {
      case Kind::map:
      case Kind::reduce: {
        Step step{};
        return run(Fused::of(call, step));
      }
      case Kind::product:
        return cpu::dispatch([&]<cpu::Isa isa> { cpu::run_product<isa>(call); });
      case Kind::draw:
        return cpu::dispatch([&]<cpu::Isa isa> { cpu::run_draw<isa>(call); });
      case Kind::take:
        return cpu::run_take(call);
      case Kind::put:
        return cpu::run_put(call);
    }
  }

  void run(const Fused& work) override {
    cpu::dispatch([&]<cpu::Isa isa> {
      work.reduction != nullptr ? cpu::run_reduction<isa>(work) : cpu::run_maps<isa>(work);
    });
  }

  void flush() override {}
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

std::byte* cpu::thread_scratch() {
  struct alignas(64) Scratch {
    std::byte bytes[scratch_bytes];
  };
  // A pointer too, so that a static destructor may still compute once this thread's own are gone.
  thread_local Scratch* scratch = nullptr;
  if (scratch == nullptr) {
    struct Owner {
      ~Owner() { delete std::exchange(scratch, nullptr); }
    };
    thread_local const Owner owner;
    scratch = new Scratch;
  }
  return scratch->bytes;
}

}  // namespace anymat
