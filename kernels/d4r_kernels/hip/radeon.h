// What all Radeons share. Lane l holds row l % 16 of a tile: the lower half-wave columns 0 to 7,
// and the upper one columns 8 to 15.
#pragma once

#include "e4m3.h"

namespace {

constexpr int kRuns = 1;
constexpr int kRun = 8;
constexpr bool kRoundingIsFree = false;
constexpr bool kUnrollsRounds = false;  // a layer would outgrow both the registers and the instruction cache

D4R_DEVICE unsigned half_wave() { return lane() / kSide; }
D4R_DEVICE unsigned run_row(int) { return lane() % kSide; }
D4R_DEVICE unsigned run_column() { return half_wave() * kRun; }
D4R_DEVICE unsigned lane_holding(unsigned row) { return half_wave() * kSide + row; }

template <class Part>
D4R_DEVICE Part stow(Part x) {
  return x;
}

D4R_DEVICE Tile from_lane(Tile x, unsigned source) {
  auto words = bits_as<Array<int, 4>>(x);
  D4R_EACH(i, 4) words[i] = __builtin_amdgcn_ds_bpermute(4 * source, words[i]);
  return bits_as<Tile>(words);
}

D4R_DEVICE Array<Half, kRuns> row_sums(Tile x) {
  const auto folded = bits_as<Pairs>(x + from_lane(x, lane() ^ kSide));
  const Pair total = (folded[0] + folded[1]) + (folded[2] + folded[3]);
  return {{total[0] + total[1]}};
}

// Before RDNA4, a lane's operand is all sixteen columns of one row.
using WholeRow = Vector<Half, kSide>;

D4R_DEVICE WholeRow join_halves(Tile low, Tile high) {
  return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}
D4R_DEVICE WholeRow whole_row(Tile x, unsigned row) {
  return join_halves(from_lane(x, row), from_lane(x, row + kSide));
}
template <bool Constant>
D4R_DEVICE WholeRow whole_row(const Stored<Tile, Constant>& x, unsigned row) {
  return join_halves(x.of_lane(row), x.of_lane(row + kSide));
}

using software::round_to_e4m3;

}  // namespace
