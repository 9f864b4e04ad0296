// Kernels that move, mark or count, one item at a time.

#include "matrix/cuda/launch_order.cuh"
#include "matrix/sparse/arguments_shared.h"
#include "matrix/sparse/bfloat16_shared.h"

using namespace anymat;
using namespace anymat::sparse;

Offset load_word(const void* from, Offset place, int bytes) {
  return bytes == 8 ? static_cast<const Offset*>(from)[place] : static_cast<const int*>(from)[place];
}

void store_word(void* to, Offset place, int bytes, Offset word) {
  if (bytes == 8) {
    static_cast<Offset*>(to)[place] = word;
  } else {
    static_cast<int*>(to)[place] = static_cast<int>(word);
  }
}

/// Stores word_of(item), which is called in rising order, for this thread's items: all loads before any
/// store.
template <class WordOf>
void fill(const MoveArguments& arguments, const WordOf& word_of) {
  wait_for_turn();
  const Offset warp = (Offset{blockIdx.x} * block_threads + threadIdx.x) / 32;
  const Offset first = arguments.first + warp * 32 * items_per_thread + threadIdx.x % 32;
  Offset words[items_per_thread];
#pragma unroll
  for (int i = 0; i < items_per_thread; ++i)
    words[i] = first + i * 32 < arguments.end ? word_of(first + i * 32) : 0;
#pragma unroll
  for (int i = 0; i < items_per_thread; ++i) {
    if (first + i * 32 < arguments.end)
      store_word(arguments.out, first + i * 32, arguments.element_bytes, words[i]);
  }
}

/// The row of a nonzero. It is looked for near `last`, that of an earlier one, if there was one.
Offset next_row(const MoveArguments& arguments, Offset last, Offset nonzero) {
  if (last < 0) return row_of(arguments.offsets, 0, arguments.rows, nonzero);
  Offset reach = 1;
  while (last + reach < arguments.rows && arguments.offsets[last + reach] <= nonzero) reach *= 2;
  return row_of(arguments.offsets, last + reach / 2,
                last + reach < arguments.rows ? last + reach : arguments.rows, nonzero);
}

extern "C" __global__ void gather(MoveArguments arguments) {
  fill(arguments, [&](Offset i) {
    return load_word(arguments.from, load_word(arguments.places, i, arguments.place_bytes),
                     arguments.element_bytes);
  });
}

extern "C" __global__ void find_rows(MoveArguments arguments) {
  Offset row = -1;
  fill(arguments, [&](Offset k) { return row = next_row(arguments, row, k); });
}

extern "C" __global__ void copy_rows(MoveArguments arguments) {
  Offset row = -1;
  fill(arguments, [&](Offset k) {
    row = next_row(arguments, row, k);
    const Offset start = static_cast<const Offset*>(arguments.places)[row];
    return load_word(arguments.from, start + k - arguments.offsets[row], arguments.element_bytes);
  });
}

extern "C" __global__ void expand(MoveArguments arguments) {
  wait_for_turn();
  const Offset k = arguments.first + Offset{blockIdx.x} * block_threads + threadIdx.x;
  if (k >= arguments.end) return;
  const Offset row = row_of(arguments.offsets, 0, arguments.rows, k);
  store_word(arguments.out, row * arguments.cols + static_cast<const int*>(arguments.places)[k],
             arguments.element_bytes, load_word(arguments.from, k, arguments.element_bytes));
}

extern "C" __global__ void round_rows(RoundArguments arguments) {
  wait_for_turn();
  const Offset item = arguments.first + Offset{blockIdx.x} * block_threads + threadIdx.x;
  if (item >= arguments.end) return;
  const Offset row = item / arguments.packs;
  const int col = (item - row * arguments.packs) * rounded_pack;
  const float* const from = arguments.from + row * arguments.pitch + col;
  RoundedPack<rounded_pack> pack;
#pragma unroll
  for (int i = 0; i < rounded_pack; i += 4) {
    const int left = arguments.cols - col - i;
    const auto at = [&](int j) { return j < left ? from[i + j] : 0; };
    const float4 some = left >= 4 && reinterpret_cast<Offset>(from) % 16 == 0
                            ? *reinterpret_cast<const float4*>(from + i)
                            : float4{at(0), at(1), at(2), at(3)};
    pack.pairs[i / 2] = pair_of(some.x, some.y), pack.pairs[i / 2 + 1] = pair_of(some.z, some.w);
  }
  static_cast<RoundedPack<rounded_pack>*>(arguments.out)[item] = pack;
}

extern "C" __global__ void mark_chunks(MarkArguments arguments) {
  wait_for_turn();
  const Offset chunk = arguments.first + Offset{blockIdx.x} * block_threads + threadIdx.x;
  if (chunk < arguments.end)
    arguments.pieces.mark(chunk, arguments.rows, arguments.cols, arguments.chunk_rows, arguments.keys);
}

/// The first key to ask for one of a block's slots is counted there, so common keys rarely meet in memory.
extern "C" __global__ void count_keys(CountArguments arguments) {
  constexpr int slots = 2048;
  __shared__ int owners[slots], counts[slots];
  for (int slot = threadIdx.x; slot < slots; slot += block_threads) owners[slot] = -1, counts[slot] = 0;
  wait_for_turn();
  __syncthreads();
  const Offset first = arguments.first + Offset{blockIdx.x} * keys_per_histogram + threadIdx.x;
  for (int done = 0; done < keys_per_histogram; done += items_per_thread * block_threads) {
    Offset keys[items_per_thread];
#pragma unroll
    for (int i = 0; i < items_per_thread; ++i) {
      const Offset at = first + done + i * block_threads;
      keys[i] = at < arguments.end ? load_word(arguments.keys, at, arguments.key_bytes) : -1;
    }
#pragma unroll
    for (int i = 0; i < items_per_thread; ++i) {
      if (keys[i] < 0 || keys[i] >= arguments.count) continue;
      const int key = keys[i], slot = (key ^ key / slots) % slots;
      const int owner = atomicCAS(&owners[slot], -1, key);
      if (owner == -1 || owner == key) {
        atomicAdd(&counts[slot], 1);
      } else {
        atomicAdd(&arguments.out[key], 1ULL);
      }
    }
  }
  __syncthreads();
  for (int slot = threadIdx.x; slot < slots; slot += block_threads) {
    if (counts[slot] > 0)
      atomicAdd(&arguments.out[owners[slot]], static_cast<unsigned long long>(counts[slot]));
  }
}
