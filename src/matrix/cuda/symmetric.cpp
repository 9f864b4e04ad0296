#include "matrix/symmetric.h"

#include "matrix/cuda/symmetric_shared.h"
#include "matrix/sparse/backend.h"
#include "matrix/sparse/cuda_launcher.h"

namespace anymat {
namespace {

using sparse::address_of;

std::int64_t shared_bytes_for(std::int64_t size) { return 3 * 8 * size; }

ReflectionArguments arguments_for(const Matrix& reflectors, const Matrix& bands) {
  const Tridiagonal parts = Tridiagonal::in(bands);
  return {.size = static_cast<int>(parts.size),
          .reflectors = address_of<double>(reflectors),
          .diagonal = parts.diagonal,
          .beside = parts.beside,
          .strengths = parts.strengths};
}

}  // namespace

bool gpu_reduces(Device device, std::int64_t size) {
  // The CPU is done with a small matrix before a kernel is loaded.
  if (device.is_cpu() || size < 192) return false;
  const cuda::GpuInfo& gpu = cuda::Gpu::get(device.index()).info();
  return gpu.cooperative_launch && shared_bytes_for(size) + 1024 <= gpu.shared_bytes &&
         (!gpu.watchdog || size <= 512);
}

Matrix tridiagonalise_cuda(const Matrix& a, const Matrix& bands) {
  const std::int64_t size = a.rows();
  Matrix reflectors = Matrix::empty(size, size, DType::float64, a.device());
  const Matrix images = Matrix::full(3, size, 0, DType::float64, a.device());
  ReflectionArguments arguments = arguments_for(reflectors, bands);
  arguments.matrix = address_of<double>(a), arguments.images = address_of<double>(images);
  arguments.arrivals = address_of<unsigned>(images.slice_rows(2, 3));
  cuda::Gpu& gpu = cuda::Gpu::get(a.device().index());
  const cuda::Kernel kernel = gpu.kernel({"matrix/cuda/symmetric.cu", "tridiagonalise"});
  const std::int64_t blocks =
      std::min<std::int64_t>(gpu.info().multiprocessors, divide_up(size, reduction_threads / 32));
  const auto in_order = Queue::of(a.device()).drain();
  gpu.launch(kernel,
             {.blocks = {static_cast<unsigned>(blocks), 1, 1},
              .threads = {reduction_threads, 1, 1},
              .shared_bytes = shared_bytes_for(size),
              .cooperative = true},
             arguments);
  return reflectors;
}

void reflect_cuda(const Matrix& reflectors, const Matrix& bands, const Matrix& vectors) {
  ReflectionArguments arguments = arguments_for(reflectors, bands);
  arguments.vectors = address_of<double>(vectors);
  sparse::launch_over(vectors.device(), {"matrix/cuda/symmetric.cu", "reflect"},
                      {.items = vectors.rows(),
                       .items_per_block = 1,
                       .bytes_each = 8 * reflectors.size(),
                       .threads = 32,
                       .shared_bytes = 8 * vectors.cols()},
                      arguments);
}

}  // namespace anymat
