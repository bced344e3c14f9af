// The part of platform.h for NVIDIA GPUs, and the instructions that nvidia.h uses.
// The simulator has its own functions with the ptx_ names.
#pragma once

// Told how many registers it may use, the assembler spends them on loading weights early.
#define D4R_RESIDENT(threads) (65536 / D4R_REGISTERS > (threads) ? 65536 / D4R_REGISTERS / (threads) : 1)
#define D4R_ENTRY(threads) extern "C" __attribute__((global, launch_bounds(threads, D4R_RESIDENT(threads))))

namespace {

// These steer the Radeons' compiler, and do nothing here.
template <class Value>
D4R_DEVICE Value opaque(Value value) {
  return value;
}
template <class Value>
D4R_DEVICE Value in_every_lane(Value value) {
  return value;
}
template <class Value>
D4R_DEVICE const Value& by_pointer(const Value& global) {
  return global;
}
D4R_DEVICE void keep_order() {}

D4R_DEVICE unsigned thread_x() { return __nvvm_read_ptx_sreg_tid_x(); }
D4R_DEVICE unsigned thread_z() { return __nvvm_read_ptx_sreg_tid_z(); }
D4R_DEVICE unsigned group_x() { return __nvvm_read_ptx_sreg_ctaid_x(); }
D4R_DEVICE unsigned group_y() { return __nvvm_read_ptx_sreg_ctaid_y(); }
D4R_DEVICE unsigned group_z() { return __nvvm_read_ptx_sreg_ctaid_z(); }
D4R_DEVICE void barrier() { __syncthreads(); }
D4R_DEVICE float reciprocal(float x) { return __nvvm_rcp_approx_ftz_f(x); }
D4R_DEVICE float reciprocal_root(float x) { return __nvvm_rsqrt_approx_ftz_f(x); }
D4R_DEVICE float power_of_two(float x) { return __nvvm_ex2_approx_ftz_f(x); }
D4R_DEVICE Pair power_of_two(Pair x) {
  Word power;
  asm("ex2.approx.f16x2 %0, %1;" : "=r"(power) : "r"(bits_as<Word>(x)));
  return bits_as<Pair>(power);
}

D4R_DEVICE Pair limit(Pair x, Half bound) {
  Word limited;
  asm("min.xorsign.abs.f16x2 %0, %1, %2;"
      : "=r"(limited)
      : "r"(bits_as<Word>(x)), "r"(bits_as<Word>(Pair(bound))));
  return bits_as<Pair>(limited);
}
D4R_DEVICE Pair magnitude(Pair x) { return __builtin_elementwise_abs(x); }

D4R_DEVICE Pair saturated(Pair a, Pair b, Pair c) {
  Word result;
  asm("fma.rn.sat.f16x2 %0, %1, %2, %3;"
      : "=r"(result)
      : "r"(bits_as<Word>(a)), "r"(bits_as<Word>(b)), "r"(bits_as<Word>(c)));
  return bits_as<Pair>(result);
}

D4R_DEVICE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2::evict_last [%0];" : : "l"(address));
}

#define D4R_LOAD(hint, words, address)                                       \
  if constexpr (sizeof words == 16) {                                        \
    asm("ld.global." hint ".v4.b32 {%0, %1, %2, %3}, [%4];"                  \
        : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])     \
        : "l"(address));                                                     \
  } else {                                                                   \
    asm("ld.global." hint ".v2.b32 {%0, %1}, [%2];"                          \
        : "=r"(words[0]), "=r"(words[1])                                     \
        : "l"(address));                                                     \
  }

// A load from memory that the kernel never writes, which may therefore move up past barriers and stores.
template <class Value>
D4R_DEVICE Value read_only(const void* base, unsigned offset) {
  Array<Word, sizeof(Value) / sizeof(Word)> words;
  D4R_LOAD("nc", words, static_cast<const Byte*>(base) + offset)
  return bits_as<Value>(words);
}

// The same for values that nothing reads again, which therefore leave the cache first.
template <class Value>
D4R_DEVICE Value read_once(const void* address) {
  Array<Word, sizeof(Value) / sizeof(Word)> words;
  D4R_LOAD("cs", words, address)
  return bits_as<Value>(words);
}

D4R_DEVICE Vector<float, 4> ptx_mma_f32(Vector<Word, 4> a, Vector<Word, 2> b, Vector<float, 4> c) {
  float d[4];
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"
      : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "f"(c[0]), "f"(c[1]), "f"(c[2]),
        "f"(c[3]));
  return {d[0], d[1], d[2], d[3]};
}

D4R_DEVICE Vector<Word, 2> ptx_mma_f16(Vector<Word, 4> a, Vector<Word, 2> b, Vector<Word, 2> c) {
  Word d[2];
  asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%8, %9};"
      : "=r"(d[0]), "=r"(d[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(c[0]), "r"(c[1]));
  return {d[0], d[1]};
}

D4R_DEVICE int ptx_shuffle_xor(int value, int mask) {
  return __nvvm_shfl_sync_bfly_i32(~0u, value, mask, 31);
}

D4R_DEVICE unsigned short ptx_to_e4m3(Word pair) {
  unsigned short codes;
  asm("cvt.rn.satfinite.e4m3x2.f16x2 %0, %1;" : "=h"(codes) : "r"(pair));
  return codes;
}

D4R_DEVICE Word ptx_from_e4m3(unsigned short codes) {
  Word pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
  return pair;
}

}  // namespace
