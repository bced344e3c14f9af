// Included ahead of a kernel's source to compile it for the CPU: the macros of hip/platform.h, and
// the AMD builtins and PTX wrappers that the architecture headers call.
#pragma once
#include "contract.h"
#include "twin_math.h"

#define SIM_VISIBLE __attribute__((visibility("default")))

#define D4R_DEVICE inline
#define D4R_GLOBAL
#define D4R_ENTRY(threads) extern "C" SIM_VISIBLE
#define D4R_EXPORT(name, value)      \
  extern "C" {                       \
  SIM_VISIBLE unsigned name = value; \
  }                                  \
  static_assert(true)
#define D4R_LDS(Type, name) Type& name = *static_cast<Type*>(d4r_sim_lds(sizeof(Type)))

// The models' own accesses are not the kernel's, so they go unchecked.
#define SIM_MODEL __attribute__((noinline, no_sanitize("kernel-address", "alignment"))) inline

extern "C" [[noreturn]] void d4r_sim_trap();

namespace sim {

SIM_MODEL u32 coordinate(Dim3 Position::* which, u32 Dim3::* axis) {
  return d4r_sim_position()->*which.*axis;
}

// The value of lane (own lane & keep) ^ flip.
SIM_MODEL u32 from_lane(u32 value, u32 keep, u32 flip) {
  Exchange exchange = {value, keep, flip, 0};
  d4r_sim_execute(Instruction::permute, &exchange);
  return exchange.result;
}

template <Instruction INSTRUCTION, class C, class A, class B>
SIM_MODEL C multiply(A a, B b, C c) {
  Fragments fragments;
  __builtin_memcpy_inline(fragments.a, &a, sizeof a);
  __builtin_memcpy_inline(fragments.b, &b, sizeof b);
  __builtin_memcpy_inline(fragments.c, &c, sizeof c);
  d4r_sim_execute(INSTRUCTION, &fragments);
  __builtin_memcpy_inline(&c, fragments.c, sizeof c);
  return c;
}

template <Instruction INSTRUCTION, class Operand>
inline Vector<float, 8> wmma(Operand a, Operand b, Vector<float, 8> c) {
  return multiply<INSTRUCTION>(a, b, c);
}

template <int CONTROL, int ROWS, int BANKS>
inline int update_dpp(int value) {
  constexpr int ROW_SHARE = 0x150, ROW_XMASK = 0x160;
  static_assert(
      ROWS == 15 && BANKS == 15 && (CONTROL / 16 == ROW_SHARE / 16 || CONTROL / 16 == ROW_XMASK / 16),
      "the simulator models only unmasked row_share and row_xmask");
  return from_lane(value, CONTROL >= ROW_XMASK ? 31 : 16, CONTROL % 16);
}

// Both products are exact in f32.
inline float dot2(Vector<half, 2> a, Vector<half, 2> b, float c) {
  d4r_sim_count_dot();
  return __builtin_fmaf(a[1], b[1], __builtin_fmaf(a[0], b[0], c));
}

inline int pack_fp8(float first, float second, int old, bool high_word) {
  const u32 pair = encode_e4m3(first) | encode_e4m3(second) << 8;
  return high_word ? (old & 0xFFFF) | pair << 16 : (old & 0xFFFF0000) | pair;
}

inline Vector<float, 2> unpack_fp8(u32 packed, bool high_word) {
  const u32 pair = high_word ? packed >> 16 : packed;
  return {decode_e4m3(u8(pair)), decode_e4m3(u8(pair >> 8))};
}

}  // namespace sim

#define SIM_COORDINATE(which, axis) sim::coordinate(&sim::Position::which, &sim::Dim3::axis)
#define __builtin_amdgcn_workitem_id_x() SIM_COORDINATE(item, x)
#define __builtin_amdgcn_workitem_id_y() SIM_COORDINATE(item, y)
#define __builtin_amdgcn_workitem_id_z() SIM_COORDINATE(item, z)
#define __builtin_amdgcn_workgroup_id_x() SIM_COORDINATE(group, x)
#define __builtin_amdgcn_workgroup_id_y() SIM_COORDINATE(group, y)
#define __builtin_amdgcn_workgroup_id_z() SIM_COORDINATE(group, z)
#define __builtin_amdgcn_fence(...) ((void)0)
#define __builtin_amdgcn_sched_barrier(mask) ((void)0)
#define __builtin_amdgcn_s_barrier() d4r_sim_execute(sim::Instruction::barrier, nullptr)
#define __builtin_amdgcn_wave_barrier() d4r_sim_execute(sim::Instruction::wave_barrier, nullptr)
#define __builtin_amdgcn_readfirstlane(value) int(value)  // right for wave-uniform values alone
#define __builtin_amdgcn_ds_bpermute(address, value) int(sim::from_lane(value, 0, (address) / 4))
#define __builtin_amdgcn_update_dpp(old, value, control, rows, banks, bound) \
  sim::update_dpp<control, rows, banks>(value)
#define __builtin_amdgcn_rcpf(x) (1.0f / float(x))
#define __builtin_amdgcn_rsqf(x) float(1.0 / __builtin_sqrt(x))
#define __builtin_amdgcn_exp2f sim::exp2
#define __builtin_amdgcn_fdot2(a, b, c, clamp) sim::dot2(a, b, c)
#define __builtin_amdgcn_cvt_pk_fp8_f32 sim::pack_fp8
#define __builtin_amdgcn_cvt_pk_f32_fp8 sim::unpack_fp8
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 \
  sim::wmma<sim::Instruction::wmma_f16_gfx11, sim::Vector<sim::half, 16>>
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 \
  sim::wmma<sim::Instruction::wmma_f16_gfx12, sim::Vector<sim::half, 8>>
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12 \
  sim::wmma<sim::Instruction::wmma_fp8_gfx12, sim::Vector<int, 2>>
#define __builtin_trap d4r_sim_trap

// hip/ptx.h

inline int ptx_shuffle_xor(int value, int mask) { return sim::from_lane(value, 31, mask); }

inline unsigned short ptx_to_e4m3(unsigned pair) {
  const sim::Vector<float, 2> largest = 448;
  const auto saturated = sim::minimum(sim::maximum(sim::widen_pair(pair), -largest), largest);
  return sim::pack_fp8(saturated[0], saturated[1], 0, false);
}

inline unsigned ptx_from_e4m3(unsigned short pair) { return sim::narrow_pair(sim::unpack_fp8(pair, false)); }

inline sim::Vector<float, 4> ptx_mma_f32(sim::Vector<unsigned, 4> a, sim::Vector<unsigned, 2> b,
                                         sim::Vector<float, 4> c) {
  return sim::multiply<sim::Instruction::mma_f16_m16n8k16>(a, b, c);
}

// The f16 accumulator is modelled as an f32 one that is rounded once, at the end.
inline sim::Vector<unsigned, 2> ptx_mma_f16(sim::Vector<unsigned, 4> a, sim::Vector<unsigned, 2> b,
                                            sim::Vector<unsigned, 2> c) {
  const auto sum =
      ptx_mma_f32(a, b, __builtin_shufflevector(sim::widen_pair(c[0]), sim::widen_pair(c[1]), 0, 1, 2, 3));
  return {sim::narrow_pair(sum.lo), sim::narrow_pair(sum.hi)};
}
