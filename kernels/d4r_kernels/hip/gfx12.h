// RDNA4. A result is already laid out as an operand, in f16 or in FP8.
#pragma once

#include "radeon.h"

namespace {

constexpr bool kOperandsAreFree = true;

template <class Part>
D4R_DEVICE Part left(const Part& x) {
  return x;
}
template <class Part, bool Constant>
D4R_DEVICE Part left(const Stored<Part, Constant>& x) {
  return x.of_lane(lane());
}
template <class Source>
D4R_DEVICE auto right(const Source& x) {
  return left(x);
}

template <class Source>
D4R_DEVICE auto keys(const Source& x) {
  return left(x);
}
D4R_DEVICE unsigned key_of(unsigned column) { return column; }
D4R_DEVICE unsigned lane_as_key() { return lane(); }
D4R_DEVICE Array<Half, kRuns> key_sums(Tile x) { return row_sums(x); }

// WMMA gives a lane one column of its result, so the transposed product leaves it one of our rows.
D4R_DEVICE WideTile multiply(Tile a, Tile b, WideTile c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(b, a, c);
}
D4R_DEVICE Tile multiply_rounded(Tile a, Tile b, Tile c) { return narrow(multiply(a, b, widen(c))); }

#if D4R_FP8

using Fp8Tile = Vector<int, 2>;

D4R_DEVICE WideTile multiply(Fp8Tile a, Fp8Tile b, WideTile c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(b, a, c);
}

D4R_DEVICE Pair decode_e4m3(Word codes) {
  return __builtin_convertvector(__builtin_amdgcn_cvt_pk_f32_fp8(codes, false), Pair);
}

D4R_DEVICE Word encode_e4m3(Pair low, Pair high) {
  // The instruction turns overflow into NaN.
  low = limit(low, kLargestE4m3);
  high = limit(high, kLargestE4m3);
  const int codes = __builtin_amdgcn_cvt_pk_fp8_f32(low[0], low[1], 0, false);
  return __builtin_amdgcn_cvt_pk_fp8_f32(high[0], high[1], codes, true);
}

#else

using software::decode_e4m3;
using software::encode_e4m3;

#endif

}  // namespace
