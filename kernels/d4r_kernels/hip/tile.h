// The 16 x 16 tile that all layer code computes with. A wave holds one, eight values to a lane.
//
// Each architecture's header says which eight, and provides the same few operations:
//
//   kRuns, kRun          a lane holds kRuns runs of kRun neighbouring columns, each two rows further down
//   run_row(run)         the row of a run
//   run_column()         the first column of this lane's runs
//   lane_holding(row)    the lane whose first run is this lane's columns of `row`
//   stow(x)              a lane's values to or from their order in a Stored tile; right operands skip it
//   left(x), right(x)    a tile in registers or in memory, as an operand of multiply
//   multiply(a, b, c)    c + a * transpose(b), summed in f32
//   multiply_rounded     the same on an f16 tile, with one rounding
//   kRoundingIsFree      whether that is the quicker of the two
//   row_sums(x)          each run's whole row, added up in the network's fixed f16 order
//   decode_e4m3, encode_e4m3, round_to_e4m3
//   kUnrollsRounds       whether loops over heads and hidden columns are unrolled
#pragma once

#include "platform.h"

namespace {

constexpr int kSide = 16;

using Tile = Vector<Half, 8>;
using WideTile = Vector<float, 8>;
using Pairs = Array<Pair, 4>;  // a Tile, two columns at a time

// A tile in LDS or in the prepared weights: each lane's part in turn, so that access is contiguous.
template <class Part, bool Constant = false>
struct alignas(16) Stored {
  Part lanes[kLanes];
  D4R_DEVICE Part of_lane(unsigned holder) const {
    return Constant ? read_only(lanes[holder]) : lanes[holder];
  }
};

template <class Part>
using Prepared = Stored<Part, true>;

template <class Function>
D4R_DEVICE Tile map_pairs(Tile x, Function function) {
  auto pairs = bits_as<Pairs>(x);
  D4R_EACH(i, 4) pairs[i] = function(pairs[i]);
  return bits_as<Tile>(pairs);
}

D4R_DEVICE Tile limit(Tile x, Half bound) {
  return map_pairs(x, [bound](Pair pair) { return limit(pair, bound); });
}

D4R_DEVICE WideTile widen(Tile x) { return __builtin_convertvector(x, WideTile); }
D4R_DEVICE Tile narrow(WideTile x) { return __builtin_convertvector(x, Tile); }

}  // namespace
