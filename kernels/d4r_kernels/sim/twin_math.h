// Lane-local arithmetic for twins, which have no C library.
#pragma once
#include "contract.h"

namespace sim {

// `Like<U, T>` has T's shape, scalar or vector, and elements of type U.
template <class U, class T>
struct Reshaped {
  using Type = U;
  using Element = T;
};

template <class U, class T, int N>
struct Reshaped<U, Vector<T, N>> {
  using Type = Vector<U, N>;
  using Element = T;
};

template <class U, class T>
using Like = typename Reshaped<U, T>::Type;
template <class T>
constexpr bool HOLDS_HALVES = __is_same(typename Reshaped<float, T>::Element, half);

template <class U, class T>
inline Like<U, T> convert(T x) {
  if constexpr (__is_arithmetic(T))
    return U(x);
  else
    return __builtin_convertvector(x, Like<U, T>);
}

// On f16 values the compiler would call the C library once per element for a minimum, a maximum or
// a fused multiply-add, so they are built from other operations.

// The bits are compared as integers. A NaN loses to a number.
template <class T>
inline T maximum(T a, T b) {
  if constexpr (HOLDS_HALVES<T>) {
    using Bits = Like<short, T>;
    constexpr short MAGNITUDE = 0x7FFF, INFINITE = 0x7C00;
    auto rank = [](Bits bits) -> Bits {
      return (bits & MAGNITUDE) > INFINITE ? Bits(~MAGNITUDE) : bits ^ (bits >> 15 & MAGNITUDE);
    };
    const Bits first = __builtin_bit_cast(Bits, a), second = __builtin_bit_cast(Bits, b);
    return __builtin_bit_cast(T, Bits(rank(first) > rank(second) ? first : second));
  } else {
    return __builtin_elementwise_maxnum(a, b);
  }
}

template <class T>
inline T minimum(T a, T b) {
  return -maximum<T>(-a, -b);
}

template <class T>
inline T fused_multiply_add(T a, T b, T c) {
  if constexpr (HOLDS_HALVES<T>) {
    // The product is exact in f32, and the sum is not. Rounding the sum to odd keeps the trace
    // of its error that the one rounding to f16 needs.
    using Bits = Like<int, T>;
    const auto product = convert<float>(a) * convert<float>(b), addend = convert<float>(c);
    const auto sum = product + addend, rounded_addend = sum - product;
    const auto error = (product - (sum - rounded_addend)) + (addend - rounded_addend);
    const Bits bits = __builtin_bit_cast(Bits, sum);
    const Bits toward_zero = bits + ((bits ^ __builtin_bit_cast(Bits, error)) >> 31);
    return convert<half>(__builtin_bit_cast(Like<float, T>, error < 0 || error > 0 ? toward_zero | 1 : bits));
  } else {
    return __builtin_elementwise_fma(a, b, c);
  }
}

// Good to the last bit or so of an f32, like the hardware's.
inline float exp2(float x) {
  if (x != x) return x;
  const double limited = x < -160 ? -160 : x > 130 ? 130 : x;
  const double whole = __builtin_floor(limited + 0.5), power = (limited - whole) * 0.6931471805599453;
  double series = 1;
#pragma unroll
  for (int term = 8; term; term--) series = 1 + series * power * (1.0 / term);
  return float(series * __builtin_bit_cast(double, u64(1023 + int(whole)) << 52));
}

inline Vector<half, 2> exp2_of_pair(Vector<half, 2> x) { return {half(exp2(x[0])), half(exp2(x[1]))}; }

// Rounds to nearest, ties to even. What rounds above 448 becomes NaN, as on RDNA4.
inline u32 encode_e4m3(float x) {
  const u32 bits = __builtin_bit_cast(u32, x), sign = bits >> 24 & 0x80, magnitude = bits & 0x7FFFFFFF;
  if (!(__builtin_fabsf(x) <= 464)) return sign | 0x7F;
  if (__builtin_fabsf(x) < 0x1p-6f) return sign | u32(__builtin_rintf(__builtin_fabsf(x) * 0x1p9f));
  const u32 rounded = magnitude + 0x7FFFF + (magnitude >> 20 & 1);
  return sign | ((rounded >> 20) - ((127 - 7) << 3));
}

inline Vector<float, 2> widen_pair(u32 pair) {
  return convert<float>(__builtin_bit_cast(Vector<half, 2>, pair));
}
inline u32 narrow_pair(Vector<float, 2> pair) { return __builtin_bit_cast(u32, convert<half>(pair)); }

}  // namespace sim

#define __builtin_elementwise_minnum sim::minimum
#define __builtin_elementwise_maxnum sim::maximum
#define __builtin_elementwise_exp2 sim::exp2_of_pair
#define __builtin_elementwise_fma sim::fused_multiply_add
