// The layers of both presets, and the one that this translation unit is built for.
#pragma once

#include "tile.h"

namespace {

enum class Front { none, embed, expand };
enum class Attention { fixed, scored, windows };
enum class Tail { none, merge, head };

struct Shape {
  Front front;
  int input_channels;
  int channels;
  int heads;
  Attention attention;
  Tail tail;
  int tail_channels;
};

namespace K {
constexpr bool kE4m3 = false;
constexpr Shape enc0      {Front::embed,   16,  32, 2, Attention::fixed,   Tail::merge,  64};
constexpr Shape enc1      {Front::none,    64,  64, 2, Attention::fixed,   Tail::merge,  64};
constexpr Shape enc2      {Front::none,    64,  64, 2, Attention::scored,  Tail::merge,  96};
constexpr Shape enc3      {Front::none,    96,  96, 4, Attention::scored,  Tail::merge, 128};
constexpr Shape enc4      {Front::none,   128, 128, 4, Attention::scored,  Tail::merge, 160};
constexpr Shape dec5      {Front::none,   160, 160, 8, Attention::scored,  Tail::none,    0};
constexpr Shape dec4      {Front::expand, 160, 128, 4, Attention::scored,  Tail::none,    0};
constexpr Shape dec3      {Front::expand, 128,  96, 4, Attention::scored,  Tail::none,    0};
constexpr Shape dec2      {Front::expand,  96,  64, 2, Attention::scored,  Tail::none,    0};
constexpr Shape dec1      {Front::expand,  64,  64, 2, Attention::scored,  Tail::none,    0};
constexpr Shape dec0      {Front::expand,  64,  32, 2, Attention::fixed,   Tail::head,   40};
}

namespace M {
constexpr bool kE4m3 = true;
constexpr Shape enc1      {Front::none,    64,  64, 2, Attention::windows, Tail::merge,  96};
constexpr Shape enc2      {Front::none,    96,  96, 4, Attention::windows, Tail::merge, 128};
constexpr Shape enc3_tube {Front::none,   128, 128, 4, Attention::windows, Tail::none,    0};
constexpr Shape dec2      {Front::expand, 128,  96, 4, Attention::windows, Tail::none,    0};
constexpr Shape dec1      {Front::expand,  96,  64, 2, Attention::windows, Tail::none,    0};
}

constexpr Shape kShape = D4R_PRESET::D4R_LAYER;
constexpr bool kE4m3 = D4R_PRESET::kE4m3;  // whether matrices and buffers hold e4m3 values

// Widths are counted in tiles from here on.
constexpr int kBlockTiles = 4;  // 64 tokens
constexpr int kCellPositions = 4;
constexpr int kHeadWidth = 2;
constexpr int kWidth = kShape.channels / kSide;
constexpr int kInputWidth = kShape.input_channels / kSide;
constexpr int kHeadsWidth = kShape.heads * kHeadWidth;
constexpr int kHiddenWidth = 4 * kWidth;
constexpr int kCellWidth = kCellPositions * kWidth;
constexpr int kTailWidth = (kShape.tail_channels + kSide - 1) / kSide;

}  // namespace
