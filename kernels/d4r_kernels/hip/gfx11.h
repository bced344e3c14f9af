// RDNA3 and RDNA3.5. WMMA wants whole rows, the same in both half-waves.
#pragma once

#include "radeon.h"

namespace {

constexpr bool kOperandsAreFree = false;

template <class Source>
D4R_DEVICE WholeRow left(const Source& x) {
  return whole_row(x, run_row(0));
}

// WMMA deals the results of this operand's lanes to the half-waves in turn. Dealing the rows out the same
// way leaves each half-wave with eight neighbouring columns, as on every other Radeon.
template <class Source>
D4R_DEVICE WholeRow right(const Source& x) {
  return whole_row(x, lane() % 2 * kRun + run_row(0) / 2);
}

// Rows that are not dealt out need no exchange. The lower half-wave then gets the even keys.
D4R_DEVICE WholeRow keys(WholeRow x) { return x; }
D4R_DEVICE unsigned key_of(unsigned column) { return column % kRun * 2 + column / kRun; }
D4R_DEVICE unsigned lane_as_key() { return lane_holding(lane() % 2 * kRun + run_row(0) / 2); }

D4R_DEVICE Array<Half, kRuns> key_sums(Tile x) {
  const auto folded = x.lo + x.hi;
  const Pair total = Pair((folded[0] + folded[1]) + (folded[2] + folded[3]));
  const Pair other = bits_as<Pair>(__builtin_amdgcn_ds_bpermute(4 * (lane() ^ kSide), bits_as<int>(total)));
  return {{total[0] + other[0]}};
}

// WMMA gives a lane one column of its result, so the transposed product leaves it one of our rows.
D4R_DEVICE WideTile multiply(WholeRow a, WholeRow b, WideTile c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(b, a, c);
}
D4R_DEVICE Tile multiply_rounded(WholeRow a, WholeRow b, Tile c) { return narrow(multiply(a, b, widen(c))); }

using software::decode_e4m3;
using software::encode_e4m3;

}  // namespace
