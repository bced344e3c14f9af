// What the small test kernels share. Each builds for a Radeon and for the simulator.
#pragma once

#ifndef D4R_SIM
#define D4R_DEVICE __attribute__((device, always_inline)) inline
#define D4R_GLOBAL __attribute__((device))
#define D4R_ENTRY(threads) extern "C" __attribute__((global))
#define D4R_LDS(Type, name) __attribute__((shared)) Type name
#define D4R_EXPORT(name, value)                        \
  extern "C" {                                         \
  __attribute__((device, used)) unsigned name = value; \
  }
#endif

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));

D4R_DEVICE int lane() { return __builtin_amdgcn_workitem_id_x(); }
D4R_DEVICE int wave() { return __builtin_amdgcn_workitem_id_z(); }
