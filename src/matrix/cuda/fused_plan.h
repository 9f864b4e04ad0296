#pragma once

// How a group becomes a kernel and a launch: plain functions, which need no GPU.

#include <string>

#include "matrix/cuda/fused_shared.h"
#include "matrix/group.h"
#include "runtime/cuda/gpu.h"

namespace anymat::cuda {

/// The C++ name of a type, in kernels.
const char* type_name(DType dtype);

/// Equal for groups that share a kernel: sizes, addresses and scalars play no part. Overwrites `key`.
void describe_structure(const Fused& work, std::string& key);
KernelSource source_of(const Fused& work);
/// Of a kernel of elements.cu, for the calls that are not fused.
KernelSource elements_source(const char* entry, DType type);

struct FusedLaunch {
  LaunchShape shape;
  /// All but `partials` and `counters`.
  FusedArguments<Group::most_views> arguments;
};

/// No launch uses more than these.
constexpr std::int64_t most_counters = 1024, most_partial_bytes = 2 << 20;

/// With a reduction, which thread takes which element depends on the shape alone.
FusedLaunch plan_launch(const Fused& work);

}  // namespace anymat::cuda
