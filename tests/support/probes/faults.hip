// Kernels that each make one mistake, or show one thing about how waves run.
#include "probe.h"

struct Arguments {
  int* data;
  long long index;
  long long unused[2];
};

struct Rows {
  int values[4][32];
};

#define PROBE(name) D4R_ENTRY(128) void name(Arguments p)

D4R_EXPORT(d4r_edition, EDITION);
D4R_GLOBAL int launches;

PROBE(write_at) { p.data[p.index] = 1; }
PROBE(read_at) { p.data[0] = p.data[p.index]; }
PROBE(vector_at) { *reinterpret_cast<Vector<int, 4>*>(p.data + p.index) = 1; }
PROBE(trap) { __builtin_trap(); }

PROBE(count_launches) {
  if (lane() + wave() == 0) p.data[0] = ++launches;
}

PROBE(lds_at) {
  D4R_LDS(Rows, rows);
  p.data[0] = (&rows.values[0][0])[p.index];
}

// Each wave reads its neighbour's row, then reuses its own. Bits of `index` keep the two barriers.
PROBE(neighbours) {
  D4R_LDS(Rows, rows);
  rows.values[wave()][lane()] = wave();
  if (p.index & 1) __builtin_amdgcn_s_barrier();
  p.data[32 * wave() + lane()] = rows.values[(wave() + 1) % 4][lane()];
  if (p.index & 2) __builtin_amdgcn_s_barrier();
  rows.values[wave()][lane()] = 100;
  __builtin_amdgcn_s_barrier();
  p.data[128 + 32 * wave() + lane()] = rows.values[3 - wave()][lane()];
}

// Lists the waves in the order in which they ran, for eight stretches between barriers.
PROBE(order) {
  for (int stretch = 0; stretch < 8; stretch++) {
    if (lane() == 0) p.data[1 + __atomic_add_fetch(p.data, 1, __ATOMIC_RELAXED)] = wave();
    __builtin_amdgcn_s_barrier();
  }
}

PROBE(diverge) {
  if (lane() < p.index) p.data[lane()] = __builtin_amdgcn_ds_bpermute(0, lane());
}

PROBE(unequal_halves) {
  const Vector<_Float16, 16> operand = _Float16(lane() % p.index);
  p.data[lane()] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(operand, operand, Vector<float, 8>(0))[0];
}
