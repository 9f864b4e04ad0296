#include "runtime/cuda/cublas.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "runtime/cuda/problems.h"
#include "runtime/cuda/symbols.h"
#include "runtime/text.h"

namespace anymat::cuda {
namespace {

constexpr int not_initialized = 1, allocation_failed = 3;

std::string version_of(const Symbols& symbols, const char* function) {
  int (*get_property)(int part, int* value) = nullptr;
  symbols.bind(get_property, function);
  std::array<int, 3> parts{};
  for (int part = 0; part < 3; ++part) get_property(part, &parts[part]);
  return format_text("{}", fmt::join(parts, "."));
}

template <class T, class Function>
int call_gemm(Function function, Handle handle, const Gemm& p) {
  // Aligned as cuDoubleComplex is.
  alignas(16) const T alpha[] = {static_cast<T>(p.alpha), static_cast<T>(p.alpha_imaginary)};
  alignas(16) const T beta[] = {static_cast<T>(p.beta), 0};
  const auto operation = [](bool transpose, bool conjugate) { return conjugate ? 2 : transpose ? 1 : 0; };
  // cuBLAS refuses a stride of 0, even for a matrix with no elements.
  const auto stride = [](std::int64_t given) { return std::max<std::int64_t>(given, 1); };
  return function(handle, operation(p.transpose_a, p.conjugate_a), operation(p.transpose_b, p.conjugate_b),
                  p.m, p.n, p.k, alpha, p.a, stride(p.lda), p.b, stride(p.ldb), beta, p.c, stride(p.ldc));
}

}  // namespace

Cublas::Cublas(const LibraryFile& library) : file_(library.path) {
  // cuBLAS takes whichever cuBLASLt the process holds, or else the first that the system finds. One of
  // another release makes valid products fail, so its own is loaded first.
  const std::string lt_name = cublas_lt_name(library.major);
  const auto lt_file = os::Library::already_loaded(lt_name).value_or(file_.parent_path() / lt_name);
  const std::string lt_version = version_of(Symbols(lt_file), "cublasLtGetProperty");

  const Symbols symbols(file_);
  version_ = version_of(symbols, "cublasGetProperty");
  if (version_ != lt_version) {
    fail("{} is release {}, but its other half, {}, is {}", to_utf8(file_), version_, to_utf8(lt_file),
         lt_version);
  }
  symbols.bind(create_, "cublasCreate_v2");
  symbols.bind(set_stream_, "cublasSetStream_v2");
  symbols.bind(describe_, "cublasGetStatusString");
  symbols.bind(sgemm_, "cublasSgemm_v2_64");
  symbols.bind(dgemm_, "cublasDgemm_v2_64");
  symbols.bind(cgemm_, "cublasCgemm_v2_64");
  symbols.bind(zgemm_, "cublasZgemm_v2_64");
  symbols.bind(mixed_gemm_, "cublasGemmEx_64");
}

void Cublas::start(const Context& context, Handle stream) {
  if (has_started_) return;
  if (handle_ == nullptr) {
    Handle handle = nullptr;
    if (const int status = create_(&handle); status != 0) fail_with(status, context, "starting");
    handle_ = handle;
  }
  if (const int status = set_stream_(handle_, stream); status != 0) fail_with(status, context, "starting");
  has_started_ = true;
}

void Cublas::gemm(const Context& context, const Gemm& product) {
  start(context, Context::stream());
  const int status = product.tensor_cores != TensorCores::unused ? gemm_on_tensor_cores(product)
                     : product.is_double
                         ? call_gemm<double>(product.is_complex ? zgemm_ : dgemm_, handle_, product)
                         : call_gemm<float>(product.is_complex ? cgemm_ : sgemm_, handle_, product);
  if (status != 0) {
    fail_with(status, context,
              format_text("a {} x {} by {} x {} product with", product.m, product.k, product.k, product.n));
  }
}

int Cublas::gemm_on_tensor_cores(const Gemm& product) const {
  // From cudaDataType, cublasComputeType_t and cublasGemmAlgo_t.
  constexpr int float32 = 0, float16 = 2, bfloat16 = 14, compute_float32 = 68, compute_tf32 = 77,
                default_algorithm = -1;
  const bool narrow = product.has_narrow_operands();
  const int type = !narrow ? float32 : product.tensor_cores == TensorCores::float16 ? float16 : bfloat16;
  const auto call = [&](Handle handle, int op_a, int op_b, std::int64_t m, std::int64_t n, std::int64_t k,
                        const float* alpha, const void* a, std::int64_t lda, const void* b, std::int64_t ldb,
                        const float* beta, void* c, std::int64_t ldc) {
    return mixed_gemm_(handle, op_a, op_b, m, n, k, alpha, a, type, lda, b, type, ldb, beta, c,
                       product.narrow_result ? type : float32, ldc, narrow ? compute_float32 : compute_tf32,
                       default_algorithm);
  };
  return call_gemm<float>(call, handle_, product);
}

void Cublas::fail_with(int status, const Context& context, std::string_view action) const {
  // cuBLAS also fails for an earlier kernel's fault, which only the driver can name.
  context.synchronize("waiting for");
  const std::string message =
      format_text("{} cuBLAS {} ({}) failed: {}", action, version_, to_utf8(file_), describe_(status));
  // "Not initialized" is its usual word for having no room to start in.
  if (status == allocation_failed || status == not_initialized) {
    fail<OutOfMemory>("{}; the GPU's memory is probably full: {}", message, problems::gpu_memory_cure);
  }
  fail("{}; if this cuBLAS is older than the GPU, update it", message);
}

}  // namespace anymat::cuda
