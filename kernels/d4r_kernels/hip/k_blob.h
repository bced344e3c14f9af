// Where a K layer's weights are in its blob.
#pragma once

#include "weights.h"

namespace {

struct KBlob : Blob {
  static constexpr unsigned kC = kShape.channels;
  static constexpr unsigned kHeads = kShape.heads;
  static constexpr unsigned kInputs = kShape.input_channels;
  static constexpr unsigned kFrontOutputs = Weights::kFrontWidth * kSide;
  static constexpr unsigned kTableBytes = 2 * 64 * 64;

  // The merge's outputs are stored in one group per head, each padded to whole tiles.
  static constexpr unsigned kGroup = greater<unsigned>(kShape.tail_channels / kHeads, 1);
  static constexpr unsigned kPaddedGroup = (kGroup + kSide - 1) / kSide * kSide;

  // Byte offsets. The embedding and the head have their bias first, and the other maps have it last.
  static constexpr bool kEmbeds = kShape.front == Front::embed;
  static constexpr unsigned kFrontMatrix = kEmbeds ? 2 * kFrontOutputs : 0;
  static constexpr unsigned kFrontBias = kEmbeds ? 0 : 2 * kInputs * kFrontOutputs;
  static constexpr unsigned kAttentionGain = 2 * (kInputs + 1) * kFrontOutputs;
  static constexpr unsigned kQueryKeyValue = kAttentionGain + 2 * kC;
  static constexpr unsigned kTables = kQueryKeyValue + kHeads * 3 * 2 * 32 * kC;
  static constexpr unsigned kProjectionBias = kTables + kHeads * kTableBytes;
  static constexpr unsigned kProjection = kProjectionBias + 2 * kC;
  static constexpr unsigned kMlpGain = kProjection + kHeads * 2 * 32 * kC;
  static constexpr unsigned kMlpOutBias = kMlpGain + 2 * kC;
  static constexpr unsigned kMlpIn = kMlpOutBias + 2 * kC;
  static constexpr unsigned kMlpInBias = kMlpIn + 2 * kC * 4 * kC;
  static constexpr unsigned kMlpOut = kMlpInBias + 2 * 4 * kC;
  static constexpr unsigned kTail = kMlpOut + 2 * 4 * kC * kC;

  D4R_DEVICE auto vector(unsigned offset) const {
    return [this, offset](unsigned index) { return half_at(offset + 2 * index); };
  }

  // A matrix is made of 16 x 16 tiles that run down its inputs first.
  D4R_DEVICE Half matrix_at(unsigned offset, unsigned inputs, unsigned k, unsigned n) const {
    const unsigned tile = k / kSide + inputs / kSide * (n / kSide);
    const unsigned within = n % 8 * 64 + k % 8 / 2 * 16 + n % 16 / 8 * 8 + k % 16 / 8 * 4 + k % 2 * 2;
    return half_at(offset + 512 * tile + within);
  }

  D4R_DEVICE auto matrix(unsigned offset, unsigned inputs) const {
    return [this, offset, inputs](unsigned k, unsigned n) { return matrix_at(offset, inputs, k, n); };
  }

  // A map to the layer's channels, stored as one matrix for every 32 inputs.
  D4R_DEVICE auto sliced(unsigned offset) const {
    return [this, offset](unsigned k, unsigned n) {
      return matrix_at(offset + k / 32 * 2 * 32 * kC, 32, k % 32, n);
    };
  }

  // For each head and every 32 inputs there are three 32 x 32 matrices: query, key and value.
  D4R_DEVICE auto of_heads(unsigned which) const {
    return [this, which](unsigned k, unsigned n) {
      const unsigned index = (n / 32 * (kC / 32) + k / 32) * 3 + which;
      const Half gain = kAbsorbsGain ? half_at(kAttentionGain + 2 * k) : Half(1);
      return gain * matrix_at(kQueryKeyValue + index * 2 * 32 * 32, 32, k % 32, n % 32);
    };
  }

  D4R_DEVICE void prepare_values(Weights& weights) const {
    const auto value = of_heads(2);
    const auto projection = sliced(kProjection);
    if constexpr (kProjectsValues) {
      weights.value.fill([&](unsigned k, unsigned n) {
        float sum = 0;
        D4R_PRAGMA(nounroll)
        for (unsigned i = n / kC * kC; i < (n / kC + 1) * kC; ++i) {
          sum += float(value(k, i)) * float(projection(i, n % kC));
        }
        return Half(sum);
      });
    } else {
      weights.value.fill(value);
      weights.projection.matrix.fill(projection);
    }
  }

  D4R_DEVICE void prepare_tail(Weights& weights) const {
    if constexpr (kShape.tail == Tail::merge) {
      constexpr unsigned kBias = kTail + 2 * 4 * kC * kHeads * kPaddedGroup;
      const auto padded = [](unsigned n) { return n / kGroup * kPaddedGroup + n % kGroup; };
      weights.tail.matrix.fill(
          [&](unsigned k, unsigned n) { return matrix_at(kTail, 4 * kC, k, padded(n)); });
      weights.tail.bias.fill([&](unsigned n) { return half_at(kBias + 2 * padded(n)); });
    } else if constexpr (kShape.tail == Tail::head) {
      weights.tail.bias.fill(vector(kTail));
      weights.tail.matrix.fill(matrix(kTail + 2 * kTailWidth * kSide, kC));
    }
  }

  D4R_DEVICE void prepare(Weights& weights) const {
    if constexpr (kShape.front != Front::none) {
      weights.front.matrix.fill(matrix(kFrontMatrix, kInputs));
      weights.front.bias.fill(vector(kFrontBias));
    }
    weights.attention_gain.fill(vector(kAttentionGain));
    if constexpr (kShape.attention == Attention::scored) {
      weights.query.fill(of_heads(0));
      weights.key.fill(of_heads(1));
    }
    prepare_values(weights);
    weights.tables.fill([&](unsigned head, unsigned query, unsigned key) {
      const unsigned tile = query / kSide + kBlockTiles * (key / kSide);
      return table_at(kTables + head * kTableBytes + 512 * tile, query % kSide, key % kSide);
    });
    weights.projection.bias.fill(vector(kProjectionBias));
    weights.mlp_gain.fill(vector(kMlpGain));
    weights.mlp_in.fill(kHiddenScale, matrix(kMlpIn, kC), vector(kMlpInBias));
    weights.mlp_out.matrix.fill(sliced(kMlpOut));
    weights.mlp_out.bias.fill(vector(kMlpOutBias));
    prepare_tail(weights);
  }
};

}  // namespace
