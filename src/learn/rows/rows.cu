// A team of LANES lanes holds a row's vectors in registers. A long row is taken by all the teams of a block,
// or of a cluster: each has the same vectors and a share of the nonzeros. The prelude also sets ELEMENT,
// TASK, the table's WIDTH, whether it is ROUNDED, and which one kernel to compile.

#include "learn/rows/algorithms_shared.h"
#include "matrix/cuda/launch_order.cuh"
#include "matrix/cuda/signals.cuh"
#include "matrix/sparse/bfloat16_shared.h"

using namespace anymat;
using namespace anymat::learn;

using T = ELEMENT;
constexpr int per_pack = ROUNDED ? sparse::rounded_pack : 4, row_packs = WIDTH / per_pack;
constexpr int packs = (row_packs + LANES - 1) / LANES, per_lane = per_pack * packs;

struct alignas(16) Pack {
  T operator[](int i) const { return at[i]; }

  T at[per_pack];
};

struct Vector {
  T& operator[](int i) { return held[i / per_pack].at[i % per_pack]; }
  T operator[](int i) const { return held[i / per_pack][i % per_pack]; }

  Pack held[packs];
};

#if ROUNDED
struct Named {
  T operator[](int i) const { return held[i / per_pack][i % per_pack]; }

  sparse::RoundedPack<per_pack> held[packs];
};
#else
using Named = Vector;
#endif

/// The named rows that a team loads before it uses one, and the lanes that stand for each of them.
constexpr int room = 128 / sizeof(Named), wanted = room >= 8 ? 8 : room >= 4 ? 4 : room >= 2 ? 2 : 1;
constexpr int in_flight = wanted < LANES ? wanted : LANES, lanes_each = LANES / in_flight;

/// `teams` in each of so many blocks, which differ in y.
template <int teams, int blocks = 1>
class Row {
 public:
  using Value = T;

  Row(const RowArguments& arguments, Int64 place)
      : a_(arguments),
        row_(arguments.rows[place]),
        begin_(arguments.offsets[row_]),
        length_(arguments.offsets[row_ + 1] - begin_) {}

  static Vector vector(int) { return {}; }
  void load(Vector& to, const void* rows) const { to = row_of<Vector>(rows, row_); }

  /// After a sweep, all teams have read the old values.
  void store(const Vector& from, void* rows) const {
#pragma unroll
    for (int p = 0; p < packs; ++p) {
      if (team() == 0 && has(p))
        static_cast<Pack*>(rows)[Int64{row_} * row_packs + p * LANES + lane()] = from.held[p];
    }
  }

  template <class Body>
  static void each(const Body& body) {
#pragma unroll
    for (int i = 0; i < per_lane; ++i) body(i);
  }

  template <class Term>
  static T sum(const Term& term) {
    T total = 0;
    each([&](int i) { total += term(i); });
    return across<LANES>(total);
  }

  template <class Term>
  static T largest(const Term& term) {
    T top = term(0);
    each([&](int i) { top = fmax(top, term(i)); });
#pragma unroll
    for (int other = LANES / 2; other > 0; other /= 2) top = fmax(top, __shfl_xor_sync(mask(), top, other));
    return top;
  }

  /// A lane fetches one nonzero, a batch ahead, and works out its weight for the team.
  template <class Weigh>
  void sweep(const Vector& in, Vector& out, const Weigh& weigh, T* kept) const {
    constexpr unsigned stride = blocks * teams * in_flight;
    const unsigned own = lane() / lanes_each;
    int next_column;
    T next_value;
    const auto fetch = [&](unsigned first) {
      const Int64 at = begin_ + min(first + own, length_ - 1);
      if (first < length_) next_column = a_.columns[at], next_value = static_cast<const T*>(a_.values)[at];
    };
    out = {};
    fetch(team() * in_flight);
#pragma unroll 1
    for (unsigned first = team() * in_flight; first < length_; first += stride) {
      Named rows[in_flight];
#pragma unroll
      for (int n = 0; n < in_flight; ++n) rows[n] = row_of<Named>(a_.table, of_nonzero(next_column, n));
      const T value = next_value;
      fetch(first + stride);
      T dots[in_flight]{};
#pragma unroll
      for (int n = 0; n < in_flight; ++n) each([&](int i) { dots[n] = fma(in[i], rows[n][i], dots[n]); });
      fold<in_flight / 2>(dots);
      const T dot = across<lanes_each>(dots[0]), weight = first + own < length_ ? weigh(value, dot) : 0;
      if (kept != nullptr) {
        if (first + own < length_ && lane() % lanes_each == 0) kept[begin_ + first + own] = weight;
        continue;
      }
#pragma unroll
      for (int n = 0; n < in_flight; ++n) {
        const T factor = of_nonzero(weight, n);
        each([&](int i) { out[i] = fma(factor, rows[n][i], out[i]); });
      }
    }
    if constexpr (teams > 1) across_teams(out);
  }

