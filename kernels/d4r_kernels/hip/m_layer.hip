// A layer of preset M: e4m3 tokens, with attention inside each 4 x 4 quarter of the block.
#include "m_blob.h"
#include "stages.h"

struct MParameters {
  const Byte* blob;
  int shift_x, shift_y;
  int width, height;
  const Byte* input;
  const Byte* skip;
  Byte* output;
  Byte* merged;
  Byte chaining[32];  // not used: stream order separates the layers
};
static_assert(sizeof(MParameters) == 88);

namespace {

// Six layers share the tube's module, so it keeps one prepared copy for each blob address.
constexpr int kSlots = kShape.front == Front::none && kShape.tail == Tail::none ? 8 : 1;

D4R_GLOBAL Weights prepared[kSlots];
D4R_GLOBAL const Byte* slot_blobs[kSlots];

// The blob's slot, or else the first free one. Slots fill in order and are never released, so a prep thread
// gets the same answer before and after another has recorded the claim.
D4R_DEVICE int slot_of(const Byte* blob) {
  if (kSlots == 1) return 0;
  int slot = kSlots;
  D4R_EACH(back, kSlots) {
    const Byte* holder = slot_blobs[kSlots - 1 - back];
    if (holder == blob || holder == nullptr) slot = kSlots - 1 - back;
  }
  if (slot == kSlots) __builtin_trap();
  return slot;
}

// A buffer is [plane][token][32 channels]. In our channel order a plane is two tiles, and each of its words
// holds a pair of columns from the first and the same pair from the second.
constexpr int kPlaneWidth = 2;

D4R_DEVICE unsigned offset_in_buffer(const Tokens& tokens, int run, unsigned column) {
  return (column / kPlaneWidth * tokens.in_grid + tokens.index[run]) * 32 + kPlaneWidth * run_column();
}

D4R_DEVICE Tile read_tile(const Byte* buffer, const Tokens& tokens, unsigned column) {
  Runs runs;
  D4R_EACH(run, kRuns) {
    runs[run] = read_only<Run>(buffer, offset_in_buffer(tokens, run, column));
  }
  const auto words = bits_as<Array<Word, 4>>(runs);
  Pairs pairs;
  D4R_EACH(i, 4) pairs[i] = decode_e4m3(words[i] >> column % kPlaneWidth * 16);
  return bits_as<Tile>(pairs);
}

D4R_DEVICE void write_plane(Byte* buffer, const Tokens& tokens, unsigned column, Tile first, Tile second) {
  Array<Word, 4> words;
  D4R_EACH(i, 4) words[i] = encode_e4m3(bits_as<Pairs>(first)[i], bits_as<Pairs>(second)[i]);
  words = in_every_lane(words);
  D4R_EACH(run, kRuns) {
    auto* target = reinterpret_cast<Run*>(buffer + offset_in_buffer(tokens, run, column));
    if (tokens.inside[run]) *target = bits_as<Runs>(words)[run];
  }
}

D4R_DEVICE Own read_own(const Byte* buffer, const Area& area) {
  return make_grid<kTiles, kOwnWidth>(
      [&](int tile, int column) { return read_tile(buffer, area.tokens(tile), first_column() + column); });
}

D4R_DEVICE void write_own(Lds& lds, Byte* buffer, const Area& area, const Own& y) {
  const auto write = [&](const auto& x, unsigned first, int column) {
    D4R_EACH(tile, kTiles)
      write_plane(buffer, area.tokens(tile), first + column, x[tile][column], x[tile][column + 1]);
  };
  if constexpr (kOwnWidth % kPlaneWidth == 0) {
    D4R_EACH(plane, kOwnWidth / kPlaneWidth) {
      if (owns(plane * kPlaneWidth)) write(y, first_column(), plane * kPlaneWidth);
    }
  } else {
    const auto whole = gather(lds, y);  // two waves have half of one plane each
    D4R_EACH(plane, kWidth / kPlaneWidth) {
      if (plane % kShares == share()) write(whole, 0, plane * kPlaneWidth);
    }
  }
}

template <Front Kind>
D4R_DEVICE Own front(Lds& lds, const MParameters& p, const Area& area, const Weights& weights) {
  if constexpr (Kind == Front::expand) {
    const Own skip = read_own(p.skip, area);
    return add(expand(lds, weights, [&](int column) { return read_tile(p.input, area.cells(), column); }),
               skip);
  } else {
    return read_own(p.input, area);
  }
}

D4R_DEVICE auto normalise(Lds& lds, const Own& x, const Channels<kWidth>& gain) {
  return normalise(lds, x, gain, [](Half sum) { return reciprocal_root(sum + Half(0x1p-13)); });
}

// A piecewise linear power of two: a cubic in [1.03, 1.72], whose mantissa moves up into the exponent.
D4R_DEVICE Tile score_to_weight(Tile score) {
  const Tile t = limit(score * Half(0.017181396484375), 0.55615234375);
  const Tile cubic = fused(t, fused(-t, t, Tile(0.92724609375)), Tile(1.375));
  return bits_as<Tile>((bits_as<Vector<Word, 4>>(cubic) << 5) + 0x7FF88000);
}

// The head whose first column is `column`. A window is one tile, so no other wave is involved.
template <class Input>
D4R_DEVICE Piece attend(const Input& input, const Weights& weights, unsigned column) {
  const Piece queries = product<kTiles, kHeadWidth, kWidth>(input, weights.query.from(column));
  const auto values = values_of(input, weights, column);
  const Tile bias = load(weights.tables.from(column / kHeadWidth)[0][0]);
  const auto scores = make_grid<kTiles, 1>([&](int tile, int) {
    const auto query =
        make_grid<1, kHeadWidth>([&](int, int part) { return left(pack(queries[tile][part])); });
    return score_to_weight(
        product<1, 1, kHeadWidth>(query, as_keys(query), [&](int, int) { return bias; })[0][0]);
  });
  const auto probabilities = lefts(to_probabilities(scores));
  return make_grid<kTiles, kHeadWidth>([&](int tile, int part) {
    return multiply_rounded(probabilities[tile][0], right(values[part][tile]), Tile(0));
  });
}

template <Tail Kind>
D4R_DEVICE void tail(Lds& lds, const Own& y, const MParameters& p, const Area& area, const Weights& weights) {
  write_own(lds, p.output, area, y);
  if constexpr (Kind == Tail::merge) {
    constexpr Half kTwoPi = 6.28125;
    const Own kept = map(y, [](Tile x) { return round_to_e4m3(x); });
    merge<kPlaneWidth>(lds, kept, weights, [&]<int Count>(unsigned first, const Array<Tile, Count>& x) {
      D4R_EACH(plane, Count / kPlaneWidth) {
        const int at = plane * kPlaneWidth;
        write_plane(p.merged, area.cells(), first + at, limit(x[at], kTwoPi), limit(x[at + 1], kTwoPi));
      }
    });
  }
}

}  // namespace

