// One block of 8 x 8 tokens: where its tokens are, and how its waves divide them and talk.
//
// The block is four tiles of 16 tokens. A wave works on kTiles of them. When kShares is 1 it computes all
// their channels, and activations stay in its registers. Otherwise kShares waves each compute some heads and
// some columns, and pass them on through LDS. No sum is ever split, so every tiling gives the same bits.
//
// The deepest layers have too few blocks to fill a GPU. There a block can be cut into kParts workgroups,
// each with its own kTiles. A part works out the other tiles' keys and values again for itself.
#pragma once

#include "arithmetic.h"

namespace {

constexpr int kTiles = D4R_TILES;
constexpr int kShares = D4R_SHARES;
constexpr int kParts = D4R_PARTS;
constexpr int kSeenTiles = kTiles * kParts;  // a wave's own come first
constexpr int kWaves = kBlockTiles / kSeenTiles * kShares;
constexpr int kThreads = kWaves * kLanes;
constexpr int kOwnWidth = (kWidth + kShares - 1) / kShares;
constexpr int kPiecesWidth = kShares * kHeadWidth;  // one head from each share
static_assert(kBlockTiles % kTiles == 0 && kShape.heads % kShares == 0);
static_assert(kParts == 1 || (kSeenTiles == kBlockTiles && kShape.attention == Attention::scored));

D4R_DEVICE unsigned wave() { return thread_z() % kWaves; }
D4R_DEVICE unsigned share() { return wave() % kShares; }
D4R_DEVICE unsigned part() { return kParts > 1 ? group_z() : 0; }
D4R_DEVICE unsigned first_tile() { return (part() + wave() / kShares) * kTiles; }
// Which of the block's tiles is this wave's `tile`.
D4R_DEVICE unsigned in_block(int tile) {
  return tile < kTiles ? first_tile() + tile : (first_tile() + tile) % kBlockTiles;
}

// Where the shares do not divide the width, the last ones step back over columns that another one owns.
// They compute those too, which keeps branches out of the products, and do not write them.
D4R_DEVICE unsigned first_column() { return lesser<unsigned>(share() * kOwnWidth, kWidth - kOwnWidth); }
D4R_DEVICE bool owns(int column) {
  return kWidth % kShares == 0 || first_column() + column >= share() * kOwnWidth;
}

using Own = Grid<Tile, kTiles, kOwnWidth>;  // this wave's columns of its tokens
using Seen = Grid<Tile, kSeenTiles, kOwnWidth>;
using Piece = Grid<Tile, kTiles, kHeadWidth>;  // one head, or as much of the hidden layer

struct Point {
  int x, y;
};

// The position in the block of a row of a tile. With window attention, a tile is one 4 x 4 window.
D4R_DEVICE Point position(unsigned tile, unsigned row) {
  if constexpr (kShape.attention == Attention::windows) {
    return {int(tile % 2 * 4 + row % 4), int(tile / 2 * 4 + row / 4)};
  } else {
    return {int(row % 8), int(tile * 2 + row / 8)};
  }
}

// A cell is the 2 x 2 positions of one half-resolution token. The block's 16 cells are the rows of one tile,
// with neighbours two rows apart as positions are, so a lane's runs stay together between the two forms.
D4R_DEVICE Point cell_at(unsigned row) { return {int(row % 2 * 2 + row / 2 % 2), int(row / 4)}; }
D4R_DEVICE unsigned cell_of(Point at) { return unsigned(at.y) / 2 * 4 + (at.x & 2) + unsigned(at.x) / 4; }
D4R_DEVICE unsigned corner_of(Point at) { return unsigned(at.y) % 2 * 2 + unsigned(at.x) % 2; }

// The tokens of this lane's runs. Those outside the grid read their reflection. They are never written,
// and neither are another part's.
struct Tokens {
  unsigned index[kRuns];
  bool inside[kRuns];
  unsigned in_grid;  // how many the whole grid has
};

// The part of the token grid that a block covers.
struct Area {
  Point size;
  Point origin;

  D4R_DEVICE static Area of_block(Point size, Point shift) {
    return {size, {8 * int(group_x()) - shift.x, 8 * int(group_y()) - shift.y}};
  }

  // The tokens of one of this wave's tiles.
  D4R_DEVICE Tokens tokens(int tile) const {
    return locate([&](unsigned row) { return position(in_block(tile), row); });
  }

  D4R_DEVICE Tokens cells() const {
    const Area halved{{size.x >> 1, size.y >> 1}, {origin.x >> 1, origin.y >> 1}};
    Tokens found = halved.locate([](unsigned row) { return cell_at(row); });
    if constexpr (kParts > 1) {
      D4R_EACH(run, kRuns) found.inside[run] &= unsigned(cell_at(run_row(run)).y) / kTiles == part();
    }
    return found;
  }

