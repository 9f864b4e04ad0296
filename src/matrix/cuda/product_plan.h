#pragma once

#include <optional>

#include "matrix/call_shared.h"
#include "runtime/cuda/gpu.h"

namespace anymat::cuda {

/// The launch of product.cu, or nothing where cuBLAS is faster.
std::optional<LaunchShape> plan_product(const GpuInfo& gpu, const Call& call);

KernelSource product_source(bool a_along_depth, bool b_along_depth);

}  // namespace anymat::cuda
