// The cross-lane instructions, with each architecture's register layout.
#pragma once
#include "adders.h"
#include "host.h"

namespace sim {

using WaveOperands = void* const (&)[WAVE];

template <class T>
inline T read(const void* source) {
  T value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

inline Fragments& fragments(WaveOperands wave, u32 lane) { return *static_cast<Fragments*>(wave[lane]); }

// Elements 8 * group to 8 * group + 7 of an operand.
inline Floats decode_f16(const u8* operand, u32 group) {
  return __builtin_convertvector(read<Vector<half, 8>>(operand + 16 * group), Floats);
}

inline Floats decode_fp8(const u8* operand, u32 group) {
  Floats values;
  for (u32 i = 0; i < 8; i++) values[i] = decode_e4m3(operand[8 * group + i]);
  return values;
}

inline void permute(WaveOperands wave) {
  for (u32 lane = 0; lane < WAVE; lane++) {
    Exchange& own = *static_cast<Exchange*>(wave[lane]);
    own.result = static_cast<Exchange*>(wave[((lane & own.keep) ^ own.flip) % WAVE])->value;
  }
}

// The operands of a 16 x 16 x 16 product. A lane's accumulator i belongs to column lane % 16, and
// to the row whose place is 8 (lane / 16) + i.
struct Wmma {
  float a[16][16];  // [k][the row's place]
  float b[16][16];  // [column][k]

  void set(u32 place, u32 column, u32 first_k, Floats row_of_a, Floats column_of_b) {
    for (u32 i = 0; i < 8; i++) a[first_k + i][place] = row_of_a[i];
    __builtin_memcpy(&b[column][first_k], &column_of_b, sizeof column_of_b);
  }

  template <class Adder>
  void accumulate(WaveOperands wave) const {
    Ints a_exponents[16][2];
    int b_exponents[16][16];
    for (u32 i = 0; i < 16; i++) {
      for (u32 half = 0; half < 2; half++) {
        a_exponents[i][half] = stored_exponent(read<Floats>(&a[i][8 * half]));
        const Ints of_b = stored_exponent(read<Floats>(&b[i][8 * half]));
        __builtin_memcpy(&b_exponents[i][8 * half], &of_b, sizeof of_b);
      }
    }
    Floats sums[WAVE], plain[WAVE];
    for (u32 lane = 0; lane < WAVE; lane++) sums[lane] = plain[lane] = read<Floats>(fragments(wave, lane).c);
    // A step waits for the one before it, so the lanes go innermost and the processor overlaps them.
    for (u32 first = 0; first < 16; first += Adder::STEP) {
      for (u32 half = 0; half < 2; half++) {
        for (u32 column = 0, lane = 16 * half; column < 16; column++, lane++) {
          Products terms[Adder::STEP];
          for (u32 i = 0, k = first; i < Adder::STEP; i++, k++) {
            terms[i].values = read<Floats>(&a[k][8 * half]) * b[column][k];
            terms[i].exponents = a_exponents[k][half] + b_exponents[column][k];
            plain[lane] += terms[i].values;
          }
          sums[lane] = Adder::add(sums[lane], terms);
        }
      }
    }
    for (u32 lane = 0; lane < WAVE; lane++) {
      // Integers have no infinity and no NaN, and a poisoned operand must spoil the result.
      const Ints finite = __builtin_elementwise_abs(plain[lane]) < __builtin_inff();
      const Floats result = finite ? sums[lane] : plain[lane];
      __builtin_memcpy(fragments(wave, lane).c, &result, sizeof result);
    }
  }
};

// RDNA3: lane r has all of row r of A and column r of B, and lane r + 16 must repeat them.
// Accumulator i is row 2 i + lane / 16.
inline bool wmma_gfx11(WaveOperands wave) {
  Wmma product;
  for (u32 r = 0; r < 16; r++) {
    const Fragments &lower = fragments(wave, r), &upper = fragments(wave, r + 16);
    if (__builtin_memcmp(lower.a, upper.a, 32) || __builtin_memcmp(lower.b, upper.b, 32)) return false;
    for (u32 group = 0; group < 2; group++)
      product.set(r % 2 * 8 + r / 2, r, 8 * group, decode_f16(lower.a, group), decode_f16(lower.b, group));
  }
  product.accumulate<Rdna3Adder>(wave);
  return true;
}

// RDNA4: each half-wave has 8 of the k. Accumulator i is row i + 8 (lane / 16).
template <auto decode, class Adder>
inline void wmma_gfx12(WaveOperands wave) {
  Wmma product;
  for (u32 lane = 0; lane < WAVE; lane++) {
    const Fragments& own = fragments(wave, lane);
    product.set(lane % 16, lane % 16, lane / 16 * 8, decode(own.a, 0), decode(own.b, 0));
  }
  product.accumulate<Adder>(wave);
}

// NVIDIA m16n8k16: with g = lane / 4 and t = lane % 4, a register holds k = 2 t and 2 t + 1.
// A's four registers are rows g and g + 8 of the first 8 k, then of the other 8. B's two are
// column g, likewise. The accumulators are columns 2 t and 2 t + 1 of row g, then of row g + 8.
inline void mma_m16n8k16(WaveOperands wave) {
  float a[16][16], b[16][8];
  for (u32 lane = 0; lane < WAVE; lane++) {
    const u32 g = lane / 4, t = lane % 4;
    const Floats of_a = decode_f16(fragments(wave, lane).a, 0), of_b = decode_f16(fragments(wave, lane).b, 0);
    for (u32 i = 0; i < 8; i++) a[g + i / 2 % 2 * 8][i / 4 * 8 + 2 * t + i % 2] = of_a[i];
    for (u32 i = 0; i < 4; i++) b[i / 2 * 8 + 2 * t + i % 2][g] = of_b[i];
  }
  for (u32 row = 0; row < 16; row++) {
    auto element = [&](u32 column) -> float& {
      return fragments(wave, row % 8 * 4 + column / 2).c[row / 8 * 2 + column % 2];
    };
    Floats sum;
    for (u32 column = 0; column < 8; column++) sum[column] = element(column);
    for (u32 k = 0; k < 16; k++) sum = __builtin_elementwise_fma(Floats(a[row][k]), read<Floats>(b[k]), sum);
    for (u32 column = 0; column < 8; column++) element(column) = sum[column];
  }
}

inline bool is_matrix(Instruction instruction) { return instruction >= Instruction::wmma_f16_gfx11; }

// Returns what is wrong with the operands, or null.
inline const char* execute(Instruction instruction, WaveOperands wave) {
  switch (instruction) {
    case Instruction::permute: permute(wave); break;
    case Instruction::wmma_f16_gfx11:
      return wmma_gfx11(wave) ? nullptr : "the two half-waves give a matrix instruction different operands";
    case Instruction::wmma_f16_gfx12: wmma_gfx12<decode_f16, Rdna4Adder>(wave); break;
    case Instruction::wmma_fp8_gfx12: wmma_gfx12<decode_fp8, IeeeAdder>(wave); break;
    case Instruction::mma_f16_m16n8k16: mma_m16n8k16(wave); break;
    case Instruction::none:
    case Instruction::barrier:
    case Instruction::wave_barrier: break;
  }
  return nullptr;
}

}  // namespace sim
