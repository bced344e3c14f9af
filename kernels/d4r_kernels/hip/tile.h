// The 16 x 16 tile that all layer code computes with. A wave holds one, eight values to a lane.
//
// Each architecture's header says which eight, and provides the same few operations:
//
//   kRuns, kRun          a lane holds kRuns runs of kRun neighbouring columns, each in another row
//   run_row(run)         the row of a run
//   run_column()         the first column of this lane's runs
//   run_place(row)       where in a Stored tile, counted in runs, this lane's columns of any row are
//   left(x), right(x)    a tile in registers or in memory, as an operand of multiply
//   multiply(a, b, c)    c + a * transpose(b), summed in f32
//   multiply_rounded     the same on an f16 tile, with one rounding
//   row_sums(x)          each run's whole row, added up in the network's fixed f16 order
//   decode_e4m3, encode_e4m3, round_to_e4m3
#pragma once

#include "platform.h"

namespace {

constexpr int kSide = 16;

using Tile = Vector<Half, 8>;
using WideTile = Vector<float, 8>;
using Pairs = Array<Pair, 4>;  // a Tile, two columns at a time

// A tile in LDS or in the prepared weights: each lane's part in turn, so that access is contiguous.
template <class Part>
struct alignas(16) Stored {
  Part lanes[kLanes];
};

D4R_DEVICE WideTile widen(Tile x) { return __builtin_convertvector(x, WideTile); }
D4R_DEVICE Tile narrow(WideTile x) { return __builtin_convertvector(x, Tile); }

}  // namespace
