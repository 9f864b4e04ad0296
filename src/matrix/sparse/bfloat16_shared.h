#pragma once

// bfloat16 is the upper half of a float32. A word holds two, the earlier one in its lower half.

namespace anymat::sparse {

/// x with 8 significant bits, by Veltkamp's splitting. V is float, or a Matrix of it.
template <class V>
V to_8_bits(const V& x) {
  const V shifted = x * 65537.0F;
  return shifted - (shifted - x);
}

/// Rows of bfloat16 are padded with zeros to a multiple of this, which is one load.
constexpr int rounded_pack = 8;

#ifdef __CUDACC_RTC__
inline unsigned pair_of(float first, float second) {
  return __byte_perm(__float_as_uint(to_8_bits(first)), __float_as_uint(to_8_bits(second)), 0x7632);
}

template <int count>
struct alignas(2 * count) RoundedPack {
  float operator[](int i) const {
    return __uint_as_float(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xFFFF0000);
  }

  unsigned pairs[count / 2];
};
#endif

}  // namespace anymat::sparse
