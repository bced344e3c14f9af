// Where an M layer's weights are in its blob.
//
// The blob permutes each matrix's outputs within groups of 32, and leaves its inputs in plain order. The
// kernel keeps channels in the permuted order throughout, because sums of squares are defined in it, so
// here it is the inputs that move.
#pragma once

#include "weights.h"

namespace {

struct MBlob : Blob {
  static constexpr unsigned kC = kShape.channels;
  static constexpr unsigned kInputs = kShape.input_channels;
  static constexpr unsigned kFrontOutputs = Weights::kFrontWidth * kSide;
  static constexpr unsigned kSliceBytes = 32 * kC;  // a matrix between 32 values and the layer's channels

  // A head is its query matrix, value matrix, table and slice of the projection.
  static constexpr unsigned kHeadBytes = 3 * kSliceBytes + 512;
  // A group of 32 hidden values is their matrix, their bias and their slice of the output matrix.
  // The output bias follows the first group.
  static constexpr unsigned kGroupBytes = 2 * kSliceBytes + 2 * 32;

  // Byte offsets.
  static constexpr unsigned kFrontBias = kInputs * kFrontOutputs;
  static constexpr unsigned kAttentionGain = kFrontBias + 2 * kFrontOutputs;
  static constexpr unsigned kHeads = kAttentionGain + 2 * kC;
  static constexpr unsigned kProjectionBias = kHeads + kShape.heads * kHeadBytes;
  static constexpr unsigned kMlpGain = kProjectionBias + 2 * kC;
  static constexpr unsigned kGroups = kMlpGain + 2 * kC;
  static constexpr unsigned kMlpOutBias = kGroups + kGroupBytes;
  static constexpr unsigned kTail = kGroups + kC / 8 * kGroupBytes + 2 * kC;
  static constexpr unsigned kTailBias = kTail + 4 * kC * kShape.tail_channels;

  D4R_DEVICE static unsigned head(unsigned index) { return kHeads + index * kHeadBytes; }
  D4R_DEVICE static unsigned group(unsigned index) {
    return kGroups + index * kGroupBytes + (index ? 2 * kC : 0);
  }

  D4R_DEVICE auto vector(unsigned offset) const {
    return [this, offset](unsigned index) { return half_at(offset + 2 * index); };
  }

  // A matrix is made of tiles of 32 inputs by 16 outputs.
  D4R_DEVICE Half tile_at(unsigned offset, unsigned tile, unsigned k, unsigned n) const {
    const unsigned plain = k % 16 / 2 * 4 + k % 32 / 16 * 2 + k % 2;
    const unsigned within = n % 8 * 64 + plain % 16 / 4 * 16 + n % 16 / 8 * 8 + plain / 16 * 4 + plain % 4;
    return decode_e4m3(bytes[offset + 512 * tile + within])[0];
  }

  // Tiles that run down the inputs first.
  D4R_DEVICE Half down(unsigned offset, unsigned inputs, unsigned k, unsigned n) const {
    return tile_at(offset, k / 32 + inputs / 32 * (n / kSide), k, n);
  }

  // One of each head's matrices, whose tiles run across its 32 outputs first.
  D4R_DEVICE auto of_heads(unsigned within_head) const {
    return [this, within_head](unsigned k, unsigned n) {
      return tile_at(head(n / 32) + within_head, n % 32 / kSide + 2 * (k / 32), k, n);
    };
  }

  D4R_DEVICE void prepare(Weights& weights) const {
    if constexpr (kShape.front == Front::expand) {
      weights.front.matrix.fill([&](unsigned k, unsigned n) { return down(0, kInputs, k, n); });
      weights.front.bias.fill(vector(kFrontBias));
    }
    weights.attention_gain.fill(vector(kAttentionGain));
    weights.query.fill(of_heads(0));
    weights.value.fill(of_heads(kSliceBytes));
    weights.tables.fill([&](unsigned index, unsigned query, unsigned key) {
      return table_at(head(index) + 2 * kSliceBytes, query, key);
    });
    weights.projection.matrix.fill(
        [&](unsigned k, unsigned n) { return down(head(k / 32) + kHeadBytes - kSliceBytes, 32, k % 32, n); });
    weights.projection.bias.fill(vector(kProjectionBias));
    weights.mlp_gain.fill(vector(kMlpGain));
    weights.mlp_in.fill(
        kHiddenScale, [&](unsigned k, unsigned n) { return down(group(n / 32), kC, k, n % 32); },
        [&](unsigned n) { return half_at(group(n / 32) + kSliceBytes + n % 32 * 2); });
    weights.mlp_out.matrix.fill([&](unsigned k, unsigned n) {
      return down(group(k / 32) + kGroupBytes - kSliceBytes, 32, k % 32, n);
    });
    weights.mlp_out.bias.fill(vector(kMlpOutBias));
    if constexpr (kShape.tail == Tail::merge) {
      weights.tail.matrix.fill([&](unsigned k, unsigned n) { return down(kTail, 4 * kC, k, n); });
      weights.tail.bias.fill(vector(kTailBias));
    }
  }
};

}  // namespace
