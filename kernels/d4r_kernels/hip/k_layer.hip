// A layer of preset K: f16 tokens, with attention across the whole 8 x 8 block.
#include "k_blob.h"
#include "stages.h"

struct KParameters {
  int width, height;
  Half* input;
  Half* skip;
  Half* primary;  // an encoder's merged result, and any other layer's only one
  Half* second;   // an encoder's full-resolution result
  Byte unused[16];
  int shift_x, shift_y;
  const Byte* blob;
  Byte unused_tail[104];
};
static_assert(sizeof(KParameters) == 176);

namespace {

D4R_GLOBAL Weights prepared;

// A buffer is [token][Count channels]. The largest has under 2^32 bytes.
template <int Count>
struct Buffer {
  static constexpr int kColumns = (Count + kSide - 1) / kSide;
  Half* values;

  D4R_DEVICE static unsigned channel(unsigned column) { return channel_at<kColumns>(column, run_column()); }

  // Knowing the alignment, the compiler joins the stores of interleaved tiles.
  D4R_DEVICE Run* at(unsigned token, unsigned column) const {
    Byte* start = static_cast<Byte*>(__builtin_assume_aligned(values, 16));
    return reinterpret_cast<Run*>(start + 2 * Count * token + 2 * channel(column));
  }

  D4R_DEVICE Tile read(const Tokens& tokens, unsigned column) const {
    constexpr int kAtOnce = kInterleaves && kColumns > 1 ? 2 : 1;
    Runs runs;
    D4R_EACH(run, kRuns) {
      const Run* first = at(tokens.index[run], column - column % kAtOnce);
      runs[run] = read_once<Array<Run, kAtOnce>>(first)[column % kAtOnce];
    }
    return bits_as<Tile>(runs);
  }

