// The nearest centre of each row, from the lower bounds that the tiles of tiles.cu give on tensor cores. Rows
// that are left with more than one candidate go on to distances.cu.
//
// The prelude sets ARCH, STEPS and SLOTS of the SearchPlan, and ONE_CHUNK. A warp keeps a chunk of 16 rows in
// its registers while the centres pass.

#include "learn/kmeans/tiles.cuh"
#include "matrix/cuda/launch_order.cuh"

constexpr int warps = search_threads / 32, slab_words = STEPS * step_words, places = cell_centres / 4;
constexpr int no_score = 0x7F000000;

using Scores = FloatTile[stage_tiles];
using Chunk = HalfTile[STEPS];

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && SLOTS > 0
#include "matrix/cuda/warp_group.cuh"

/// The chunks of all stages, again and again, through a ring in shared memory. The last warp to be done with
/// a slot has it filled again. If there is a slot for each, they stay.
class CentreStream {
 public:
  CentreStream(const SearchArguments& a, int slabs) : tiles_(a.centre_tiles), slabs_(slabs) {
    if (threadIdx.x < min(slabs, SLOTS)) {
      ring().done[threadIdx.x] = 0;
      arrival(threadIdx.x).start(1);
      show_shared_stores();
    }
    __syncthreads();
    if (threadIdx.x < min(slabs, SLOTS)) fill(threadIdx.x, threadIdx.x);
    __syncwarp();
  }

  void multiply(Scores& scores, const Chunk& rows, int slab, bool adds, int /*centres*/, bool comes_again) {
    arrival(slot_).wait(parity_);
    start_as_group(scores, rows, ring().slabs[slot_], adds);
    finish_as_group(scores);
    const bool is_wanted = slabs_ > SLOTS && (comes_again || slab + SLOTS < slabs_);
    if (is_wanted && lane() == 0 && atomicInc(&ring().done[slot_], warps - 1) == warps - 1)
      fill(slot_, slab + SLOTS < slabs_ ? slab + SLOTS : slab + SLOTS - slabs_);
    __syncwarp();
    if (++slot_ < min(slabs_, SLOTS)) return;
    slot_ = 0;
    if (slabs_ > SLOTS) parity_ ^= 1;
  }

 private:
  struct Ring {
    unsigned slabs[SLOTS][slab_words];
    unsigned long long arrivals[SLOTS];
    unsigned done[SLOTS];
  };

  static Ring& ring() {
    extern __shared__ __align__(128) char memory[];
    return *reinterpret_cast<Ring*>(memory);
  }

  static Signal arrival(int slot) { return {shared_address(&ring().arrivals[slot])}; }

  void fill(int slot, int slab) const {
    arrival(slot).arrive_and_expect(4 * slab_words);
    arrival(slot).fetch(shared_address(ring().slabs[slot]), tiles_ + Int64{slab} * slab_words,
                        4 * slab_words);
  }

  const unsigned* tiles_;
  int slabs_, slot_ = 0, parity_ = 0;
};

#else

/// The chunks of all stages, through the cache. Tiles beyond the first `centres` are skipped.
class CentreStream {
 public:
  CentreStream(const SearchArguments& a, int /*slabs*/) : tiles_(a.centre_tiles) {}

  void multiply(Scores& scores, const Chunk& rows, int slab, bool adds, int centres,
                bool /*comes_again*/) const {
    const unsigned* const words = tiles_ + Int64{slab} * slab_words;
    // The warps then find in the cache what one of them has loaded.
    __syncthreads();
#pragma unroll
    for (int tile = 0; tile < stage_tiles; ++tile) {
#pragma unroll
      for (int e = 0; e < 8; ++e) {
        if (!adds) scores[tile].value[e] = tile * 16 < centres ? 0 : __int_as_float(no_score);
      }
      if (tile * 16 >= centres) continue;
#pragma unroll
      for (int step = 0; step < STEPS; ++step) {
        HalfTile right;
#pragma unroll
        for (int pair = 0; pair < 4; ++pair)
          right.pair[pair] = __ldg(words + step * step_words + group_word(tile, pair));
        add_product(scores[tile], rows[step], right);
      }
    }
  }

 private:
  const unsigned* tiles_;
};

#endif

/// What one lane has seen of one row: the least score at each place, and the three cells with the least,
/// whose low bits hold their numbers. Two centres differ in place or in cell, so no second one goes unseen.
/// Scores are compared as integers, three at a time. That misorders only negative ones, which are never ruled
/// out.
class Seen {
 public:
  Seen() {
#pragma unroll
    for (int place = 0; place < places; ++place) least_[place] = no_score;
  }