 private:
  // On a grid under 8 wide a reflection can leave it again, but only for positions that are not written.
  D4R_DEVICE static int reflect(int at, int extent) {
    const int distance = greater(at, -at);
    return greater(lesser(distance, 2 * extent - 2 - distance), 0);
  }

  template <class Position>
  D4R_DEVICE Tokens locate(Position position_of) const {
    Tokens found;
    found.in_grid = size.x * size.y;
    D4R_EACH(run, kRuns) {
      const Point local = position_of(run_row(run));
      const int x = origin.x + local.x, y = origin.y + local.y;
      found.index[run] = reflect(y, size.y) * size.x + reflect(x, size.x);
      found.inside[run] = unsigned(x) < unsigned(size.x) && unsigned(y) < unsigned(size.y);
    }
    return found;
  }
};

constexpr int kOperandWords = sizeof(Packed) / sizeof(Word) * (kOperandsAreFree ? 1 : 2);

// Whether the input of attention or of the MLP is too large for registers, so that each round reads it again.
template <int Tiles>
constexpr bool kStaysInLds = kShares > 1 && Tiles * kWidth * kOperandWords >= 80;

// The workgroup's LDS. It holds one stage's tiles at a time, and behind them such an input.
struct Lds {
  static constexpr bool kRegroups = kShape.front == Front::expand || kShape.tail == Tail::merge;
  static constexpr int kForCells = kRegroups ? kCellWidth : 1;
  static constexpr int kForShares = kShares > 1 ? kBlockTiles * greater(kWidth, kPiecesWidth) : 1;
  static constexpr int kForValues = kShape.attention == Attention::windows ? 0 : kBlockTiles * kPiecesWidth;
  static constexpr int kForStages = greater(kForCells, greater(kForShares, kForValues));
  static constexpr int kForInput = kStaysInLds<kSeenTiles> ? kBlockTiles * kWidth : 0;

  Stored<Tile> storage[kForStages + kForInput];

  // Replaces the content with what every wave's `write` stores. All waves must call it together.
  template <class Part, class Write>
  D4R_DEVICE const Stored<Part>* publish(Write write) {
    auto* tiles = reinterpret_cast<Stored<Part>*>(storage);
    barrier();  // Hazard: a slower wave may still be reading what this one is about to replace.
    write(tiles);
    barrier();  // Hazard: a slower wave may not have written its tiles yet.
    return tiles;
  }
};

// Hands every share's own columns to the others, and gives all the columns of these tiles.
template <class Part, int Tiles>
D4R_DEVICE View<Stored<Part>> exchange(Lds& lds, const Grid<Part, Tiles, kOwnWidth>& x, unsigned start = 0) {
  const unsigned first = start + wave() / kShares * Tiles * kWidth;
  const auto* all = lds.publish<Part>([&](Stored<Part>* tiles) {
    D4R_EACH(column, kOwnWidth) {
      if (!owns(column)) continue;
      D4R_EACH(tile, Tiles) store(tiles[first + tile * kWidth + first_column() + column], x[tile][column]);
    }
  });
  return {all + first, kWidth};
}

// All the columns of these tiles.
template <int Tiles>
D4R_DEVICE auto gather(Lds& lds, const Grid<Tile, Tiles, kOwnWidth>& x) {
  if constexpr (kShares == 1) {
    return x;
  } else {
    const auto all = exchange(lds, x);
    return make_grid<Tiles, kWidth>([&](int tile, int column) { return load(all[tile][column]); });
  }
}

// The same as the left operand of a product, which LDS gives with no exchange between lanes.
template <int Tiles>
D4R_DEVICE auto gather_lefts(Lds& lds, const Grid<Tile, Tiles, kOwnWidth>& x) {
  const auto packed = map(x, [](Tile own) { return pack(own); });
  if constexpr (kShares == 1) {
    return lefts(packed);
  } else if constexpr (kStaysInLds<Tiles>) {
    return exchange(lds, packed, Lds::kForStages * sizeof(Tile) / sizeof(Packed));
  } else {
    const auto all = exchange(lds, packed);
    return make_grid<Tiles, kWidth>([&](int tile, int column) { return left(all[tile][column]); });
  }
}

// Every share's piece side by side, as the left operand of a product kPiecesWidth deep.
D4R_DEVICE auto gather_pieces(Lds& lds, const Piece& piece) {
  const auto packed = map(piece, [](Tile x) { return pack(x); });
  if constexpr (kShares == 1) {
    return lefts(packed);
  } else {
    const unsigned first = first_tile() * kPiecesWidth;
    const auto* all = lds.publish<Packed>([&](Stored<Packed>* tiles) {
      D4R_EACH(tile, kTiles)
        D4R_EACH(column, kHeadWidth) {
          store(tiles[first + tile * kPiecesWidth + share() * kHeadWidth + column], packed[tile][column]);
        }
    });
    return View<Stored<Packed>>{all + first, kPiecesWidth};
  }
}

}  // namespace
