// A layer of preset K: f16 tokens, with attention across the whole 8 x 8 block.
#include "k_blob.h"
#include "stages.h"

struct KParameters {
  int width, height;
  const Half* input;
  const Half* skip;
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

// A buffer is [token][channel].
template <int Count>
D4R_DEVICE Tile read_tile(const Half* buffer, const Tokens& tokens, unsigned column) {
  Runs runs;
  D4R_EACH(run, kRuns) {
    const Half* token = buffer + (tokens.index[run] * Count + run_column());
    runs[run] = read_only(*reinterpret_cast<const Run*>(token + column * kSide));
  }
  return bits_as<Tile>(runs);
}

template <int Count>
D4R_DEVICE void write_tile(Half* buffer, const Tokens& tokens, unsigned column, Tile x) {
  if (Count % kSide != 0 && column * kSide + run_column() >= Count) return;
  D4R_EACH(run, kRuns) {
    Half* token = buffer + (tokens.index[run] * Count + run_column());
    if (tokens.inside[run]) *reinterpret_cast<Run*>(token + column * kSide) = bits_as<Runs>(x)[run];
  }
}

D4R_DEVICE Own read_own(const Half* buffer, const Area& area) {
  return make_grid<kTiles, kOwnWidth>([&](int tile, int column) {
    return read_tile<kShape.channels>(buffer, area.tokens(tile), first_column() + column);
  });
}

D4R_DEVICE void write_own(Half* buffer, const Area& area, const Own& y) {
  D4R_EACH(tile, kTiles)
    D4R_EACH(column, kOwnWidth) {
      if (owns(column))
        write_tile<kShape.channels>(buffer, area.tokens(tile), first_column() + column, y[tile][column]);
    }
}

template <Front Kind>
D4R_DEVICE Own front(Lds& lds, const KParameters& p, const Area& area, const Weights& weights) {
  if constexpr (Kind == Front::embed) {
    const auto input = make_grid<kTiles, kInputWidth>([&](int tile, int column) {
      return left(read_tile<kShape.input_channels>(p.input, area.tokens(tile), column));
    });
    return map(weights.front.apply<kTiles, kOwnWidth>(input, first_column()),
               [](Tile x) { return at_least(x, 0); });
  } else if constexpr (Kind == Front::expand) {
    const Own skip = read_own(p.skip, area);
    const auto cells_at = [&](int column) {
      return read_tile<kShape.input_channels>(p.input, area.cells(), column);
    };
    return add(expand(lds, weights, cells_at), skip);
  } else {
    return read_own(p.input, area);
  }
}

// A softened, bounded exponential. It can be an f16 subnormal, and 64 of them cannot overflow.
D4R_DEVICE Tile score_to_weight(Tile score) {
  const Tile t = limit(score, 21.640625);
  const Tile softening = fused(t * t, Tile(-0.0007119178771972656), Tile(1));
  WideTile power = widen(fused(t, softening, Tile(-5.05078125)));
  D4R_EACH(i, 8) power[i] = power_of_two(power[i]);
  return narrow(power);
}

// The head whose first column is `column`, for this wave's queries. Keys and values come from all four tiles.
template <class Input>
D4R_DEVICE Piece attend(Lds& lds, const Input& input, const Weights& weights, unsigned column) {
  constexpr bool kScored = kShape.attention == Attention::scored;
  constexpr int kHeadTiles = kBlockTiles * kHeadWidth;
  const auto project = [&](const auto& matrix) {
    return product<kTiles, kHeadWidth, kWidth>(input, matrix.from(column));
  };
  const Piece values = map(project(weights.value), [](Tile v) { return transpose(v); });
  const Piece keys = kScored ? project(weights.key) : Piece{};
  const unsigned values_at = share() * kHeadTiles, keys_at = values_at + kShares * kHeadTiles;
  const auto* all = lds.publish<Tile>([&](Stored<Tile>* tiles) {
    D4R_EACH(tile, kTiles)
      D4R_EACH(part, kHeadWidth) {
        store_right(tiles[values_at + part * kBlockTiles + first_tile() + tile], values[tile][part]);
        if (kScored)
          store_right(tiles[keys_at + (first_tile() + tile) * kHeadWidth + part], keys[tile][part]);
      }
  });
  const View<Stored<Tile>> all_values{all + values_at, kBlockTiles};
  const auto table = weights.tables.from(column / kHeadWidth, first_tile());
  if constexpr (kScored) {
    const auto scores = product<kTiles, kBlockTiles, kHeadWidth>(
        lefts(project(weights.query)), View<Stored<Tile>>{all + keys_at, kHeadWidth},
        [&](int tile, int key) { return load(table[tile][key]); });
    const auto probabilities =
        to_probabilities(map(scores, [](Tile score) { return score_to_weight(score); }));
    return product<kTiles, kHeadWidth, kBlockTiles>(probabilities, all_values);
  } else {
    return product<kTiles, kHeadWidth, kBlockTiles>(table, all_values);
  }
}

D4R_DEVICE Own add_attention(Lds& lds, const Own& x, const Weights& weights) {
  const auto input =
      normalise(gather(lds, x), weights.attention_gain, [](Half sum) { return reciprocal_root(sum); });
  const auto head_at = [&](unsigned column) { return attend(lds, input, weights, column); };
  // The network adds x last, except in its 32-channel layers. Adding it first frees its registers.
  if constexpr (kAccurate && kShape.channels > 32) {
    return add(add_pieces(lds, map(x, [](Tile) { return Tile(0); }), weights.projection, head_at), x);
  } else {
    return add_pieces(lds, x, weights.projection, head_at);
  }
}

template <Tail Kind>
D4R_DEVICE void tail(Lds& lds, const Own& y, const KParameters& p, const Area& area, const Weights& weights) {
  if constexpr (Kind == Tail::merge) {
    write_own(p.second, area, y);
    merge<1>(lds, y, weights, [&](unsigned column, const Tile* merged) {
      write_tile<kShape.tail_channels>(p.primary, area.cells(), column, *merged);
    });
  } else if constexpr (Kind == Tail::head) {
    const auto input = lefts(gather(lds, y));
    D4R_EACH(column, kTailWidth) {
      if (column % kShares != share()) continue;
      const auto head = weights.tail.apply<kTiles, 1>(input, column);
      D4R_EACH(tile, kTiles)
        write_tile<kShape.tail_channels>(p.primary, area.tokens(tile), column, head[tile][0]);
    }
  } else {
    write_own(p.primary, area, y);
  }
}

}  // namespace

