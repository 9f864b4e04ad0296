// Large calls that are not fused. The prelude sets ELEMENT, and the ENTRY that is to be compiled.

#include "matrix/cuda/elements.cuh"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;

namespace entries {

/// A thread has four elements in flight, a block's width apart: it calls use(row, col, get(row, col)).
template <class Get, class Use>
void for_each_element(Int64 rows, Int64 cols, const Get& get, const Use& use) {
  wait_for_turn();
  for (Int64 row = blockIdx.y * blockDim.y + threadIdx.y; row < rows; row += gridDim.y * blockDim.y) {
    for (Int64 first = blockIdx.x * blockDim.x * 4 + threadIdx.x; first < cols;
         first += gridDim.x * blockDim.x * 4) {
      decltype(get(0, 0)) values[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (first + i * blockDim.x < cols) values[i] = get(row, first + i * blockDim.x);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (first + i * blockDim.x < cols) use(row, first + i * blockDim.x, values[i]);
      }
    }
  }
}

template <class Body>
void for_each_element(Int64 rows, Int64 cols, const Body& body) {
  for_each_element(
      rows, cols, [](Int64, Int64) { return 0; }, [&](Int64 row, Int64 col, int) { body(row, col); });
}

template <class Real>
void draw(const Call& call) {
  if constexpr (is_real<Real>) {
    constexpr int each = draws_per_position<Real>;
    wait_for_turn();
    for (Int64 position = blockIdx.x * blockDim.x + threadIdx.x;
         position * each < call.cols && threadIdx.y == 0; position += gridDim.x * blockDim.x) {
      draw_position<Real>(call, position);
    }
  } else {
    const Shuffle shuffle = Shuffle::of(call.depth, call.a().bits, call.b().bits);
    for_each_element(1, call.cols, [&](Int64, Int64 i) {
      static_cast<Int64*>(call.out().address)[i] = shuffle(call.c().bits + i);
    });
  }
}

/// The stream runs down each column, and the next column starts `depth` numbers later. A thread takes some of
/// the positions that reach into its column.
template <class Real>
void draw_down(const Call& call) {
  constexpr int each = draws_per_position<Real>;
  const Int64 pitch = call.out().row_stride;
  wait_for_turn();
  for (Int64 col = blockIdx.x * blockDim.x + threadIdx.x; col < call.cols; col += gridDim.x * blockDim.x) {
    const unsigned long long top = call.c().bits + col * call.depth;
    const int step = blockIdx.y * blockDim.y + threadIdx.y, steps = gridDim.y * blockDim.y;
    unsigned long long position = top / each + step;
    Int64 first = Int64{step} * each - static_cast<int>(top % each);
    for (; first < call.rows; first += Int64{steps} * each, position += steps) {
      const Draws<Real> values = draws_at<Real>(call, position);
      Real* out = static_cast<Real*>(call.out().address) + first * pitch + col;
      if (first >= 0 && first + each <= call.rows) {
#pragma unroll
        for (int i = 0; i < each; ++i, out += pitch) *out = values.at[i];
      } else {
#pragma unroll
        for (int i = 0; i < each; ++i, out += pitch) {
          if (first + i >= 0 && first + i < call.rows) *out = values.at[i];
        }
      }
    }
  }
}

template <class Element>
void multiply(const Call& call) {
  for_each_element(call.rows, call.cols,
                   [&](Int64 row, Int64 col) { multiply_element<Element>(call, row, col); });
}

template <class Element>
void take(const Call& call, Element missing = missing_value<Element>()) {
  for_each_element(
      call.rows, call.cols,
      [&](Int64 row, Int64 col) {
        const Int64 index = index_at(call, row, col);
        return index < 0 ? missing
                         : static_cast<const Element*>(
                               call.a().address)[call.a().offset(row, col) + index * call.a().bits];
      },
      [&](Int64 row, Int64 col, Element value) {
        static_cast<Element*>(call.out().address)[call.out().offset(row, col)] = value;
      });
}

template <class Element>
void take_packs(const Call& call) {
  struct {
    Element at[16 / sizeof(Element)];
  } missing;
  for (Element& element : missing.at) element = missing_value<Element>();
  take<uint4>(call, from_bits<uint4>(missing));
}

// For a put, view c has a number for each place that an index can name, and the first ticket in its bits.
// claim() leaves there the ticket of the last position that names it, and put() writes from that one alone.

inline unsigned long long ticket_of(const Call& call, Int64 row, Int64 col) {
  return call.c().bits + (call.b().col_stride != 0 ? col : call.b().row_stride != 0 ? row : 0);
}

template <class Element>
void claim(const Call& call) {
  for_each_element(call.rows, call.cols, [&](Int64 row, Int64 col) {
    atomicMax(static_cast<unsigned long long*>(call.c().address) + index_at(call, row, col),
              ticket_of(call, row, col));
  });
}

template <class Element>
void put(const Call& call) {
  struct Move {
    Int64 index;
    bool wins;
    Element value;
  };
  for_each_element(
      call.rows, call.cols,
      [&](Int64 row, Int64 col) {
        const Int64 index = index_at(call, row, col);
        return Move{
            index,
            static_cast<const unsigned long long*>(call.c().address)[index] == ticket_of(call, row, col),
            static_cast<const Element*>(call.a().address)[call.a().offset(row, col)]};
      },
      [&](Int64 row, Int64 col, const Move& move) {
        if (move.wins)
          static_cast<Element*>(
              call.out().address)[call.out().offset(row, col) + move.index * call.out().bits] = move.value;
      });
}

template <class Element>
void put_packs(const Call& call) {
  put<uint4>(call);
}

}  // namespace entries

extern "C" __global__ void ENTRY(Call call) { entries::ENTRY<ELEMENT>(call); }