D4R_ENTRY(kThreads) void D4R_KERNEL(MParameters p) {
  D4R_LDS(Lds, lds);
  const Weights& weights = by_pointer(prepared[slot_of(p.blob)]);
  weights.warm();
  const Area area = Area::of_block({p.width, p.height}, {p.shift_x, p.shift_y});
  const Own x0 = front<kShape.front>(lds, p, area, weights);
  const auto input = normalise(lds, x0, weights.attention_gain);
  const Own x1 = add_pieces(lds, x0, weights.projection,
                            [&](unsigned column) { return attend(input, weights, column); });
  const Own y = add_mlp(lds, x1, normalise(lds, x1, weights.mlp_gain), weights);
  tail<kShape.tail>(lds, y, p, area, weights);
}

D4R_ENTRY(kPrepThreads) void D4R_PREP_OF(D4R_KERNEL)(MParameters p) {
  const int slot = slot_of(p.blob);
  if (kSlots > 1 && prep_thread() == 0) slot_blobs[slot] = p.blob;
  MBlob{{p.blob}}.prepare(prepared[slot]);
}

D4R_EXPORT(d4r_prep_key_slots, kSlots);
// For upstream's other loaders: preparation holds while the blob's address stays, except in the tube.
D4R_EXPORT(d4r_prep_key_at, kSlots == 1 ? __builtin_offsetof(MParameters, blob) + 1 : 0);
