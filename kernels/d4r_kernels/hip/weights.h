// A layer's weights as the main kernel reads them, and the means by which its prep kernel fills them in.
// Preparing once undoes the blob's orders and formats, so that a weight tile is one plain load in each lane.
#pragma once

#include "block.h"

namespace {

constexpr int kPrepThreads = 128;
constexpr int kPrepBlocks = 16;

D4R_DEVICE unsigned prep_thread() { return group_x() * kPrepThreads + thread_x(); }

// Makes Rows x Columns tiles of `element(row, column)` for `put(index, tile)`. The waves take them in turn.
template <int Rows, int Columns, class Element, class Put>
D4R_DEVICE void fill_tiles(Element element, Put put) {
  constexpr int kPrepWaves = kPrepBlocks * kPrepThreads / kLanes;
  D4R_PRAGMA(nounroll)
  for (unsigned index = prep_thread() / kLanes; index < Rows * Columns; index += kPrepWaves) {
    const unsigned top = index / Columns * kSide, first = index % Columns * kSide;
    const Tile x =
        make_tile([&](unsigned row, unsigned column) { return element(top + row, first + column); });
    put(index, x);
  }
}

// Where a lane's run is under 16 bytes, K's fast mode interleaves the channels of each two tiles, so that one
// access to a buffer serves both. Accuracy mode cannot, because its sums are defined in the channels' order.
// The wide layers have too few tokens to gain.
constexpr bool kInterleaves = !kE4m3 && !kAccurate && sizeof(Run) < 16 && kWidth <= 4;

// The channel in a column of a tile, for a vector of Width tiles.
template <int Width>
D4R_DEVICE unsigned channel_at(unsigned tile, unsigned column) {
  if (!kInterleaves || (Width % 2 != 0 && tile == Width - 1)) return tile * kSide + column;
  return tile / 2 * 2 * kSide + (column / kRun * 2 + tile % 2) * kRun + column % kRun;
}
template <int Width>
D4R_DEVICE unsigned channel_at(unsigned index) {
  return channel_at<Width>(index / kSide, index % kSide);
}

// One value per channel.
template <int Width>
struct alignas(16) Channels {
  Half values[greater(Width, 1) * kSide];

  // Sixteen of them, repeated in every row.
  D4R_DEVICE Tile operator[](unsigned column) const {
    const Run run = read_only<Run>(values + column * kSide, run_column() * sizeof(Half));
    Runs runs;
    D4R_EACH(index, kRuns) runs[index] = run;
    return bits_as<Tile>(runs);
  }

  // As the start of a product whose first column is `first`.
  D4R_DEVICE auto from(unsigned first) const {
    return [this, first](int, int column) { return (*this)[first + column]; };
  }

  template <class Element>
  D4R_DEVICE void fill(Element element) {
    static_assert(Width * kSide <= kPrepBlocks * kPrepThreads);
    if (prep_thread() < Width * kSide) values[prep_thread()] = element(channel_at<Width>(prep_thread()));
  }
};

enum class Side { left, right };

// A linear map, stored with one row per output as that operand of `product`.
template <int Inputs, int Outputs, Side Operand = Side::right>
struct Matrix {
  Prepared<Packed> tiles[greater(Inputs * Outputs, 1)];

  D4R_DEVICE View<Prepared<Packed>> from(unsigned output, unsigned input = 0) const {
    return {tiles + output * Inputs + input, Inputs};
  }

  // `element(input, output)`
  template <class Element>
  D4R_DEVICE void fill(Element element) {
    const auto transposed = [&](unsigned output, unsigned input) {
      return element(channel_at<Inputs>(input), channel_at<Outputs>(output));
    };
    fill_tiles<Outputs, Inputs>(transposed, [&](unsigned index, Tile x) {
      if constexpr (Operand == Side::left) store(tiles[index], pack_exact(x));
      if constexpr (Operand == Side::right) store_right(tiles[index], pack_exact(x));
    });
  }
};

template <int Inputs, int Outputs>
struct Linear {
  Matrix<Inputs, Outputs> matrix;
  Channels<Outputs> bias;

