// NVIDIA tensor cores, by two mma.sync instructions of 16 x 8 results each.
//
// The hardware gives lane 4g + t rows g and g + 8, and columns 2t, 2t + 1, 2t + 8 and 2t + 9. A product does
// not care what rows and columns are called, so both are renumbered alike to make those columns 4t to 4t + 3.
// Four lanes then read or write one whole 32-byte sector of a token.
#pragma once

#include "tile.h"

namespace {

constexpr bool kOperandsAreFree = true;
constexpr int kRuns = 2;
constexpr int kRun = 4;
constexpr bool kRoundingIsFree = true;  // and an f16 accumulator takes half the registers
constexpr bool kUnrollsRounds = true;   // so that one round's weights load while the one before it computes

D4R_DEVICE unsigned run_row(int run) { return lane() / 8 * 4 + 2 * run + lane() / 4 % 2; }
D4R_DEVICE unsigned run_column() { return lane() % 4 * kRun; }
D4R_DEVICE unsigned lane_holding(unsigned row) { return row / 4 * 8 + row % 2 * 4 + lane() % 4; }

using Fragment = Vector<Word, 4>;

// The instruction's first operand and its result alternate between the two runs.
D4R_DEVICE Fragment right(Tile x) { return bits_as<Fragment>(x); }
D4R_DEVICE Fragment left(Tile x) { return right(x).xzyw; }
D4R_DEVICE Tile stow(Tile x) { return bits_as<Tile>(left(x)); }
template <bool Constant>
D4R_DEVICE Fragment right(const Stored<Tile, Constant>& x) {
  return bits_as<Fragment>(x.of_lane(lane()));
}
template <bool Constant>
D4R_DEVICE Fragment left(const Stored<Tile, Constant>& x) {
  return right(x);
}  // it was stowed

D4R_DEVICE Fragment keys(Fragment x) { return x.xzyw; }

D4R_DEVICE WideTile multiply(Fragment a, Fragment b, WideTile c) {
  c.s0145 = ptx_mma_f32(a, b.lo, c.s0145);
  c.s2367 = ptx_mma_f32(a, b.hi, c.s2367);
  return c;
}

D4R_DEVICE Tile multiply_rounded(Fragment a, Fragment b, Tile c) {
  Fragment sums = bits_as<Fragment>(c);
  sums.even = ptx_mma_f16(a, b.lo, sums.even);
  sums.odd = ptx_mma_f16(a, b.hi, sums.odd);
  return bits_as<Tile>(sums);
}

D4R_DEVICE Pair plus_lane(Pair x, int mask) {
  return x + bits_as<Pair>(ptx_shuffle_xor(bits_as<int>(x), mask));
}

D4R_DEVICE Array<Half, kRuns> row_sums(Tile x) {
  const auto pairs = bits_as<Pairs>(x);
  Array<Half, kRuns> sums;
  D4R_EACH(run, kRuns) {
    const Pair total = plus_lane(plus_lane(pairs[2 * run], 2) + plus_lane(pairs[2 * run + 1], 2), 1);
    sums[run] = total[0] + total[1];
  }
  return sums;
}

D4R_DEVICE unsigned key_of(unsigned column) { return column; }
D4R_DEVICE unsigned lane_as_key() { return lane(); }
D4R_DEVICE Array<Half, kRuns> key_sums(Tile x) { return row_sums(x); }

D4R_DEVICE Pair decode_e4m3(Word codes) { return bits_as<Pair>(ptx_from_e4m3(codes)); }
D4R_DEVICE Word encode_e4m3(Pair low, Pair high) {
  return ptx_to_e4m3(bits_as<Word>(low)) | Word(ptx_to_e4m3(bits_as<Word>(high))) << 16;
}
D4R_DEVICE Pair round_to_e4m3(Pair x) { return decode_e4m3(ptx_to_e4m3(bits_as<Word>(x))); }

}  // namespace
