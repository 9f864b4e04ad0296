#pragma once

// 16-bit numbers, held as their bits. NaN never becomes 0xFFFF.

namespace anymat::recurrent {

struct Float16 {
  static unsigned short from(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits == 0xFFFF ? 0x7FFF : bits;
  }

  /// From sm_80 on.
  static unsigned pair(float low, float high) {
    unsigned bits;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
  }

  static float to_float(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

struct Bfloat16 {
  /// To the nearest, and from a tie to the even one.
  static unsigned short from(float value) {
    const unsigned bits = __float_as_uint(value);
    return value == value ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : 0x7FFF;
  }

  static unsigned pair(float low, float high) {
    unsigned bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
  }

  static float to_float(unsigned short bits) { return __uint_as_float(unsigned{bits} << 16); }
};

/// The hardware's, from sm_75 on. Its relative error, 2^-11, is that of rounding to float16.
inline float quick_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Eight of them.
struct alignas(16) Piece {
  unsigned pair[4];
};

/// Of value_of(0) to value_of(7).
template <class Format, class ValueOf>
Piece make_piece(const ValueOf& value_of) {
  Piece piece;
#pragma unroll
  for (int i = 0; i < 4; ++i)
    piece.pair[i] = Format::from(value_of(2 * i)) | unsigned{Format::from(value_of(2 * i + 1))} << 16;
  return piece;
}

}  // namespace anymat::recurrent
