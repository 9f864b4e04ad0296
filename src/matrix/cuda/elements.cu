// Kernels with one thread per element. The prelude sets REAL, and FUNCTOR for the map.

#include "matrix/draw_shared.h"
#include "matrix/element_shared.h"
#include "matrix/work_shared.h"

using namespace anymat;

template <class Body>
void for_each_element(long long rows, long long cols, const Body& body) {
  for (long long row = blockIdx.y * blockDim.y + threadIdx.y; row < rows; row += gridDim.y * blockDim.y) {
    for (long long col = blockIdx.x * blockDim.x + threadIdx.x; col < cols; col += gridDim.x * blockDim.x) {
      body(row, col);
    }
  }
}

#ifdef FUNCTOR
extern "C" __global__ void map(MapWork work) {
  for_each_element(work.rows, work.cols, [&](long long row, long long col) {
    const auto in = [&](int i) { return work.in[i].load<REAL>(row, col); };
    work.out.store(row, col, functor::call<functor::FUNCTOR>(in(0), in(1), in(2)));
  });
}
#else
extern "C" __global__ void draw(RandomWork work) {
  for_each_element(work.rows, work.cols,
                   [&](long long row, long long col) { draw_element<REAL>(work, row, col); });
}

extern "C" __global__ void gather(GatherWork work) {
  for_each_element(work.rows, work.cols, [&](long long row, long long col) {
    work.out.store(row, col, work.in.load<REAL>(work.shuffle(work.first + row), col));
  });
}
#endif
