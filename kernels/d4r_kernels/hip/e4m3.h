// Conversions between f16 and e4m3, for GPUs with no instruction for them.
// An e4m3 code is the top of the f16 that holds the same value divided by 256, subnormals included.
#pragma once

#include "tile.h"

namespace {

constexpr Half kLargestE4m3 = 448;

namespace software {

constexpr Word kSigns = 0x80008000;
constexpr Word kExponents = 0x7C007C00;

// The nearest e4m3 values, ties to even, saturating.
D4R_DEVICE Pair round_to_e4m3(Pair x) {
  const Pair size = __builtin_elementwise_minnum(__builtin_elementwise_abs(x), Pair(kLargestE4m3));
  const Pair binade = at_least(bits_as<Pair>(bits_as<Word>(size) & kExponents), Half(0x1p-6));
  // Beside a number 128 times its binade, an f16 keeps exactly three mantissa bits.
  const Pair ballast = binade * Half(128);
  const Pair rounded = (size + ballast) - ballast;
  return bits_as<Pair>(bits_as<Word>(rounded) | (bits_as<Word>(x) & kSigns));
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
