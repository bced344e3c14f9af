// The arithmetic mode, and matrix products built from tiles.
//
//              sums                              M's intermediate values
//   accuracy   rounded to f16 after each step    rounded to e4m3
//   fast       f32 until the end                 f16, or e4m3 where the matrix units take FP8
//
// Where the matrix units round for free, fast mode lets them. It also rearranges formulas to save work.
#pragma once

#include "architecture.h"
#include "shapes.h"

namespace {

enum class Mode { fast = 1, accuracy = 2 };
constexpr bool kAccurate = Mode{D4R_MODE} == Mode::accuracy;
constexpr bool kQuantises = kE4m3 && (kAccurate || D4R_FP8);

D4R_DEVICE Tile round_to_e4m3(Tile x) {
  return map_pairs(x, [](Pair pair) { return round_to_e4m3(pair); });
}

D4R_DEVICE Tile quantise(Tile x) { return kQuantises ? round_to_e4m3(x) : x; }

// Packed is the form in which weights and their inputs are multiplied. `pack` quantises where the mode does;
// `pack_exact` is for values that need no rounding.
#if D4R_FP8
using Packed = Fp8Tile;
D4R_DEVICE Packed pack(Tile x) {
  const auto pairs = bits_as<Pairs>(x);
  return {int(encode_e4m3(pairs[0], pairs[1])), int(encode_e4m3(pairs[2], pairs[3]))};
}
D4R_DEVICE Packed pack_exact(Tile x) { return pack(x); }
#else
using Packed = Tile;
D4R_DEVICE Packed pack(Tile x) { return quantise(x); }
D4R_DEVICE Packed pack_exact(Tile x) { return x; }
#endif

// How many tiles deep one step of a product is.
constexpr int kStep = kE4m3 && kAccurate ? 2 : 1;

// The running sum of a product. It is either `from(x, bias)` and then `result()`, or `before(start)` and then
// `after(start)`, which leaves it to the mode when the start is added.
template <bool Stepped>
struct RunningSum;

template <>
struct RunningSum<false> {
  WideTile total;
  D4R_DEVICE static RunningSum from(Tile x, Tile bias) { return {widen(x, as_wide(bias))}; }
  D4R_DEVICE Tile result() const { return narrow(total); }
  D4R_DEVICE static RunningSum before(Tile) { return {WideTile(0)}; }
  D4R_DEVICE Tile after(Tile start) const { return narrow(total, as_wide(start)); }  // at no cost
  template <class Operand, int Depth>
  D4R_DEVICE void step(const Array<Operand, Depth>& a, const Array<Operand, Depth>& b) {
    D4R_EACH(k, Depth) total = multiply(a[k], b[k], total);
  }
};

template <>
struct RunningSum<true> {
  Tile total;
  D4R_DEVICE static RunningSum from(Tile x, Tile bias) { return {x + bias}; }
  D4R_DEVICE Tile result() const { return total; }
  D4R_DEVICE static RunningSum before(Tile start) { return {start}; }
  D4R_DEVICE Tile after(Tile) const { return total; }
  template <class Operand, int Depth>
  D4R_DEVICE void step(const Array<Operand, Depth>& a, const Array<Operand, Depth>& b) {
    if constexpr (Depth == 1) {
      total = multiply_rounded(a[0], b[0], total);
    } else {
      RunningSum<false> wide{widen(total)};
      wide.step(a, b);
      total = wide.result();
    }
  }
};

using Sum = RunningSum<kAccurate || kRoundingIsFree>;

// A matrix of tiles in registers.
template <class Item, int Rows, int Columns>
struct Grid {
  Array<Item, Columns> rows[Rows];
  D4R_DEVICE Array<Item, Columns>& operator[](int row) { return rows[row]; }
  D4R_DEVICE const Array<Item, Columns>& operator[](int row) const { return rows[row]; }
  D4R_DEVICE const Array<Item, Columns>* from(int row) const { return rows + row; }
};

template <int Rows, int Columns, class Function>
D4R_DEVICE auto make_grid(Function item) {
  Grid<decltype(item(0, 0)), Rows, Columns> grid;
  D4R_EACH(row, Rows)
    D4R_EACH(column, Columns) grid[row][column] = item(row, column);
  return grid;
}

template <class Item, int Rows, int Columns, class Function>
D4R_DEVICE auto map(const Grid<Item, Rows, Columns>& grid, Function function) {
  return make_grid<Rows, Columns>([&](int row, int column) { return function(grid[row][column]); });
}

template <int Rows, int Columns>
D4R_DEVICE auto results(const Grid<Sum, Rows, Columns>& sums) {
  return map(sums, [](const Sum& sum) { return sum.result(); });
}

template <class Part, int Rows, int Columns>
D4R_DEVICE auto lefts(const Grid<Part, Rows, Columns>& grid) {
  return map(grid, [](const Part& x) { return left(x); });
}

// A matrix of tiles in memory.
template <class Item>
struct View {
  const Item* first;
  int pitch;
  D4R_DEVICE const Item* operator[](int row) const { return first + row * pitch; }
  D4R_DEVICE View from(int row) const { return {(*this)[row], pitch}; }
};

// An operand is ready, or is made from a tile when it is needed.
template <class Operand>
D4R_DEVICE Operand as_left(const Operand& x) {
  return x;
}
D4R_DEVICE auto as_left(const Tile& x) { return left(x); }
template <class Part, bool Constant>
D4R_DEVICE auto as_left(const Stored<Part, Constant>& x) {
  return left(x);
}

// A right operand whose rows are tokens. The columns of its products are in the order of `key_of`.
template <class Source>
struct Keys {
  Source source;
};
template <class Source>
D4R_DEVICE auto as_right(const Source& b, int row, int k) {
  return right(b[row][k]);
}
template <class Source>
D4R_DEVICE auto as_right(const Keys<Source>& b, int row, int k) {
  return keys(as_left(b.source[row][k]));
}
template <class Source>
D4R_DEVICE Keys<Source> as_keys(const Source& source) {
  return {source};
}

// Here the compiler would load so many operands ahead of their steps that they would spill.
constexpr bool kCrowded = kWidth > 4 || kAccurate;
constexpr int kTilesAhead = kOperandsAreFree ? 4 : 2;

// sums += a * transpose(b), over Depth tiles in ascending order.
template <int Depth, int Rows, int Columns, class A, class B>
D4R_DEVICE void accumulate(Grid<Sum, Rows, Columns>& sums, const A& a, const B& b) {
  constexpr int kDeep = lesser(kStep, Depth);
  D4R_EACH(step, Depth / kDeep) {
    const auto inputs =
        make_grid<Rows, kDeep>([&](int row, int k) { return as_left(a[row][step * kDeep + k]); });
    D4R_EACH(column, Columns) {
      const auto weights =
          make_grid<1, kDeep>([&](int, int k) { return as_right(b, column, step * kDeep + k); });
      D4R_EACH(row, Rows) sums[row][column].step(inputs[row], weights[0]);
    }
    if (kCrowded && (step + 1) * kDeep % kTilesAhead == 0) keep_order();
  }
}

// start(row, column) + a * transpose(b).
template <int Rows, int Columns, int Depth, class A, class B, class Start>
D4R_DEVICE auto product(const A& a, const B& b, Start start) {
  auto sums = make_grid<Rows, Columns>([&](int row, int column) { return Sum::before(start(row, column)); });
  accumulate<Depth>(sums, a, b);
  return make_grid<Rows, Columns>(
      [&](int row, int column) { return sums[row][column].after(start(row, column)); });
}

template <int Rows, int Columns, int Depth, class A, class B>
D4R_DEVICE auto product(const A& a, const B& b) {
  return product<Rows, Columns, Depth>(a, b, [](int, int) { return Tile(0); });
}

// The f16 sum of Count tiles, in the network's order: the largest power of two first, then the rest.
template <int Count>
D4R_DEVICE Tile tree_sum(const Tile* tiles) {
  if constexpr (Count == 1) {
    return tiles[0];
  } else {
    constexpr int kFirst = 1 << (31 - __builtin_clz(Count - 1));
    return tree_sum<kFirst>(tiles) + tree_sum<Count - kFirst>(tiles + kFirst);
  }
}

D4R_DEVICE Tile fused(Tile a, Tile b, Tile c) { return __builtin_elementwise_fma(a, b, c); }

// Fast mode's activation takes half of its argument. Weights are halved in advance, unless they are FP8.
constexpr Half kHiddenScale = kAccurate || D4R_FP8 ? 1 : 0.5;

// A quadratic stand-in for GELU, z (1/2 + c (k1 - k2 |c|)) with c = z limited to [-2, 2].
//
// The constants make 4 k1 - 8 k2 exactly 1. With h = z / 2 and m = |h| it is therefore also
// h + m min(m + m max(8 k2 - 8 k2 m, 0), 1), which takes half the instructions.
D4R_DEVICE Tile activate(Tile scaled) {
  constexpr Half k1 = 0.412109375, k2 = 0.0810546875;
  return map_pairs(scaled, [](Pair z) {
    if constexpr (kAccurate) {
      const Pair c = limit(z, 2);
      return z * (Half(0.5) + c * (k1 + -k2 * magnitude(c)));
    } else {
      const Pair h = z * (Half(0.5) / kHiddenScale), m = magnitude(h);
      const Pair bend = saturated(m, Pair(-8 * k2), Pair(8 * k2));
      return __builtin_elementwise_fma(m, saturated(m, bend, m), h);
    }
  });
}

}  // namespace
