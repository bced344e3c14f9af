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
//   kOperandsAreFree     whether those need no exchange between lanes; if they do, they are twice the size
//   keys(x)              a left operand as a right one, with its rows in whatever order is cheapest
//   key_of(column)       which row of `keys(x)` made that column of a product
//   lane_as_key()        where a lane stores its part of a right operand, for that same order
//   multiply(a, b, c)    c + a * transpose(b), summed in f32
//   multiply_rounded     the same on an f16 tile, with one rounding
//   kRoundingIsFree      whether that is the quicker of the two
//   row_sums(x)          each run's whole row, added up in the network's fixed f16 order
//   key_sums(x)          the same, where the columns were made by `keys`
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
    return Constant ? read_only<Part>(lanes, holder * sizeof(Part)) : lanes[holder];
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

// A Radeon's mixed-precision multiply-add reads or writes either half of a register, where a conversion needs
// a second instruction to shift or pack. The compiler picks it only if it cannot see the one and the zero.
D4R_DEVICE WideTile plus(WideTile x, WideTile addend) {
  return __builtin_elementwise_fma(x, WideTile(opaque(1.0f)), addend);
}
D4R_DEVICE WideTile nothing() { return opaque(-0.0f); }  // which leaves even a zero's sign as it is

D4R_DEVICE WideTile as_wide(Tile x) { return __builtin_convertvector(x, WideTile); }

// Each converts x + addend, which is added in f32.
D4R_DEVICE WideTile widen(Tile x, WideTile addend = nothing()) { return plus(as_wide(x), addend); }
D4R_DEVICE Tile narrow(WideTile x, WideTile addend = nothing()) {
  return __builtin_convertvector(plus(x, addend), Tile);
}

}  // namespace