  // Columns outputs of Rows tiles of tokens, starting at output `first`.
  template <int Rows, int Columns, class Input>
  D4R_DEVICE auto apply(const Input& input, unsigned first) const {
    return product<Rows, Columns, Inputs>(input, matrix.from(first), bias.from(first));
  }

  template <class Weight, class Bias>
  D4R_DEVICE void fill(Half scale, Weight weight_at, Bias bias_at) {
    matrix.fill([&](unsigned input, unsigned output) { return scale * weight_at(input, output); });
    bias.fill([&](unsigned output) { return scale * bias_at(output); });
  }
};

// Each head's score bias, or its fixed attention: queries down, and keys across in the order of `key_of`.
struct Tables {
  static constexpr int kSpan = kShape.attention == Attention::windows ? 1 : kBlockTiles;
  Prepared<Tile> tiles[kShape.heads * kSpan * kSpan];

  D4R_DEVICE View<Prepared<Tile>> from(unsigned head, unsigned query = 0) const {
    return {tiles + (head * kSpan + query) * kSpan, kSpan};
  }

  // `element(head, query, key)`
  template <class Element>
  D4R_DEVICE void fill(Element element) {
    constexpr unsigned kQueries = kSpan * kSide;
    const auto stacked = [&](unsigned row, unsigned column) {
      return element(row / kQueries, row % kQueries, column / kSide * kSide + key_of(column % kSide));
    };
    fill_tiles<kShape.heads * kSpan, kSpan>(stacked, [&](unsigned index, Tile x) { store(tiles[index], x); });
  }
};

// Fixed attention is linear, so the projection can come before it. Where that leaves the values no wider,
// fast mode multiplies the two matrices once, in the prep kernel, and saves a product.
constexpr bool kProjectsValues = !kAccurate && kShape.attention == Attention::fixed && kWidth == kHeadWidth;

// K's fast mode also multiplies attention's gain into the matrices that follow it.
constexpr bool kAbsorbsGain = !kAccurate && !kE4m3;

// A part that the layer lacks has no width. The members are in order of use.
struct Weights {
  static constexpr int kFrontWidth = kShape.front == Front::expand  ? kCellWidth
                                     : kShape.front == Front::embed ? kWidth
                                                                    : 0;

  Linear<kInputWidth, kFrontWidth> front;
  Channels<kWidth> attention_gain;
  Matrix<kWidth, kShape.attention == Attention::fixed ? 0 : kHeadsWidth> query;
  Matrix<kWidth, kShape.attention == Attention::scored ? kHeadsWidth : 0> key;
  Matrix<kWidth, kHeadsWidth, Side::left> value;
  Tables tables;
  Linear<kProjectsValues ? 0 : kHeadsWidth, kWidth> projection;
  Channels<kWidth> mlp_gain;
  Linear<kWidth, kHiddenWidth> mlp_in;
  Linear<kHiddenWidth, kWidth> mlp_out;
  Linear<kShape.tail == Tail::merge ? kCellWidth : kWidth, kTailWidth> tail;

  // A frame's activations push the weights out of the cache. Rather than miss on them one round at a time,
  // the first four blocks ask for all of them at once.
  D4R_DEVICE void warm() const {
    constexpr unsigned kLine = 128, kGroups = 4 * kParts;
    if (group_x() >= 2 || group_y() >= 2) return;
    const unsigned group = (part() * 2 + group_y()) * 2 + group_x();
    const unsigned thread = (group * kWaves + wave()) * kLanes + lane();
    D4R_PRAGMA(nounroll)
    for (unsigned at = thread * kLine; at < sizeof *this; at += kGroups * kThreads * kLine) {
      prefetch(reinterpret_cast<const Byte*>(this) + at);
    }
  }
};

// Reads f16 values out of a blob.
struct Blob {
  const Byte* bytes;

  D4R_DEVICE Half half_at(unsigned offset) const { return *reinterpret_cast<const Half*>(bytes + offset); }

  // Both presets keep a 16 x 16 attention table in this order.
  D4R_DEVICE Half table_at(unsigned offset, unsigned query, unsigned key) const {
    return half_at(offset + query % 8 * 64 + key % 8 / 2 * 16 + key / 8 * 8 + query / 8 * 4 + key % 2 * 2);
  }
};

}  // namespace
