#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace anymat {
class Pool;
}

namespace anymat::cuda {

/// What launch plans are made from.
struct GpuInfo {
  std::string name;
  /// Compute capability, as 90 for sm_90.
  int arch = 0;
  int multiprocessors = 0;
  /// The most that one block can be given.
  std::int64_t shared_bytes = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t memory_bytes = 0;
  bool cooperative_launch = false;
  /// The card drives a display, so kernels that run long are killed.
  bool watchdog = false;
  /// Of a started GPU: its kernels are compiled for sm_90a, and so may use what Hopper alone has, like wgmma.
  bool is_hopper = false;
};

/// A kernel to compile: an embedded file, and the lines put before it to specialise it.
struct KernelSource {
  /// Such as "matrix/map.cu".
  std::string file;
  /// An `extern "C" __global__` function in it.
  std::string entry;
  /// Such as "#define TILES 4\n".
  std::string prelude{};
};

/// A loaded kernel, valid for the life of the process.
struct Kernel {
  void* function = nullptr;
  const char* name = "";
};

struct LaunchShape {
  std::array<unsigned, 3> blocks{1, 1, 1};
  std::array<unsigned, 3> threads{1, 1, 1};
  /// Dynamic shared memory, up to GpuInfo::shared_bytes.
  std::int64_t shared_bytes = 0;
  /// All blocks run at once and may wait for one another; see Gpu::resident_blocks().
  bool cooperative = false;
  /// The kernel itself waits for the one before it, so from sm_90 on it may start before that has ended.
  bool starts_early = false;
  /// From sm_90 on: so many neighbours in .x, up to 16, run at once and reach each other's shared memory.
  unsigned cluster = 1;
};

/// How a real float32 product may use tensor cores, from sm_80 on. Its sums stay float32.
enum class TensorCores : std::uint8_t {
  unused,
  /// A and B are rounded to TF32 as they are read.
  tf32,
  /// A and B are stored in this format.
  bfloat16,
  float16
};

/// C = alpha * op(A) * op(B) + beta * C, column-major as in BLAS, by default in true float32 or float64.
struct Gemm {
  bool is_double, transpose_a, transpose_b;
  std::int64_t m, n, k;
  double alpha, beta;
  const void* a;
  std::int64_t lda;
  const void* b;
  std::int64_t ldb;
  void* c;
  std::int64_t ldc;
  /// Elements are then pairs of that type. Only a transposed operand can be conjugated.
  bool is_complex = false, conjugate_a = false, conjugate_b = false;
  double alpha_imaginary = 0;
  TensorCores tensor_cores = TensorCores::unused;
  /// C is stored in the format of A and B, and not in float32.
  bool narrow_result = false;

  bool has_narrow_operands() const { return tensor_cores >= TensorCores::bfloat16; }
};

struct Card;
class Context;

/// One started GPU: its primary context and its one stream, on which every call here is ordered.
/// Any thread may call; the caller's current context is restored. Failures throw Error.
class Gpu {
 public:
  /// Starts the GPU at first use, or throws SetupError. It is never shut down.
  static Gpu& get(int index);
  static bool has_any_started();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  const GpuInfo& info() const;
  /// For work on streams of its own.
  const Card& card() const;
  const Context& context() const;
  /// Where a Buffer gets this GPU's memory.
  Pool& pool();

  /// Compiled for this card at first use, or taken from the disk cache.
  Kernel kernel(const KernelSource& source);
  /// Whether kernel() would need no compiler.
  bool is_compiled(const KernelSource& source);
  /// How many blocks of this shape the card can hold at once.
  std::int64_t resident_blocks(Kernel kernel, const LaunchShape& shape);
  /// Every kernel takes one struct, by value.
  template <class Arguments>
  void launch(Kernel kernel, const LaunchShape& shape, const Arguments& arguments) {
    launch_untyped(kernel, shape, &arguments);
  }
  /// Loads cuBLAS at first use. Under a watchdog, a long product is done in pieces.
  void gemm(const Gemm& product);

  /// `from` may be reused when this returns.
  void upload(void* to, const void* from, std::int64_t bytes);
  /// `to` is filled when this returns. Like synchronize(), it heeds an Interruptible.
  void download(void* to, const void* from, std::int64_t bytes);
  void synchronize();
  /// Makes another stream wait for all work so far. Null and 1 stand for the engine's own.
  void hold_back(void* stream);

 private:
  struct State;
  explicit Gpu(State* state) : state_(state) {}

  void launch_untyped(Kernel kernel, const LaunchShape& shape, const void* arguments);
  static void wait_if_interruptible();

  State* state_;
};

}  // namespace anymat::cuda
