// The arithmetic mode, and matrix products built from tiles.
//
//              sums                              M's intermediate values
//   accuracy   rounded to f16 after each step    rounded to e4m3
//   fast       f32 until the end                 f16, or e4m3 where the matrix units take FP8
//
// Where the matrix units round for free, fast mode lets them.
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

// The running sum of a product.
template <bool Stepped>
struct RunningSum;

template <>
struct RunningSum<false> {
  WideTile total;
  D4R_DEVICE static RunningSum from(Tile start) { return {widen(start)}; }
  D4R_DEVICE Tile result() const { return narrow(total); }
  template <class Operand, int Depth>
  D4R_DEVICE void step(const Array<Operand, Depth>& a, const Array<Operand, Depth>& b) {
    D4R_EACH(k, Depth) total = multiply(a[k], b[k], total);
  }
};

template <>
struct RunningSum<true> {
  Tile total;
  D4R_DEVICE static RunningSum from(Tile start) { return {start}; }
  D4R_DEVICE Tile result() const { return total; }
  template <class Operand, int Depth>
  D4R_DEVICE void step(const Array<Operand, Depth>& a, const Array<Operand, Depth>& b) {
    if constexpr (Depth == 1) {
      total = multiply_rounded(a[0], b[0], total);
    } else {
      auto wide = RunningSum<false>::from(total);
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
};

// A Grid holds operands that are ready; a View's are fetched as they are needed.
template <class Operand>
D4R_DEVICE Operand as_left(const Operand& x) {
  return x;
}
template <class Part, bool Constant>
D4R_DEVICE auto as_left(const Stored<Part, Constant>& x) {
  return left(x);
}

// sums += a * transpose(b), over Depth tiles in ascending order.
template <int Depth, int Rows, int Columns, class A, class B>
D4R_DEVICE void accumulate(Grid<Sum, Rows, Columns>& sums, const A& a, const B& b) {
  constexpr int kDeep = lesser(kStep, Depth);
  D4R_EACH(step, Depth / kDeep) {
    const auto inputs =
        make_grid<Rows, kDeep>([&](int row, int k) { return as_left(a[row][step * kDeep + k]); });
    D4R_EACH(column, Columns) {
      const auto weights =
          make_grid<1, kDeep>([&](int, int k) { return right(b[column][step * kDeep + k]); });
      D4R_EACH(row, Rows) sums[row][column].step(inputs[row], weights[0]);
    }
  }
}

// start(row, column) + a * transpose(b).
template <int Rows, int Columns, int Depth, class A, class B, class Start>
D4R_DEVICE auto product(const A& a, const B& b, Start start) {
  auto sums = make_grid<Rows, Columns>([&](int row, int column) { return Sum::from(start(row, column)); });
  accumulate<Depth>(sums, a, b);
  return results(sums);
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

// A quadratic stand-in for GELU.
D4R_DEVICE Tile activate(Tile z) {
  return map_pairs(z, [](Pair x) {
    const Pair c = limit(x, 2);
    const Pair slope = Half(0.412109375) + Half(0.0810546875) * minus_magnitude(c);
    return x * (Half(0.5) + c * slope);
  });
}

}  // namespace