  void add(const Scores& scores, int half, int stage, int cell_mask) {
    int cells[2]{no_score, no_score};
#pragma unroll
    for (int place = 0; place < places; ++place) {
      const int element = 2 * half + (place & 1) + (place & 2) * 2;
      const int left = __float_as_int(scores[place / 4].value[element]),
                right = __float_as_int(scores[4 + place / 4].value[element]);
      least_[place] = min(least_[place], min(left, right));
      cells[0] = min(cells[0], left), cells[1] = min(cells[1], right);
    }
    cells[0] = (cells[0] & ~cell_mask) | 2 * stage, cells[1] = (cells[1] & ~cell_mask) | (2 * stage + 1);
    const int lower = min(cells[0], cells[1]), upper = max(cells[0], cells[1]);
    third_ = min(third_, min(max(second_, lower), max(first_, upper)));
    second_ = min(second_, min(max(first_, lower), upper));
    first_ = min(first_, lower);
  }

  void decide(const SearchArguments& a, Int64 row, Sizes own, int depth) const {
    const int cell_mask = (1 << a.cell_bits) - 1, cell = first_ & cell_mask;
    const float limit = limit_of(a, cell, own, depth);
    unsigned close = 0;
#pragma unroll
    for (int place = places - 1; place >= 0; --place)
      close = __funnelshift_l(__float_as_int(limit - __int_as_float(least_[place])), close, 1);
    close ^= (1 << places) - 1;
    const bool has_second = __int_as_float(second_) <= limit;
    int candidates = __popc(close) + (has_second ? 1 : 0);
    candidates += __shfl_xor_sync(~0U, candidates, 1);
    candidates += __shfl_xor_sync(~0U, candidates, 2);
    if (row >= a.rows) return;
    if (candidates == 1) {
      if (close != 0) a.labels[row] = centre_at(cell, lane() % 4, __ffs(close) - 1);
      return;
    }
    const int other = has_second ? second_ & cell_mask : cell;
    const bool has_third = __int_as_float(third_) <= limit;
    a.doubts[4 * row + lane() % 4] = {
        static_cast<unsigned short>(close),
        static_cast<unsigned char>(has_third ? 1 : min(cell, other) >> a.group_bits),
        static_cast<unsigned char>(has_third ? 0 : max(cell, other) >> a.group_bits)};
    if (lane() % 4 == 0) a.labels[row] = -1;
  }

 private:
  /// The most that the nearest centre can score, from how far off each lane's best can be.
  float limit_of(const SearchArguments& a, int cell, Sizes own, int depth) const {
    const Sizes* const tiles = a.centre_sizes + 4 * cell;
    const Sizes other = larger_of(larger_of(tiles[0], tiles[1]), larger_of(tiles[2], tiles[3]));
    const float error = own.error * other.length + own.length * other.error +
                        summing_error(depth) * (own.length * own.length + other.length * other.length + 4);
    float limit = (fmaxf(__int_as_float(first_), 0) + 2 * error) * (1 + 0x1p-21F * (1 << a.cell_bits));
    limit = fminf(limit, __shfl_xor_sync(~0U, limit, 1));
    return fminf(limit, __shfl_xor_sync(~0U, limit, 2));
  }

  int least_[places], first_ = no_score, second_ = no_score, third_ = no_score;
};

void load(Chunk& rows, const SearchArguments& a, Int64 chunk) {
  const uint4* const tiles = reinterpret_cast<const uint4*>(a.row_tiles) + chunk * STEPS * 32 + lane();
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    const uint4 words = __ldcg(tiles + step * 32);
    unsigned* const pair = rows[step].pair;
    pair[0] = words.x, pair[1] = words.y, pair[2] = words.z, pair[3] = words.w;
  }
}

extern "C" __global__ void __launch_bounds__(search_threads, 1) search(SearchArguments a) {
  wait_for_turn();
  const int chunks = ONE_CHUNK ? 1 : a.chunks, stages = (a.count + stage_centres - 1) / stage_centres;
  const int items = static_cast<int>(a.end - a.first);
  CentreStream centres(a, stages * chunks);
  const auto tile_of = [first = a.first](int item) { return (first + item) * warps + threadIdx.x / 32; };
  Chunk rows;
  load(rows, a, tile_of(blockIdx.x) * chunks);
  Scores scores{};
#pragma unroll 1
  for (int item = blockIdx.x; item < items; item += gridDim.x) {
    const bool has_next = item + gridDim.x < items;
    const Int64 row = tile_of(item) * 16 + tile_row(0);
    const Sizes sizes[2] = {a.row_sizes[row], a.row_sizes[row + 8]};
    Seen seen[2];
#pragma unroll 1
    for (int stage = 0; stage < stages; ++stage) {
#pragma unroll 1
      for (int chunk = 0; chunk < chunks; ++chunk) {
        centres.multiply(scores, rows, stage * chunks + chunk, chunk > 0, a.count - stage * stage_centres,
                         has_next);
        const bool is_last = chunk + 1 == chunks && stage + 1 == stages;
        if (is_last ? has_next : !ONE_CHUNK)
          load(rows, a,
               tile_of(is_last ? item + gridDim.x : item) * chunks + (chunk + 1 < chunks ? chunk + 1 : 0));
      }
#pragma unroll
      for (int half = 0; half < 2; ++half) seen[half].add(scores, half, stage, (1 << a.cell_bits) - 1);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) seen[half].decide(a, row + 8 * half, sizes[half], chunks * STEPS);
  }
}
