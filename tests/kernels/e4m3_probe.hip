// Puts four f16 values per thread through an architecture's e4m3 conversions.
#include "architecture.h"

struct Arguments {
  const Pair* values;
  Pair* rounded;
  Word* codes;
  Pair* decoded;
};

D4R_ENTRY(32) void convert(Arguments p) {
  const unsigned thread = group_x() * kLanes + lane();
  const Pair* values = p.values + 2 * thread;
  p.codes[thread] = encode_e4m3(values[0], values[1]);
  D4R_EACH(i, 2) {
    p.rounded[2 * thread + i] = round_to_e4m3(values[i]);
    p.decoded[2 * thread + i] = decode_e4m3(p.codes[thread] >> 16 * i);
  }
}