D4R_ENTRY(kThreads) void D4R_KERNEL(KParameters p) {
  D4R_LDS(Lds, lds);
  const Weights& weights = by_pointer(prepared);
  weights.warm();
  const Area area = Area::of_block({p.width, p.height}, {p.shift_x, p.shift_y});
  const Own x = add_attention(lds, front<kShape.front>(lds, p, area, weights), weights);
  const Whole whole = gather(lds, x);
  const auto input = make_grid<kTiles, kWidth>(
      [&](int tile, int column) { return left(whole[tile][column] * weights.mlp_gain[column]); });
  tail<kShape.tail>(lds, add_mlp(lds, x, input, weights), p, area, weights);
}

D4R_ENTRY(kPrepThreads) void D4R_PREP_OF(D4R_KERNEL)(KParameters p) { KBlob{{p.blob}}.prepare(prepared); }

// For upstream's other loaders: preparation holds while the blob's address stays, LDS is never reused
// without a barrier, and accuracy mode restarts the cycle of shifts at a reset as NVIDIA's library does.
D4R_EXPORT(d4r_prep_key_offset, __builtin_offsetof(KParameters, blob));
D4R_EXPORT(d4r_pos_hb_sync, 1);
D4R_EXPORT(d4r_reset_window_cycle, kAccurate);
