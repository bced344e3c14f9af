// How matrix units add sixteen products to an accumulator. Radeons do not do it as IEEE 754 would: they cut
// every term off at a common grid, and add integers. The rules are AMD's measurements of gfx1100, gfx1151 and
// gfx1201. That the steps run in ascending order of k is an assumption.
//
// Grids stop at 2^-126, which no sum of f16 products comes near.
#pragma once
#include "contract.h"

namespace sim {

using Floats = Vector<float, 8>;
using Ints = Vector<int, 8>;

// Eight exact products of f16 values, and the sums of their factors' stored exponents.
struct Products {
  Floats values;
  Ints exponents;
};

constexpr int NO_EXPONENT = -1000;  // a zero's: it has no say in the grid
constexpr int FINEST_GRID = -126;

inline Ints bits_of(Floats x) { return __builtin_bit_cast(Ints, x); }
inline Ints larger(Ints a, Ints b) { return __builtin_elementwise_max(a, b); }
inline Ints leading_bit(Floats x) { return (bits_of(x) >> 23 & 0xFF) - 127; }
inline Ints stored_exponent(Floats f16) { return f16 == 0 ? NO_EXPONENT : larger(leading_bit(f16), -14); }
inline Floats two_to(Ints n) { return __builtin_bit_cast(Floats, (n + 127) << 23); }
inline Ints cut(Floats x) { return __builtin_convertvector(x, Ints); }
inline Floats rounded(Ints x) { return __builtin_convertvector(x, Floats); }

// Each adder takes STEP products at a time.

// For the units that nobody has measured.
struct IeeeAdder {
  static constexpr u32 STEP = 1;
  static Floats add(Floats c, const Products* terms) { return c + terms[0].values; }
};

// Magnitudes are cut, and a term against the accumulator's sign counts as its ones' complement.
struct Rdna3Adder {
  static constexpr u32 STEP = 2;
  static Floats add(Floats c, const Products* terms) {
    const Ints wanted = larger(larger(terms[0].exponents, terms[1].exponents) - 24, leading_bit(c) - 26);
    const Ints grid = larger(wanted, FINEST_GRID), sign = bits_of(c) & int(0x80000000);
    const auto with_sign = [sign](Floats x) { return __builtin_bit_cast(Floats, bits_of(x) | sign); };
    const Floats per_unit = with_sign(two_to(-grid));
    Ints sum = cut(c * per_unit);
    for (u32 i = 0; i < STEP; i++) {
      const Floats units = terms[i].values * per_unit;
      sum += cut(units) + (bits_of(units) >> 31);
    }
    const Ints all_zero = wanted < FINEST_GRID;
    return all_zero ? 0 : rounded(sum) * with_sign(two_to(grid));
  }
};

// Each pair is floored to a grid of its own, and then both pairs and the accumulator to a common one.
struct Rdna4Adder {
  static constexpr u32 STEP = 4;
  static Floats add(Floats c, const Products* terms) {
    const auto floored = [](Floats x) { return cut(__builtin_elementwise_floor(x)); };
    Ints grids[2], pairs[2];
    for (u32 i = 0; i < 2; i++) {
      const Products &first = terms[2 * i], &second = terms[2 * i + 1];
      grids[i] = larger(larger(first.exponents, second.exponents) - 24, FINEST_GRID);
      pairs[i] = floored(first.values * two_to(-grids[i])) + floored(second.values * two_to(-grids[i]));
    }
    const Ints grid = larger(larger(grids[0], grids[1]), leading_bit(c) - 26);
    const Floats units = c * two_to(-grid);
    Ints sum = __builtin_elementwise_abs(units) < 1 ? 0 : floored(units);
    for (u32 i = 0; i < 2; i++) sum += pairs[i] >> __builtin_elementwise_min(grid - grids[i], Ints(31));
    return rounded(sum) * two_to(grid);
  }
};

}  // namespace sim
