// The part of platform.h for every Radeon, and for the simulator whichever GPU it models.
#pragma once

#ifdef D4R_SIM
#define D4R_IN_GLOBAL_MEMORY
#else
#define D4R_IN_GLOBAL_MEMORY __attribute__((address_space(1)))
#define D4R_ENTRY(threads) extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads)))
#endif

namespace {

// A wave-uniform value, about which the optimiser knows nothing.
template <class Value>
D4R_DEVICE Value opaque(Value value) {
#ifndef D4R_SIM
  asm("" : "+s"(value));
#endif
  return value;
}

// The same for a value that differs between lanes.
D4R_DEVICE unsigned opaque_in_lanes(unsigned value) {
#ifndef D4R_SIM
  asm("" : "+v"(value));
#endif
  return value;
}

// A result that only some lanes will use. The compiler would otherwise move the matrix instructions that make
// it into the branch of those lanes, although they need the whole wave.
template <class Value>
D4R_DEVICE Value in_every_lane(Value value) {
  auto words = bits_as<Vector<Word, sizeof value / sizeof(Word)>>(value);
#ifndef D4R_SIM
  asm volatile("" : "+v"(words));
#endif
  return bits_as<Value>(words);
}

// The compiler moves no instruction past this point.
D4R_DEVICE void keep_order() { __builtin_amdgcn_sched_barrier(0); }

// Knowing where a global is, the compiler would build a new 64-bit address for every load from it.
template <class Value>
D4R_DEVICE const Value& by_pointer(const Value& global) {
  return *(const Value*)opaque((const D4R_IN_GLOBAL_MEMORY Value*)&global);
}

D4R_DEVICE unsigned thread_x() { return __builtin_amdgcn_workitem_id_x(); }
// The same in every lane of a wave. Saying so moves what depends on it to scalar registers.
D4R_DEVICE unsigned thread_z() { return __builtin_amdgcn_readfirstlane(__builtin_amdgcn_workitem_id_z()); }
D4R_DEVICE unsigned group_x() { return __builtin_amdgcn_workgroup_id_x(); }
D4R_DEVICE unsigned group_y() { return __builtin_amdgcn_workgroup_id_y(); }
D4R_DEVICE unsigned group_z() { return __builtin_amdgcn_workgroup_id_z(); }

// Waves talk only through LDS, so the fences leave the global caches alone.
D4R_DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

D4R_DEVICE float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
D4R_DEVICE float reciprocal_root(float x) { return __builtin_amdgcn_rsqf(x); }
D4R_DEVICE float power_of_two(float x) { return __builtin_amdgcn_exp2f(x); }
D4R_DEVICE Pair power_of_two(Pair x) { return __builtin_elementwise_exp2(x); }

D4R_DEVICE Pair limit(Pair x, Half bound) {
  return __builtin_elementwise_minnum(at_least(x, -bound), Pair(bound));
}
// Recognising an absolute value, the compiler would work on one half at a time.
D4R_DEVICE Pair magnitude(Pair x) { return bits_as<Pair>(bits_as<Word>(x) & opaque(~kSigns)); }

// a * b + c, limited to [0, 1]. The limit is a flag of the instruction.
D4R_DEVICE Pair saturated(Pair a, Pair b, Pair c) {
  return __builtin_elementwise_minnum(at_least(__builtin_elementwise_fma(a, b, c), 0), Pair(1));
}

D4R_DEVICE void prefetch(const void*) {}

// A load takes a wave's 64-bit base and each lane's 32-bit offset apart. Left to itself the compiler adds the
// two ahead of a loop, and then steps the sum in vector registers.
template <class Value>
D4R_DEVICE Value read_only(const void* base, unsigned offset) {
  const Byte& start = by_pointer(*static_cast<const Byte*>(base));
  return *reinterpret_cast<const Value*>(&start + opaque_in_lanes(offset));
}
template <class Value>
D4R_DEVICE Value read_once(const void* address) {
  return *static_cast<const Value*>(address);
}

}  // namespace
