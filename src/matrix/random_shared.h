#pragma once

// Counter-based random numbers, for the host compiler and NVRTC alike: so nothing is included.

namespace anymat {

static_assert(sizeof(unsigned) == 4 && sizeof(unsigned long long) == 8);

struct RandomWords {
  unsigned word[4];
};

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), with the counter (position, stream).
constexpr RandomWords philox(unsigned long long seed, unsigned long long stream,
                             unsigned long long position) {
  auto c0 = static_cast<unsigned>(position), c1 = static_cast<unsigned>(position >> 32);
  auto c2 = static_cast<unsigned>(stream), c3 = static_cast<unsigned>(stream >> 32);
  auto k0 = static_cast<unsigned>(seed), k1 = static_cast<unsigned>(seed >> 32);
  for (int round = 0; round < 10; ++round) {
    const unsigned long long p0 = 0xD2511F53ULL * c0, p1 = 0xCD9E8D57ULL * c2;
    c0 = static_cast<unsigned>(p1 >> 32) ^ c1 ^ k0;
    c2 = static_cast<unsigned>(p0 >> 32) ^ c3 ^ k1;
    c1 = static_cast<unsigned>(p1);
    c3 = static_cast<unsigned>(p0);
    k0 += 0x9E3779B9U;
    k1 += 0xBB67AE85U;
  }
  return {{c0, c1, c2, c3}};
}

/// How many numbers one position of the stream gives.
template <class T>
constexpr int draws_per_position = 16 / sizeof(T);

/// A number in (0, 1] with all the bits that T holds, or with `from_zero` 1 less that.
template <class T>
constexpr T uniform_draw(const RandomWords& bits, int index, bool from_zero) {
  T draw = 0;
  if constexpr (sizeof(T) == 4) {
    draw = static_cast<T>(static_cast<int>(bits.word[index] >> 8) + 1) * T(0x1p-24);
  } else {
    const unsigned long long high = bits.word[2 * index], low = bits.word[2 * index + 1];
    draw = static_cast<T>(static_cast<long long>(high << 21 | low >> 11) + 1) * T(0x1p-53);
  }
  return from_zero ? 1 - draw : draw;
}

/// Turns two numbers in (0, 1] into two normal ones (Box and Muller, 1958). V is a scalar or a batch.
template <class V>
void make_normal(V& first, V& second) {
  const V radius = sqrt(V(-2) * log(first));
#ifdef __CUDACC_RTC__
  // Half the work of the lines below, as it needs no reduction of the angle.
  sincospi(2 * second - 1, &second, &first);
  first *= radius;
  second *= radius;
#else
  const V angle = V(6.283185307179586) * (second - V(0.5));
  first = radius * cos(angle);
  second = radius * sin(angle);
#endif
}

/// A random order of 0 to count - 1 that is computed, not stored: a Feistel network on the two
/// digits of an index, repeated in the rare case that it lands past the end.
struct Shuffle {
  unsigned long long count;
  unsigned high_base, low_base;
  RandomWords keys;

  static constexpr Shuffle of(long long count, unsigned long long seed, unsigned long long stream) {
    unsigned long long low_base = 1;
    while (low_base * low_base * 4 <= static_cast<unsigned long long>(count)) low_base *= 2;
    return {static_cast<unsigned long long>(count), static_cast<unsigned>((count + low_base - 1) / low_base),
            static_cast<unsigned>(low_base), philox(seed, stream, 0)};
  }

  constexpr long long operator()(long long index) const {
    auto high = static_cast<unsigned>(index / low_base), low = static_cast<unsigned>(index) & (low_base - 1);
    unsigned long long place = 0;
    do {
      high = stir(high, high_base, low, keys.word[0]);
      low = stir(low, low_base, high, keys.word[1]);
      high = stir(high, high_base, low, keys.word[2]);
      low = stir(low, low_base, high, keys.word[3]);
      place = static_cast<unsigned long long>(high) * low_base + low;
    } while (place >= count);
    return static_cast<long long>(place);
  }

  /// Adds a hash of the other digit to `digit`, modulo `base`.
  static constexpr unsigned stir(unsigned digit, unsigned base, unsigned other, unsigned key) {
    unsigned hash = (other ^ key) * 0x9E3779B1U;
    hash = (hash ^ hash >> 15) * 0x85EBCA6BU;
    digit += static_cast<unsigned>(static_cast<unsigned long long>(hash) * base >> 32);
    return digit >= base ? digit - base : digit;
  }
};

}  // namespace anymat
