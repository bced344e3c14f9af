// RDNA2 has no matrix instruction, so a tile product is 64 two-term dot products in each lane.
#pragma once

#include "radeon.h"

namespace {

constexpr bool kOperandsAreFree = false;

template <class Source>
D4R_DEVICE WholeRow left(const Source& x) { return whole_row(x, run_row(0)); }

// The first eight lanes of a half-wave hold the rows that make that half-wave's result columns.
template <class Source>
D4R_DEVICE WholeRow right(const Source& x) { return whole_row(x, run_column() + lane() % kRun); }

D4R_DEVICE WholeRow keys(WholeRow x) { return right(half_wave() ? x.hi : x.lo); }
D4R_DEVICE unsigned key_of(unsigned column) { return column; }
D4R_DEVICE unsigned lane_as_key() { return lane(); }
D4R_DEVICE Array<Half, kRuns> key_sums(Tile x) { return row_sums(x); }

// sums[i] += a . b, with b read from lane i of this half-wave. The compiler would spend an instruction on
// each such read, so the GPU is given the form that includes it. The simulator runs the two apart.
#ifdef D4R_SIM

template <int Column = 0>
D4R_DEVICE void add_dots(Array<float, kRun>& sums, Pair a, int b) {
  constexpr int kRowShare = 0x150;
  const int shared = __builtin_amdgcn_update_dpp(0, b, kRowShare + Column, 0xF, 0xF, true);
  sums[Column] = __builtin_amdgcn_fdot2(bits_as<Pair>(shared), a, sums[Column], false);
  if constexpr (Column + 1 < kRun) add_dots<Column + 1>(sums, a, b);
}

#else

#define D4R_DOT(i) "v_dot2c_f32_f16_dpp %" #i ", %8, %9 row_share:" #i " row_mask:0xf bank_mask:0xf\n"

D4R_DEVICE void add_dots(Array<float, kRun>& sums, Pair a, int b) {
  asm(D4R_DOT(0) D4R_DOT(1) D4R_DOT(2) D4R_DOT(3) D4R_DOT(4) D4R_DOT(5) D4R_DOT(6) D4R_DOT(7)
      : "+&v"(sums[0]), "+&v"(sums[1]), "+&v"(sums[2]), "+&v"(sums[3]),
        "+&v"(sums[4]), "+&v"(sums[5]), "+&v"(sums[6]), "+&v"(sums[7])
      : "v"(b), "v"(a));
}

#endif

D4R_DEVICE WideTile multiply(WholeRow a, WholeRow b, WideTile c) {
  const auto pairs = bits_as<Array<Pair, 8>>(a);
  const auto words = bits_as<Array<int, 8>>(b);
  auto sums = bits_as<Array<float, kRun>>(c);
  D4R_EACH(i, 8) add_dots(sums, pairs[i], words[i]);
  return bits_as<WideTile>(sums);
}
D4R_DEVICE Tile multiply_rounded(WholeRow a, WholeRow b, Tile c) { return narrow(multiply(a, b, widen(c))); }

using software::decode_e4m3;
using software::encode_e4m3;

}  // namespace