  // Tiles side by side, from column `first` on. Those for which `wanted(column)` is false are left out.
  template <int Columns, class Wanted>
  D4R_DEVICE void write(const Tokens& tokens, unsigned first, const Array<Tile, Columns>& x,
                        Wanted wanted) const {
    Array<Runs, Columns> runs;
    D4R_EACH(column, Columns) runs[column] = in_every_lane(bits_as<Runs>(x[column]));
    D4R_EACH(run, kRuns) {
      if (!tokens.inside[run]) continue;
      D4R_EACH(column, Columns) {
        const bool exists = Count % kSide == 0 || channel(first + column) < Count;
        if (exists && wanted(column)) *at(tokens.index[run], first + column) = runs[column][run];
      }
    }
  }
};

using InputBuffer = Buffer<kShape.input_channels>;
using TokenBuffer = Buffer<kShape.channels>;
using TailBuffer = Buffer<kShape.tail_channels>;

D4R_DEVICE Seen read_seen(TokenBuffer buffer, const Area& area) {
  return make_grid<kSeenTiles, kOwnWidth>(
      [&](int tile, int column) { return buffer.read(area.tokens(tile), first_column() + column); });
}

D4R_DEVICE void write_own(TokenBuffer buffer, const Area& area, const Own& y) {
  D4R_EACH(tile, kTiles) buffer.write(area.tokens(tile), first_column(), y[tile], owns);
}

template <Front Kind>
D4R_DEVICE Seen front(Lds& lds, const KParameters& p, const Area& area, const Weights& weights) {
  if constexpr (Kind == Front::embed) {
    const auto input = make_grid<kSeenTiles, kInputWidth>([&](int tile, int column) {
      return left(InputBuffer{p.input}.read(area.tokens(tile), column));
    });
    return map(weights.front.apply<kSeenTiles, kOwnWidth>(input, first_column()),
               [](Tile x) { return at_least(x, 0); });
  } else if constexpr (Kind == Front::expand) {
    const Seen skip = read_seen({p.skip}, area);
    const auto cells_at = [&](int column) { return InputBuffer{p.input}.read(area.cells(), column); };
    return add(expand(lds, weights, cells_at), skip);
  } else {
    return read_seen({p.input}, area);
  }
}

// A softened, bounded exponential. It can be an f16 subnormal, and 64 of them cannot overflow.
D4R_DEVICE Tile score_to_weight(Tile score) {
  const Tile t = limit(score, 21.640625);
  const Tile softening = fused(t * t, Tile(-0.0007119178771972656), Tile(1));
  const Tile exponent = fused(t, softening, Tile(-5.05078125));
  if (!kAccurate) return map_pairs(exponent, [](Pair pair) { return power_of_two(pair); });
  WideTile power = widen(exponent);
  D4R_EACH(i, 8) power[i] = power_of_two(power[i]);
  return narrow(power);
}

constexpr int kHeadTiles = kBlockTiles * kHeadWidth;

// The values of a round's heads, one from each share, as right operands: kHeadWidth rows for each head.
D4R_DEVICE auto publish_values(Lds& lds, const Grid<Tile, kHeadWidth, kSeenTiles>& values) {
  if constexpr (kWaves == 1 && kOperandsAreFree) {
    return values;
  } else {
    const auto* all = lds.publish<Tile>([&](Stored<Tile>* tiles) {
      D4R_EACH(part, kHeadWidth)
        D4R_EACH(tile, kSeenTiles)
          store_right(tiles[share() * kHeadTiles + part * kBlockTiles + in_block(tile)], values[part][tile]);
    });
    return View<Stored<Tile>>{all, kBlockTiles};
  }
}

// How much each of this wave's queries takes from each of the block's keys.
template <class Input>
D4R_DEVICE auto probabilities_of(Lds& lds, const Input& input, const Weights& weights, unsigned column) {
  const auto table = weights.tables.from(column / kHeadWidth, first_tile());
  if constexpr (kShape.attention == Attention::fixed) {
    return table;
  } else {
    const auto own = product<kSeenTiles, kHeadWidth, kWidth>(input, weights.key.from(column));
    const auto* all = lds.publish<Tile>([&](Stored<Tile>* tiles) {
      D4R_EACH(tile, kSeenTiles) {
        Stored<Tile>* row = tiles + share() * kHeadTiles + in_block(tile) * kHeadWidth;
        D4R_EACH(part, kHeadWidth) store_right(row[part], own[tile][part], lane_as_key());
      }
    });
    const Piece queries = product<kTiles, kHeadWidth, kWidth>(input, weights.query.from(column));
    const auto scores = product<kTiles, kBlockTiles, kHeadWidth>(
        queries, View<Stored<Tile>>{all + share() * kHeadTiles, kHeadWidth},
        [&](int tile, int key) { return load(table[tile][key]); });
    return to_probabilities(map(scores, [](Tile score) { return score_to_weight(score); }));
  }
}

// The head whose first column is `column`, for this wave's queries.
template <class Input>
D4R_DEVICE Piece attend(Lds& lds, const Input& input, const Weights& weights, unsigned column) {
  const auto probabilities = probabilities_of(lds, input, weights, column);
  const auto values = publish_values(lds, values_of(input, weights, column));
  return product<kTiles, kHeadWidth, kBlockTiles>(probabilities, values.from(share() * kHeadWidth));
}

// x plus fixed attention over values that are projected already.
template <class Input>
D4R_DEVICE Own add_projected_heads(Lds& lds, const Own& x, const Input& input, const Weights& weights) {
  auto sums = residual(x, weights.projection.bias);
  D4R_PRAGMA(unroll kRoundsAtOnce)
  for (int first = 0; first < kShape.heads; first += kShares) {
    const auto values = publish_values(lds, values_of(input, weights, (first + share()) * kHeadWidth));
    D4R_EACH(head, kShares) {
      const auto table = weights.tables.from(first + head, first_tile());
      accumulate<kBlockTiles>(sums, table, values.from(head * kHeadWidth + first_column()));
    }
  }
  return results(sums);
}

D4R_DEVICE Own add_attention(Lds& lds, const Seen& seen, const Weights& weights) {
  const auto input =
      normalise(lds, seen, weights.attention_gain, [](Half sum) { return reciprocal_root(sum); });
  const Own x = make_grid<kTiles, kOwnWidth>([&](int tile, int column) { return seen[tile][column]; });
  const auto head_at = [&](unsigned column) { return attend(lds, input, weights, column); };
  if constexpr (kProjectsValues) {
    return add_projected_heads(lds, x, input, weights);
  } else if constexpr (kAccurate && kShape.channels > 32) {
    // The network adds x last, except in its 32-channel layers. Adding it first frees its registers.
    return add(add_pieces(lds, map(x, [](Tile) { return Tile(0); }), weights.projection, head_at), x);
  } else {
    return add_pieces(lds, x, weights.projection, head_at);
  }
}

template <Tail Kind>
D4R_DEVICE void tail(Lds& lds, const Own& y, const KParameters& p, const Area& area, const Weights& weights) {
  if constexpr (Kind == Tail::merge) {
    write_own({p.second}, area, y);
    merge<kInterleaves ? 2 : 1>(lds, y, weights, [&](unsigned column, const auto& merged) {
      TailBuffer{p.primary}.write(area.cells(), column, merged, [](int) { return true; });
    });
  } else if constexpr (Kind == Tail::head) {
    const auto head = weights.tail.apply<kTiles, kTailWidth>(gather_lefts(lds, y), 0);
    const auto in_share = [](int column) { return column % kShares == share(); };
    D4R_EACH(tile, kTiles) TailBuffer{p.primary}.write(area.tokens(tile), 0, head[tile], in_share);
  } else {
    write_own({p.primary}, area, y);
  }
}

}  // namespace

D4R_ENTRY(kThreads) void D4R_KERNEL(KParameters p) {
  D4R_LDS(Lds, lds);
  const Weights& weights = by_pointer(prepared);
  weights.warm();
  const Area area = Area::of_block({p.width, p.height}, {p.shift_x, p.shift_y});
  const Own x = add_attention(lds, front<kShape.front>(lds, p, area, weights), weights);
  const Own gained = make_grid<kTiles, kOwnWidth>(
      [&](int tile, int column) { return x[tile][column] * weights.mlp_gain[first_column() + column]; });
  tail<kShape.tail>(lds, add_mlp(lds, x, gather_lefts(lds, gained), weights), p, area, weights);
}

D4R_ENTRY(kPrepThreads) void D4R_PREP_OF(D4R_KERNEL)(KParameters p) { KBlob{{p.blob}}.prepare(prepared); }

// For upstream's other loaders: preparation holds while the blob's address stays, LDS is never reused
// without a barrier, and accuracy mode restarts the cycle of shifts at a reset as NVIDIA's library does.
D4R_EXPORT(d4r_prep_key_offset, __builtin_offsetof(KParameters, blob));
D4R_EXPORT(d4r_pos_hb_sync, 1);
D4R_EXPORT(d4r_reset_window_cycle, kAccurate);
