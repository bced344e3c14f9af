// What a twin and the simulator agree on. A twin is a kernel's source compiled for the CPU.
//
// Twins are freestanding ELF files that the simulator loads itself. So one twin serves Linux and
// Windows, and every loaded module has its own globals, as it does on a GPU.
#pragma once

#ifdef _WIN32
#define SIM_ABI __attribute__((sysv_abi))
#else
#define SIM_ABI
#endif

namespace sim {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using usize = __SIZE_TYPE__;
using half = _Float16;
template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));

constexpr u32 WAVE = 32;

struct Dim3 {
  u32 x, y, z;
};

struct Position {
  Dim3 item, group;
  u32 lane;
};

// The instructions that involve more than one lane. Every lane of a wave must reach the same one.
enum class Instruction {
  none,
  barrier,
  wave_barrier,
  permute,         // Exchange
  wmma_f16_gfx11,  // Fragments, from here on
  wmma_f16_gfx12,
  wmma_fp8_gfx12,
  mma_f16_m16n8k16,
};

// A lane's `result` is the `value` of lane (its own number & keep) ^ flip.
struct Exchange {
  u32 value, keep, flip, result;
};

// One lane's registers for D = A B + C. The result replaces `c`.
struct Fragments {
  alignas(16) u8 a[32];
  alignas(16) u8 b[32];
  alignas(16) float c[8];
};

// e4m3 as the OCP defines it: no infinity, and one NaN for each sign.
inline float decode_e4m3(u8 code) {
  if ((code & 0x7F) == 0x7F) return __builtin_nanf("");
  // The same fields at the top of an f16, whose exponent bias is 8 larger.
  const u16 bits = u16((code & 0x80) << 8 | (code & 0x7F) << 7);
  return float(__builtin_bit_cast(half, bits)) * 256.0f;
}

}  // namespace sim

extern "C" {
// Returns once the whole wave has arrived and the instruction has run on every lane's operands.
SIM_ABI void d4r_sim_execute(sim::Instruction instruction, void* operands);
SIM_ABI const sim::Position* d4r_sim_position();
SIM_ABI void d4r_sim_count_dot();
// The workgroup's LDS. A kernel declares it once, as one object.
SIM_ABI void* d4r_sim_lds(sim::usize size);
}