 private:
  static int lane() { return threadIdx.x % LANES; }
  static int team() { return teams > 1 ? blockIdx.y * teams + threadIdx.x / LANES : 0; }
  static unsigned mask() { return ~0U >> (32 - LANES) << (threadIdx.x % 32 / LANES * LANES); }
  static bool has(int pack) { return packs * LANES == row_packs || pack * LANES + lane() < row_packs; }

  template <class Result>
  static Result row_of(const void* rows, int row) {
    Result found{};
    const auto* const first = static_cast<decltype(&found.held[0])>(const_cast<void*>(rows)) + lane();
#pragma unroll
    for (int p = 0; p < packs; ++p) {
      if (has(p)) found.held[p] = first[Int64{row} * row_packs + p * LANES];
    }
    return found;
  }

  template <class Number>
  static Number of_nonzero(Number value, int n) {
    return in_flight == 1 ? value : __shfl_sync(mask(), value, n * lanes_each, LANES);
  }

  /// The sum over so many neighbouring lanes.
  template <int lanes>
  static T across(T value) {
#pragma unroll
    for (int other = lanes / 2; other > 0; other /= 2) value += __shfl_xor_sync(mask(), value, other);
    return value;
  }

  /// Leaves the terms of dots[n] in dots[0] of the lanes of nonzero n. Each exchange halves what a lane
  /// keeps.
  template <int half>
  static void fold(T (&dots)[in_flight]) {
    if constexpr (half > 0) {
      const bool upper = (lane() & half * lanes_each) != 0;
#pragma unroll
      for (int n = 0; n < half; ++n) {
        const T low = dots[n], high = dots[n + half];
        dots[n] = (upper ? high : low) + __shfl_xor_sync(mask(), upper ? low : high, half * lanes_each);
      }
      fold<half / 2>(dots);
    }
  }

  /// Sums in a fixed order, and gives all teams the same bits.
  static void across_teams(Vector& vector) {
    constexpr int warps = long_row_threads / 32, count = LANES * per_pack;
    __shared__ Pack of_warps[warps][LANES], of_block[LANES];
    const auto element = [](Pack* packs) -> T& { return reinterpret_cast<T*>(packs)[threadIdx.x]; };
#pragma unroll
    for (int p = 0; p < packs; ++p) {
      Pack& own = vector.held[p];
#pragma unroll
      for (int other = LANES; other < 32; other *= 2) {
        for (T& element : own.at) element += __shfl_xor_sync(~0U, element, other);
      }
      if (threadIdx.x % 32 < LANES) of_warps[threadIdx.x / 32][lane()] = own;
      __syncthreads();
      if (threadIdx.x < count) {
        T total = 0;
        for (Pack* const part : of_warps) total += element(part);
        element(of_block) = total;
      }
      if constexpr (blocks > 1) across_cluster(element(of_block), threadIdx.x < count);
      __syncthreads();
      own = of_block[lane()];
    }
  }

  /// Replaces an element of shared memory by its sum over the cluster's blocks.
  static void across_cluster(T& element, bool exists) {
#if __CUDA_ARCH__ >= 900
    meet_cluster();
    T total = 0;
    for (int block = 0; block < blocks && exists; ++block) {
      const volatile T* theirs;
      asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(&element), "r"(block));
      total += *theirs;
    }
    meet_cluster();
    if (exists) element = total;
#endif
  }

  const RowArguments& a_;
  int row_;
  Int64 begin_;
  unsigned length_;
};

#ifdef short_rows_KERNEL
extern "C" __global__ void __launch_bounds__(short_row_threads, sizeof(Vector) <= 32 ? 4 : 1)
    short_rows(RowArguments arguments) {
  wait_for_turn();
  const Int64 place = arguments.first + (Int64{blockIdx.x} * short_row_threads + threadIdx.x) / LANES;
  if (place >= arguments.end) return;
  Row<1> row(arguments, place);
  run_row<RowTask{TASK}, T>(row, arguments);
}
#elif defined(long_rows_KERNEL)
extern "C" __global__ void __launch_bounds__(long_row_threads) long_rows(RowArguments arguments) {
  wait_for_turn();
  Row<long_row_threads / LANES> row(arguments, arguments.first + blockIdx.x);
  run_row<RowTask{TASK}, T>(row, arguments);
}
#else
extern "C" __global__ void __cluster_dims__(1, huge_row_blocks, 1) __launch_bounds__(long_row_threads)
    huge_rows(RowArguments arguments) {
  wait_for_turn();
  Row<long_row_threads / LANES, huge_row_blocks> row(arguments, arguments.first + blockIdx.x);
  run_row<RowTask{TASK}, T>(row, arguments);
}
#endif
