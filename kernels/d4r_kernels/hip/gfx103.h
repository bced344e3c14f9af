// RDNA2 has no matrix instruction, so a tile product is 64 two-term dot products in each lane.
#pragma once

#include "radeon.h"

namespace {

template <class Source>
D4R_DEVICE WholeRow left(const Source& x) { return whole_row(x, run_row(0)); }

// The first eight lanes of a half-wave hold the rows that make that half-wave's result columns.
template <class Source>
D4R_DEVICE WholeRow right(const Source& x) { return whole_row(x, run_column() + lane() % kRun); }

template <int Column = 0>
D4R_DEVICE void add_terms(WideTile& sums, Pair a, int b) {
  constexpr int kRowShare = 0x150;  // reads one lane of this half-wave
  const int shared = __builtin_amdgcn_update_dpp(0, b, kRowShare + Column, 0xF, 0xF, true);
  sums[Column] = __builtin_amdgcn_fdot2(a, bits_as<Pair>(shared), sums[Column], false);
  if constexpr (Column + 1 < kRun) add_terms<Column + 1>(sums, a, b);
}

// Inlined, a layer's hundreds of products would overflow the instruction cache.
D4R_CALLED WideTile multiply_words(Vector<int, 8> a, Vector<int, 8> b, WideTile c) {
  D4R_EACH(i, 8) add_terms(c, bits_as<Pair>(int(a[i])), b[i]);
  return c;
}

D4R_DEVICE WideTile multiply(WholeRow a, WholeRow b, WideTile c) {
  return multiply_words(bits_as<Vector<int, 8>>(a), bits_as<Vector<int, 8>>(b), c);
}
D4R_DEVICE Tile multiply_rounded(WholeRow a, WholeRow b, Tile c) { return narrow(multiply(a, b, widen(c))); }

using software::decode_e4m3;
using software::encode_e4m3;

}  // namespace
