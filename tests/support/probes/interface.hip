// Stands in for a release's layer, with the parts and globals that the defines ask for. Each part
// reports how it was launched in a row of the output, which starts as -1.
#include "probe.h"

struct Arguments {  // K's parameter block
  int width, height;
  void *input, *skip;
  int (*rows)[8];
  char unused[32];
  const int* weights;
  char rest[104];
};

#define JOIN(a, b) a##b
#define NAMED(name, suffix) JOIN(name, suffix)
#define PART(suffix, number) \
  D4R_ENTRY(128) void NAMED(NAME, suffix)(Arguments p) { report(p.rows[number], number); }

D4R_GLOBAL int prep_items, prepared_word, latest_part;

D4R_DEVICE void report(int* row, int number) {
  const unsigned place[] = {__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
                            __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
                            __builtin_amdgcn_workitem_id_z()};
  for (int i = 0; i < 5; i++) __atomic_fetch_max(row + i, int(place[i] + 1), __ATOMIC_RELAXED);
  if (place[0] + place[1] + place[2] + place[3] + place[4]) return;
  row[5] = latest_part;
  row[6] = prep_items;
  row[7] = prepared_word;
  latest_part = number;
}

PART(, 0)

#ifdef PREP
D4R_ENTRY(128) void NAMED(NAME, _prep)(Arguments p) {
  __atomic_add_fetch(&prep_items, 1, __ATOMIC_RELAXED);
  prepared_word = p.weights[0];
}
#endif

#ifdef POSTS
PART(_post1, 1)
PART(_post2, 2)
PART(_post4, 4)  // after a gap, so it must never run
#endif

#ifdef WIDE_BLOCK_Z
extern "C" {
D4R_GLOBAL __attribute__((used, visibility("default"))) unsigned long long d4r_block_z = 2;
}
#endif

GLOBALS
