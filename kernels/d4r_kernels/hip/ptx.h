// The PTX instructions that nvidia.h uses. The simulator has its own functions of these names.
#pragma once

#include "platform.h"

#ifndef D4R_SIM
namespace {

D4R_DEVICE Vector<float, 4> ptx_mma_f32(Vector<Word, 4> a, Vector<Word, 2> b, Vector<float, 4> c) {
  float d[4];
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"
      : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]),
        "f"(c[0]), "f"(c[1]), "f"(c[2]), "f"(c[3]));
  return {d[0], d[1], d[2], d[3]};
}

D4R_DEVICE Vector<Word, 2> ptx_mma_f16(Vector<Word, 4> a, Vector<Word, 2> b, Vector<Word, 2> c) {
  Word d[2];
  asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%8, %9};"
      : "=r"(d[0]), "=r"(d[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(c[0]), "r"(c[1]));
  return {d[0], d[1]};
}

D4R_DEVICE int ptx_shuffle_xor(int value, int mask) { return __nvvm_shfl_sync_bfly_i32(~0u, value, mask, 31); }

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
#endif
