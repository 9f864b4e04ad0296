#include "matrix/backend.h"

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <optional>

#include "matrix/cuda/fused_kernels.h"
#include "matrix/cuda/fused_plan.h"
#include "matrix/cuda/list_builder.h"
#include "matrix/cuda/long_launches.h"
#include "matrix/cuda/product_plan.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/watchdog.h"
#include "runtime/memory.h"
#include "runtime/sizes.h"

namespace anymat {
namespace {

using namespace cuda;

/// A take or put of whole rows, counted in packs of 16 bytes, if its rows consist of such.
std::optional<Call> in_packs(Call call) {
  const std::int64_t each = 16 / size_of(call.action.type);
  if (call.b().col_stride != 0 || call.cols % each != 0) return {};
  call.cols /= each;
  for (View& view : std::span(call.views, 2)) {
    if (view.col_stride != 1 || reinterpret_cast<std::uintptr_t>(view.address) % 16 != 0 ||
        view.row_stride % each != 0 || view.bits % each != 0)
      return {};
    view.row_stride /= each;
    view.bits /= each;
  }
  return call;
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(Device device) : device_(device), gpu_(Gpu::get(device.index())) {
    gpu_.upload(counters_.data(), std::array<unsigned, most_counters>{}.data(), counters_.bytes());
  }

  bool is_small(const Call& call) const override { return ListBuilder::is_small(call); }

  void run(const Call& call, const Touched& touched) override {
    if (!ListBuilder::suits(call)) {
      flush();
      return run_alone(call);
    }
    if (list_.add(call, touched)) return;
    flush();
    list_.add(call, touched);
  }

  void run(const Fused& work) override {
    // A call on its own has one kernel, whichever of its operands are the same.
    if (count_calls(work) > 1) return run_fused(work);
    if (work.reduction != nullptr || work.steps.front().stores) run_one_by_one(work);
  }

  void flush() override {
    if (list_.empty()) return;
    Interpreter& known = interpreters_[list_.type()];
    if (const bool rare = list_.has_rare_calls();
        known.kernel.function == nullptr || (rare && !known.has_rare_calls))
      known = {gpu_.kernel(list_source(list_.type(), rare)), rare};
    start(known.kernel, list_.shape(), list_.list());
    list_.clear();
  }

 private:
  struct Interpreter {
    Kernel kernel;
    bool has_rare_calls = false;
  };

  /// Every kernel here begins with wait_for_turn().
  void start(Kernel kernel, LaunchShape shape, const auto& arguments) {
    shape.starts_early = true;
    gpu_.launch(kernel, shape, arguments);
  }

  Kernel kernel(const char* entry, DType type) {
    Kernel& known = plain_[{entry, type}];
    if (known.function == nullptr) known = gpu_.kernel(elements_source(entry, type));
    return known;
  }

  void run_fused(const Fused& work) {
    FusedLaunch launch = plan_launch(work);
    const std::int64_t blocks = launch.shape.blocks[0];
    const double seconds = gpu_.info().watchdog ? seconds_per_block(work, blocks) : 0;
    // A reduction has few blocks, and more would change its bits: so its maps go first, on their own.
    const bool is_too_long = count_calls(work) > 1 && seconds > longest_launch_seconds;
    const std::optional<Kernel> fused = is_too_long ? std::nullopt : fused_.find(work);
    if (!fused) return run_one_by_one(work);

    launch.arguments.counters = reinterpret_cast<unsigned*>(counters_.data());
    launch.arguments.partials = partials_.data();
    const std::int64_t most = items_per_launch(gpu_.info(), blocks, seconds);
    for (std::int64_t first = 0; first < blocks; first += most) {
      launch.arguments.first_block = static_cast<unsigned>(first);
      launch.shape.blocks[0] = static_cast<unsigned>(std::min(most, blocks - first));
      start(*fused, launch.shape, launch.arguments);
    }
  }

  void run_one_by_one(const Fused& work) {
    for_each_call(work, [&](const Call& call) { run_alone(call); });
  }

  void run_alone(const Call& call) {
    switch (call.action.kind) {
      case Kind::map:
      case Kind::reduce: {
        Step step{};
        return run_fused(Fused::of(call, step));
      }
      case Kind::product:
        return multiply(call);
      case Kind::draw:
        return launch(call.out().row_stride == 0 ? "draw" : "draw_down", call);
      case Kind::take:
        return launch("take", call, "take_packs");
      case Kind::put:
        return put(call);
    }
  }

  /// A kernel of elements.cu, which may have a twin for in_packs().
  void launch(const char* entry, const Call& call, const char* twin = nullptr) {
    for (const Call& part : split_call(gpu_.info(), call)) {
      const std::optional<Call> packed = twin != nullptr ? in_packs(part) : std::nullopt;
      launch_whole(packed ? twin : entry, packed.value_or(part));
    }
  }

  void launch_whole(const char* entry, const Call& call) {
    // A draw has few enough threads that each spreads the setting up of its keys over several numbers.
    std::int64_t rows = call.rows, cols = call.cols;
    if (call.action.kind == Kind::draw) {
      cols = std::min<std::int64_t>(rows > 1 ? 4 * cols : cols, 1 << 21);
      rows = divide_up(rows, 16);
    }
    const std::int64_t width = std::bit_ceil(static_cast<unsigned>(
                           std::min<std::int64_t>(cols < 128 ? cols : divide_up(cols, 4), 256))),
                       height = 256 / width;
    const std::int64_t across = std::min<std::int64_t>(divide_up(cols, 4 * width), 1 << 20);
    const std::int64_t down = std::min<std::int64_t>(divide_up(rows, height), 65535);
    start(kernel(entry, call.action.type),
          {.blocks = {static_cast<unsigned>(across), static_cast<unsigned>(down), 1},
           .threads = {static_cast<unsigned>(width), static_cast<unsigned>(height), 1}},
          call);
  }

  void multiply(const Call& call) {
    if (!is_float(call.action.type)) return launch("multiply", call);
    const std::optional<LaunchShape> shape = plan_product(gpu_.info(), call);
    if (!shape) return multiply_with_cublas(call);
    const bool a_along = call.a().col_stride == 1, b_along = call.b().col_stride != 1;
    Kernel& known = products_[a_along ? 1 : 0][b_along ? 1 : 0];
    if (known.function == nullptr) known = gpu_.kernel(product_source(a_along, b_along));
    start(known, *shape, call);
  }

  void multiply_with_cublas(const Call& call) {
    // A row-major product is the column-major product of the transposes, in the other order.
    const View &a = call.a(), &b = call.b();
    const auto leading = [](const View& view) {
      return view.col_stride == 1 ? view.row_stride : view.col_stride;
    };
    gpu_.gemm({.is_double = call.action.type == DType::float64,
               .transpose_a = b.col_stride != 1,
               .transpose_b = a.col_stride != 1,
               .m = call.cols,
               .n = call.rows,
               .k = call.depth,
               .alpha = call.alpha,
               .beta = call.beta,
               .a = b.address,
               .lda = leading(b),
               .b = a.address,
               .ldb = leading(a),
               .c = call.out().address,
               .ldc = call.out().row_stride});
  }

  void put(Call call) {
    // A claim is a ticket, and tickets only rise: so old ones need no clearing.
    if (!owners_ || owners_->bytes() < call.depth * 8) {
      // Kept only once cleared: what the memory held before could outbid every ticket.
      owners_.reset();
      auto cleared = std::make_unique<Buffer>(device_, call.depth * 8);
      zero(*cleared);
      owners_ = std::move(cleared);
    }
    call.views[3] = {owners_->data(), 0, 0, tickets_, DType::int64};
    tickets_ += std::max(call.rows, call.cols);
    Call claims = call;
    if (call.b().row_stride == 0) claims.rows = 1;
    if (call.b().col_stride == 0) claims.cols = 1;
    launch("claim", claims);
    launch("put", call, "put_packs");
  }

  void zero(const Buffer& buffer) {
    run_alone({.action = {.kind = Kind::map, .type = DType::int32, .op = Op::positive},
               .rows = 1,
               .cols = buffer.bytes() / 4,
               .views = {{buffer.data(), 0, 1, 0, DType::int32}, {nullptr, 0, 0, 0, DType::int32}}});
  }

  Device device_;
  Gpu& gpu_;
  ListBuilder list_;
  std::map<DType, Interpreter> interpreters_;
  std::map<std::pair<std::string_view, DType>, Kernel> plain_;
  FusedKernels fused_{gpu_};
  std::unique_ptr<Buffer> owners_;
  std::int64_t tickets_ = 0;
  Kernel products_[2][2];
  /// Reserved now, as work that has been accepted must not run out of memory. Each reduction leaves the
  /// counters at 0.
  Buffer counters_{device_, most_counters * 4}, partials_{device_, most_partial_bytes};
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(Device device) { return std::make_unique<CudaBackend>(device); }

}  // namespace anymat
