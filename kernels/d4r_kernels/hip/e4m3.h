// Conversions between f16 and e4m3, for GPUs with no instruction for them.
// An e4m3 code is the top of the f16 that holds the same value divided by 256, subnormals included.
#pragma once

#include "tile.h"

namespace {

constexpr Half kLargestE4m3 = 448;

namespace software {

// The nearest e4m3 values, ties to even, saturating.
D4R_DEVICE Pair round_to_e4m3(Pair x) {
  using Bits = Vector<unsigned short, 2>;
  constexpr unsigned short kExponent = 0x7C00, kLeastNormal = 0x2400;  // of e4m3, 2^-6
  const Pair limited = limit(x, kLargestE4m3);
  const Bits exponent = bits_as<Bits>(limited) & kExponent;
  const Pair binade = bits_as<Pair>(__builtin_elementwise_max(exponent, Bits(kLeastNormal)));
  // Added to 192 times its binade, a value of either sign keeps exactly three mantissa bits.
  const Pair shifted = __builtin_elementwise_fma(binade, Pair(192), limited);
  const Pair rounded = __builtin_elementwise_fma(binade, Pair(-192), shifted);
  return bits_as<Pair>(bits_as<Word>(rounded) | (bits_as<Word>(x) & kSigns));  // a zero keeps its sign
}

// The two codes in the low half of a word.
D4R_DEVICE Pair decode_e4m3(Word codes) {
  const Word spread = (codes & 0xFF) << 8 | (codes & 0xFF00) << 16;
  return bits_as<Pair>((spread & kSigns) | (spread & ~kSigns) >> 1) * Half(256);
}

D4R_DEVICE Word encode_pair(Pair x) {
  const Word scaled = bits_as<Word>(round_to_e4m3(x) * Half(0x1p-8));
  const Word spread = (scaled & kSigns) | scaled << 1;
  return (spread >> 8 & 0xFF) | (spread >> 16 & 0xFF00);
}

D4R_DEVICE Word encode_e4m3(Pair low, Pair high) { return encode_pair(low) | encode_pair(high) << 16; }

}  // namespace software
}  // namespace
