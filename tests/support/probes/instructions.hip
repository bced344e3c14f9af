// One instruction per kernel. Work-item i takes element i of each operand array.
#include "probe.h"

struct Arguments {
  void *a, *b, *c;
};

#define PROBE(name) D4R_ENTRY(32) void name(Arguments p)

template <class T>
D4R_DEVICE T& own(void* array) {
  return static_cast<T*>(array)[32 * __builtin_amdgcn_workgroup_id_x() + lane()];
}

using Halves = Vector<_Float16, 8>;
using Floats = Vector<float, 8>;

#ifdef GFX11

PROBE(wmma) {
  using Row = Vector<_Float16, 16>;
  own<Floats>(p.c) = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(own<Row>(p.a), own<Row>(p.b), own<Floats>(p.c));
}

#else

PROBE(wmma) {
  Floats& c = own<Floats>(p.c);
  c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(own<Halves>(p.a), own<Halves>(p.b), c);
}

PROBE(wmma_fp8) {
  using Codes = Vector<int, 2>;
  Floats& c = own<Floats>(p.c);
  c = __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(own<Codes>(p.a), own<Codes>(p.b), c);
}

PROBE(to_fp8) { own<int>(p.c) = __builtin_amdgcn_cvt_pk_fp8_f32(0, own<float>(p.a), 0x1234, true); }
PROBE(from_fp8) { own<float>(p.c) = __builtin_amdgcn_cvt_pk_f32_fp8(own<int>(p.a), false)[0]; }
PROBE(power) { own<float>(p.c) = __builtin_amdgcn_exp2f(own<float>(p.a)); }
PROBE(fused) { own<Halves>(p.c) = __builtin_elementwise_fma(own<Halves>(p.a), own<Halves>(p.b), own<Halves>(p.c)); }
PROBE(larger) { own<Halves>(p.c) = __builtin_elementwise_maxnum(own<Halves>(p.a), own<Halves>(p.b)); }
PROBE(smaller) { own<Halves>(p.c) = __builtin_elementwise_minnum(own<Halves>(p.a), own<Halves>(p.b)); }
PROBE(gather) { own<int>(p.c) = __builtin_amdgcn_ds_bpermute(own<int>(p.b), own<int>(p.a)); }
PROBE(row_share) { own<int>(p.c) = __builtin_amdgcn_update_dpp(0, own<int>(p.a), 0x155, 15, 15, true); }

#endif
