// What HIP's own headers would provide: qualifiers, vector types, thread indices and the barrier.
// The simulator defines D4R_SIM and supplies the qualifiers and the amdgcn builtins itself.
#pragma once

#ifdef D4R_SIM
#define D4R_PRAGMA(text)  // twins build much faster with their loops left alone
#else
#define D4R_DEVICE __attribute__((device, always_inline)) inline
#define D4R_CALLED __attribute__((device, noinline))
#define D4R_GLOBAL __attribute__((device))
#define D4R_LDS(Type, name) __attribute__((shared)) Type name
#define D4R_EXPORT(name, value) \
  extern "C" { __attribute__((device, used)) unsigned name = value; }
#define D4R_PRAGMA(text) _Pragma(#text)
#ifdef D4R_NVIDIA
// Told how many registers it may use, the assembler spends them on loading weights early.
#define D4R_RESIDENT(threads) (65536 / D4R_REGISTERS > (threads) ? 65536 / D4R_REGISTERS / (threads) : 1)
#define D4R_ENTRY(threads) extern "C" __attribute__((global, launch_bounds(threads, D4R_RESIDENT(threads))))
#else
#define D4R_ENTRY(threads) extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads)))
#endif
#endif

// A loop that is always unrolled, so that the arrays it indexes stay in registers.
#define D4R_EACH(index, count) D4R_PRAGMA(unroll) for (int index = 0; index < (count); ++index)

namespace {

template <class Element, int Count>
using Vector = Element __attribute__((ext_vector_type(Count)));

using Byte = unsigned char;
using Half = _Float16;
using Word = unsigned;
using Pair = Vector<Half, 2>;

template <class Element, int Count>
struct Array {
  Element items[Count];
  D4R_DEVICE Element& operator[](int index) { return items[index]; }
  D4R_DEVICE const Element& operator[](int index) const { return items[index]; }
};

template <class To, class From>
D4R_DEVICE To bits_as(const From& value) {
  return __builtin_bit_cast(To, value);
}

template <class Number>
constexpr Number lesser(Number a, Number b) { return a < b ? a : b; }
template <class Number>
constexpr Number greater(Number a, Number b) { return a < b ? b : a; }

template <class Halves>
D4R_DEVICE Halves at_least(Halves x, Half floor) { return __builtin_elementwise_maxnum(x, Halves(floor)); }

constexpr int kLanes = 32;

#if defined(D4R_NVIDIA) && !defined(D4R_SIM)

D4R_DEVICE unsigned thread_x() { return __nvvm_read_ptx_sreg_tid_x(); }
D4R_DEVICE unsigned thread_z() { return __nvvm_read_ptx_sreg_tid_z(); }
D4R_DEVICE unsigned group_x() { return __nvvm_read_ptx_sreg_ctaid_x(); }
D4R_DEVICE unsigned group_y() { return __nvvm_read_ptx_sreg_ctaid_y(); }
D4R_DEVICE void barrier() { __syncthreads(); }
D4R_DEVICE float reciprocal(float x) { return __nvvm_rcp_approx_ftz_f(x); }
D4R_DEVICE float reciprocal_root(float x) { return __nvvm_rsqrt_approx_ftz_f(x); }
D4R_DEVICE float power_of_two(float x) { return __nvvm_ex2_approx_ftz_f(x); }
D4R_DEVICE Pair limit(Pair x, Half bound) {
  Word limited;
  asm("min.xorsign.abs.f16x2 %0, %1, %2;" : "=r"(limited) : "r"(bits_as<Word>(x)), "r"(bits_as<Word>(Pair(bound))));
  return bits_as<Pair>(limited);
}
D4R_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" : : "l"(address)); }

// A load from memory that the kernel never writes, which may therefore move up past barriers and stores.
template <class Value>
D4R_DEVICE Value read_only(const Value& value) {
  Array<Word, sizeof value / sizeof(Word)> w;
  if constexpr (sizeof value == 16) {
    asm("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];" : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]) : "l"(&value));
  } else {
    asm("ld.global.nc.v2.b32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(&value));
  }
  return bits_as<Value>(w);
}

#else

D4R_DEVICE unsigned thread_x() { return __builtin_amdgcn_workitem_id_x(); }
// The same in every lane of a wave. Saying so moves what depends on it to scalar registers.
D4R_DEVICE unsigned thread_z() { return __builtin_amdgcn_readfirstlane(__builtin_amdgcn_workitem_id_z()); }
D4R_DEVICE unsigned group_x() { return __builtin_amdgcn_workgroup_id_x(); }
D4R_DEVICE unsigned group_y() { return __builtin_amdgcn_workgroup_id_y(); }
// Waves talk only through LDS, so the fences leave the global caches alone.
D4R_DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}
D4R_DEVICE float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
D4R_DEVICE float reciprocal_root(float x) { return __builtin_amdgcn_rsqf(x); }
D4R_DEVICE float power_of_two(float x) { return __builtin_amdgcn_exp2f(x); }
D4R_DEVICE Pair limit(Pair x, Half bound) { return __builtin_elementwise_minnum(at_least(x, -bound), Pair(bound)); }
D4R_DEVICE void prefetch(const void*) {}
template <class Value>
D4R_DEVICE Value read_only(const Value& value) { return value; }

#endif

D4R_DEVICE unsigned lane() { return thread_x() % kLanes; }

}  // namespace
