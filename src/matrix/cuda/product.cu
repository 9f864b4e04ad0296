// float32 products that are over in microseconds, where a call of cuBLAS costs more than the work.
// A block has 32 x 32 results. Each of its warps sums all of them over its own slices of the depth, so
// that even a small result fills the card. The prelude sets A_ALONG_DEPTH and B_ALONG_DEPTH: whether
// that is the direction in which the operand's stride is 1.

#include "matrix/call_shared.h"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;

constexpr int side = 32, slice = 16;

/// In shared memory. Each four terms turn the lines by 8, so that storing across them meets no bank twice.
inline int place(int term, int line) { return term * side + (line ^ term / 4 * 8); }

/// 32 rows of a, or columns of b, a slice of the depth at a time.
template <bool along_depth>
class Operand {
 public:
  /// `stride` is the one that is not 1.
  Operand(const void* address, Int64 stride, int first, int count, int depth)
      : stride_(stride),
        count_(count - first),
        depth_(depth),
        own_(static_cast<const float*>(address) +
             (along_depth ? (first + line(0)) * stride + term(0) : first + line(0) + term(0) * stride)),
        aligned_(reinterpret_cast<unsigned long long>(address) % 16 == 0 && stride % 4 == 0) {}

  /// Into registers, with zeros beyond the edges.
  void fetch(int first_term) {
    const float* from = own_ + (along_depth ? first_term : first_term * stride_);
    const Int64 step = (along_depth ? 8 : 4) * stride_;
    if (aligned_ && count_ >= side && first_term + slice <= depth_) {
#pragma unroll
      for (int j = 0; j < 4; ++j) held_[j] = *reinterpret_cast<const float4*>(from + j * step);
      return;
    }
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const auto at = [&](int e) {
        const bool inside =
            line(j) + (along_depth ? 0 : e) < count_ && first_term + term(j) + (along_depth ? e : 0) < depth_;
        return inside ? from[j * step + e] : 0;
      };
      held_[j] = {at(0), at(1), at(2), at(3)};
    }
  }

  void share(float* to) const {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      float* at = to + place(term(j), line(j));
      if constexpr (along_depth) {
        at[0] = held_[j].x, at[side] = held_[j].y, at[2 * side] = held_[j].z, at[3 * side] = held_[j].w;
      } else {
        *reinterpret_cast<float4*>(at) = held_[j];
      }
    }
  }

 private:
  // Where this lane's j-th four elements start.
  static int line(int j) { return along_depth ? threadIdx.x / 4 + 8 * j : threadIdx.x % 8 * 4; }
  static int term(int j) { return along_depth ? threadIdx.x % 4 * 4 : threadIdx.x / 8 + 4 * j; }

  Int64 stride_;
  int count_, depth_;
  const float* own_;
  bool aligned_;
  float4 held_[4];
};

/// Each half of the warp takes every other term.
inline void add_slice(float (&sums)[8][8], const float* shared, int row, int col) {
#pragma unroll
  for (int term = 0; term < slice; term += 2) {
    const auto four = [&](int operand, int line) {
      return *reinterpret_cast<const float4*>(shared + (operand * slice + threadIdx.x / 16) * side +
                                              place(term, line));
    };
    const float4 w = four(0, row), x = four(0, row + 16), y = four(1, col), z = four(1, col + 16);
    const float left[] = {w.x, w.y, w.z, w.w, x.x, x.y, x.z, x.w},
                right[] = {y.x, y.y, y.z, y.w, z.x, z.y, z.z, z.w};
#pragma unroll
    for (int i = 0; i < 64; ++i) sums[i / 8][i % 8] = fma(left[i / 8], right[i % 8], sums[i / 8][i % 8]);
  }
}

extern "C" __global__ void __launch_bounds__(256) multiply(Call call) {
  extern __shared__ float4 memory[];
  float* const all = reinterpret_cast<float*>(memory);
  float* const own = all + threadIdx.y * side * side;
  const int first_row = blockIdx.y * side, first_col = blockIdx.x * side, depth = call.depth;
  Operand<A_ALONG_DEPTH> a(call.a().address, A_ALONG_DEPTH ? call.a().row_stride : call.a().col_stride,
                           first_row, call.rows, depth);
  Operand<B_ALONG_DEPTH> b(call.b().address, B_ALONG_DEPTH ? call.b().col_stride : call.b().row_stride,
                           first_col, call.cols, depth);
  // A lane has two fours of rows, and of columns. Shared memory serves 16-byte loads twice as fast when
  // lanes 1 or 2 apart ask for the same: so the first have their rows in common, the second their columns.
  const int row = (threadIdx.x / 2 % 2 + threadIdx.x / 8 % 2 * 2) * 4,
            col = (threadIdx.x % 2 + threadIdx.x / 4 % 2 * 2) * 4;
  float sums[8][8]{};
  wait_for_turn();

  // One copy of each piece of code: a kernel this brief spends much of its time fetching instructions.
  const int first_term = __shfl_sync(~0U, threadIdx.y, 0) * slice, stride = blockDim.y * slice;
#pragma unroll 1
  for (int next = first_term;; next += stride) {
    if (next < depth) a.fetch(next), b.fetch(next);
    if (next > first_term) add_slice(sums, own, row, col);
    if (next >= depth) break;
    __syncwarp();
    a.share(own);
    b.share(own + slice * side);
    __syncwarp();
  }

  __syncwarp();
// Rows four apart swap their halves, for the banks' sake again.
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    // The halves of the warp add up: the first takes the upper rows, the second the lower.
    float four[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const float upper = sums[i / 2][i % 2 * 4 + j], lower = sums[i / 2 + 4][i % 2 * 4 + j];
      four[j] =
          (threadIdx.x < 16 ? upper : lower) + __shfl_xor_sync(~0U, threadIdx.x < 16 ? lower : upper, 16);
    }
    *reinterpret_cast<float4*>(own + (threadIdx.x / 16 * 16 + row + i / 2) * side +
                               ((col + i % 2 * 16) ^ (row / 4 % 2 * 16))) = {four[0], four[1], four[2],
                                                                             four[3]};
  }
  __syncthreads();
  const auto alpha = static_cast<float>(call.alpha), beta = static_cast<float>(call.beta);
  if (first_col + threadIdx.x >= call.cols) return;
  float* const out =
      static_cast<float*>(call.out().address) + first_row * call.out().row_stride + first_col + threadIdx.x;

#pragma unroll 1
  for (int first = threadIdx.y * 4; first < side; first += blockDim.y * 4) {
    float results[4]{}, old[4]{};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (beta != 0 && first_row + first + i < call.rows) old[i] = out[(first + i) * call.out().row_stride];
    }

#pragma unroll 2
    for (int warp = 0; warp < blockDim.y; ++warp) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        results[i] += all[(warp * side + first + i) * side + (threadIdx.x ^ first / 4 % 2 * 16)];
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first_row + first + i < call.rows)
        out[(first + i) * call.out().row_stride] = fma(beta, old[i], alpha * results[i]);
    }
  }
}
