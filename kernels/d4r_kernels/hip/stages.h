// The stages that both presets have.
#pragma once

#include "weights.h"

namespace {

// Rounding after every second instruction makes the code so long that only two rounds at once gain anything.
// The layers of 96 channels are slower even with two.
constexpr int kLongRoundsAtOnce = kShape.channels == 96 ? 1 : 2;
constexpr int kRoundsAtOnce = !kUnrollsRounds ? 1 : kStep == 1 ? kHiddenWidth : kLongRoundsAtOnce;

template <int Tiles>
D4R_DEVICE auto add(const Grid<Tile, Tiles, kOwnWidth>& a, const Grid<Tile, Tiles, kOwnWidth>& b) {
  return make_grid<Tiles, kOwnWidth>([&](int tile, int column) { return a[tile][column] + b[tile][column]; });
}

// Scales each token by `scale` of its sum of squares, and each channel by its gain.
template <int Tiles, class Scale>
D4R_DEVICE auto normalise(Lds& lds, const Grid<Tile, Tiles, kOwnWidth>& x, const Channels<kWidth>& gain,
                          Scale scale) {
  const auto squares = gather(lds, map(x, [](Tile value) { return value * value; }));
  Array<Tile, Tiles> scales;
  D4R_EACH(tile, Tiles) scales[tile] = of_sums(row_sums(tree_sum<kWidth>(squares[tile].items)), scale);
  const auto scaled = make_grid<Tiles, kOwnWidth>([&](int tile, int column) {
    if (kAbsorbsGain) return x[tile][column] * scales[tile];
    return x[tile][column] * (scales[tile] * gain[first_column() + column]);
  });
  return gather_lefts(lds, scaled);
}

// One head's values, with a row for each channel and a column for each key that this wave sees.
template <class Input>
D4R_DEVICE auto values_of(const Input& input, const Weights& weights, unsigned column) {
  return product<kHeadWidth, kSeenTiles, kWidth>(weights.value.from(column), as_keys(input));
}

// This wave's columns of x + bias, as the start of a long product.
D4R_DEVICE auto residual(const Own& x, const Channels<kWidth>& bias) {
  return make_grid<kTiles, kOwnWidth>(
      [&](int tile, int column) { return Sum::from(x[tile][column], bias[first_column() + column]); });
}

// Makes each row of attention weights add up to one.
template <int Count>
D4R_DEVICE auto to_probabilities(const Grid<Tile, kTiles, Count>& weights) {
  Array<Tile, kTiles> scales;
  D4R_EACH(tile, kTiles) {
    const auto sums = key_sums(tree_sum<Count>(weights[tile].items));
    scales[tile] = of_sums(sums, [](Half sum) { return reciprocal(sum); });
  }
  return make_grid<kTiles, Count>([&](int tile, int key) { return weights[tile][key] * scales[tile]; });
}

// This wave's columns of x + bias + pieces * matrix, where `piece_at(column)` makes two columns of the input.
// The input is never whole: each round makes one piece in each share and multiplies it in.
template <int Inputs, class PieceAt>
D4R_DEVICE Own add_pieces(Lds& lds, const Own& x, const Linear<Inputs, kWidth>& linear, PieceAt piece_at) {
  auto sums = residual(x, linear.bias);
  D4R_PRAGMA(unroll kRoundsAtOnce)
  for (int input = 0; input < Inputs; input += kPiecesWidth) {
    const auto pieces = gather_pieces(lds, piece_at(input + share() * kHeadWidth));
    accumulate<kPiecesWidth>(sums, pieces, linear.matrix.from(first_column(), input));
  }
  return results(sums);
}

// x plus the two-layer perceptron of `input`.
template <class Input>
D4R_DEVICE Own add_mlp(Lds& lds, const Own& x, const Input& input, const Weights& weights) {
  return add_pieces(lds, x, weights.mlp_out, [&](unsigned column) {
    return map(weights.mlp_in.apply<kTiles, kHeadWidth>(input, column), [](Tile z) { return activate(z); });
  });
}

// Maps each half-resolution token to four tokens, and gives this wave its own.
// `cells_at(column)` reads a tile of the block's half-resolution tokens.
template <class CellsAt>
D4R_DEVICE Seen expand(Lds& lds, const Weights& weights, CellsAt cells_at) {
  constexpr int kEach = kCellWidth / kWaves;
  constexpr int kAtOnce = kEach % 2 ? kEach : 2;
  static_assert(kEach * kWaves == kCellWidth);
  const auto cells =
      make_grid<1, kInputWidth>([&](int, int column) { return left(pack_exact(cells_at(column))); });
  const auto* expanded = lds.publish<Tile>([&](Stored<Tile>* tiles) {
    D4R_EACH(part, kEach / kAtOnce) {
      const unsigned first = wave() * kEach + part * kAtOnce;
      const auto made = weights.front.apply<1, kAtOnce>(cells, first);
      D4R_EACH(column, kAtOnce) store(tiles[first + column], quantise(made[0][column]));
    }
  });
  return make_grid<kSeenTiles, kOwnWidth>([&](int tile, int column) {
    const Point at = position(in_block(tile), run_row(0));
    return load(expanded[corner_of(at) * kWidth + first_column() + column], lane_holding(cell_of(at)));
  });
}

// The fewest columns, a multiple of `unit`, with which the waves cover the tail. They divide it exactly,
// except in a block of several parts, where an idle wave costs more than a column that is computed twice.
constexpr int merge_width(int unit) {
  int width = unit;
  while (width * kWaves < kTailWidth || (kParts == 1 && kTailWidth % width != 0)) width += unit;
  return width;
}

// Maps the four tokens of each cell to one. `write(column, tiles)` gets this wave's, a multiple of Unit.
template <int Unit, class Write>
D4R_DEVICE void merge(Lds& lds, const Own& y, const Weights& weights, Write write) {
  const auto* cells = lds.publish<Packed>([&](Stored<Packed>* tiles) {
    D4R_EACH(tile, kTiles)
      D4R_EACH(column, kOwnWidth) {
        const Point at = position(in_block(tile), run_row(0));
        auto& target = tiles[corner_of(at) * kWidth + first_column() + column];
        if (owns(column)) store(target, pack_exact(y[tile][column]), lane_holding(cell_of(at)));
      }
  });
  constexpr int kEach = merge_width(Unit);
  if (wave() * kEach >= kTailWidth) return;
  const unsigned first = lesser<unsigned>(wave() * kEach, kTailWidth - kEach);
  const auto bias = weights.tail.bias.from(first);
  auto sums = make_grid<1, kEach>([&](int, int column) { return Sum::before(bias(0, column)); });
  D4R_PRAGMA(unroll kRoundsAtOnce)
  for (int input = 0; input < kCellWidth; input += kWidth) {
    accumulate<kWidth>(sums, View<Stored<Packed>>{cells + input, kCellWidth},
                       weights.tail.matrix.from(first, input));
  }
  const auto merged =
      make_grid<1, kEach>([&](int, int column) { return sums[0][column].after(bias(0, column)); });
  write(first, merged[0]);
}

}  // namespace

#define D4R_JOINED(first, second) first##second
#define D4R_PREP_OF(kernel) D4R_JOINED(kernel, _prep)

// How a loader launches the kernels.
D4R_EXPORT(d4r_block_z, kWaves);
D4R_EXPORT(d4r_prep_blocks, kPrepBlocks);

// What the object was built from.
D4R_EXPORT(d4r_suite_mode, D4R_MODE);
D4R_EXPORT(d4r_suite_fp8, D4R_FP8);
D4R_EXPORT(d4r_suite_tiles, D4R_TILES);
D4R_EXPORT(d4r_suite_shares, D4R_SHARES);
D4R_EXPORT(d4r_suite_parts, D4R_PARTS);  // only our loader knows it: the grid's depth
D4R_EXPORT(d4r_suite_source, D4R_SOURCE);
