#pragma once

#include "matrix/queue.h"
#include "runtime/cpu/isa.h"

namespace anymat::cpu {

void execute(const Work& work);

template <Isa>
void run(const MapWork& work);
template <Isa>
void run(const ReduceWork& work);
template <Isa>
void run(const ProductWork& work);

}  // namespace anymat::cpu

namespace anymat::cuda {

void execute(Device device, const Work& work);

}  // namespace anymat::cuda
