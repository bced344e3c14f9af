// One block of 8 x 8 tokens: where its tokens are, and how its waves divide them and talk.
//
// The block is four tiles of 16 tokens. A wave works on kTiles of them. When kShares is 1 it computes all
// their channels, and activations stay in its registers. Otherwise kShares waves each compute some heads and
// some columns, and pass them on through LDS. No sum is ever split, so every tiling gives the same bits.
#pragma once

#include "arithmetic.h"

namespace {

constexpr int kTiles = D4R_TILES;
constexpr int kShares = D4R_SHARES;
constexpr int kWaves = kBlockTiles / kTiles * kShares;
constexpr int kThreads = kWaves * kLanes;
constexpr int kOwnWidth = (kWidth + kShares - 1) / kShares;
constexpr int kPiecesWidth = kShares * kHeadWidth;  // one head from each share
static_assert(kBlockTiles % kTiles == 0 && kShape.heads % kShares == 0);

D4R_DEVICE unsigned wave() { return thread_z() % kWaves; }
D4R_DEVICE unsigned share() { return wave() % kShares; }
D4R_DEVICE unsigned first_tile() { return wave() / kShares * kTiles; }

// Where the shares do not divide the width, the last ones step back over columns that another one owns.
// They compute those too, which keeps branches out of the products, and do not write them.
D4R_DEVICE unsigned first_column() { return lesser<unsigned>(share() * kOwnWidth, kWidth - kOwnWidth); }
D4R_DEVICE bool owns(int column) {
  return kWidth % kShares == 0 || first_column() + column >= share() * kOwnWidth;
}

using Own = Grid<Tile, kTiles, kOwnWidth>;  // this wave's columns of its tokens
using Whole = Grid<Tile, kTiles, kWidth>;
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

// The tokens of this lane's runs. Those outside the grid read their reflection and are never written.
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
    return locate([&](unsigned row) { return position(first_tile() + tile, row); });
  }

  D4R_DEVICE Tokens cells() const {
    const Area halved{{size.x >> 1, size.y >> 1}, {origin.x >> 1, origin.y >> 1}};
    return halved.locate([](unsigned row) { return cell_at(row); });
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

// The workgroup's LDS. It holds one stage's tiles at a time.
struct Lds {
  static constexpr bool kRegroups = kShape.front == Front::expand || kShape.tail == Tail::merge;
  static constexpr int kForCells = kRegroups ? kCellWidth : 1;
  static constexpr int kForShares = kShares > 1 ? kBlockTiles * greater(kWidth, kPiecesWidth) : 1;
  static constexpr int kForValues = kShape.attention == Attention::windows ? 0 : kBlockTiles * kPiecesWidth;
  static constexpr int kForKeys = kShape.attention == Attention::scored ? kForValues : 0;

  Stored<Tile> storage[greater(kForCells, greater(kForShares, kForValues + kForKeys))];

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

// All the columns of this wave's tokens, from every share's own. Width is always kOwnWidth.
template <int Width>
D4R_DEVICE Whole gather(Lds& lds, const Grid<Tile, kTiles, Width>& x) {
  if constexpr (kShares == 1) {
    return x;
  } else {
    const unsigned first = first_tile() * kWidth;
    const auto* all = lds.publish<Tile>([&](Stored<Tile>* tiles) {
      D4R_EACH(tile, kTiles)
        D4R_EACH(column, kOwnWidth) {
          if (owns(column)) store(tiles[first + tile * kWidth + first_column() + column], x[tile][column]);
        }
    });
    return make_grid<kTiles, kWidth>(
        [&](int tile, int column) { return load(all[first + tile * kWidth + column]); });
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
