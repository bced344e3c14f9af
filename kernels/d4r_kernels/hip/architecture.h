// Picks the header of tile operations. Nothing that includes this one knows which it got.
#pragma once

#if defined(D4R_GFX103)
#include "gfx103.h"
#elif defined(D4R_GFX11)
#include "gfx11.h"
#elif defined(D4R_GFX12)
#include "gfx12.h"
#elif defined(D4R_NVIDIA)
#include "nvidia.h"
#else
#error "Define D4R_GFX103, D4R_GFX11, D4R_GFX12 or D4R_NVIDIA."
#endif

namespace {

template <class Part, bool Constant>
D4R_DEVICE Part load(const Stored<Part, Constant>& from, unsigned holder = lane()) {
  return stow(from.of_lane(holder));
}
template <class Part, bool Constant>
D4R_DEVICE void store(Stored<Part, Constant>& to, Part x, unsigned holder = lane()) {
  to.lanes[holder] = stow(x);
}
template <class Part, bool Constant>
D4R_DEVICE void store_right(Stored<Part, Constant>& to, Part x, unsigned holder = lane()) {
  to.lanes[holder] = x;
}

// A lane's values as they move to and from the layer's buffers.
using Run = Vector<Half, kRun>;
using Runs = Array<Run, kRuns>;

// The tile whose elements are `element(row, column)`.
template <class Element>
D4R_DEVICE Tile make_tile(Element element) {
  Tile x;
  D4R_EACH(i, kRuns * kRun) x[i] = element(run_row(i / kRun), run_column() + i % kRun);
  return x;
}

// The tile in which every element is `function` of its row's sum, worked out in f32.
template <class Function>
D4R_DEVICE Tile of_sums(Array<Half, kRuns> sums, Function function) {
  Tile x;
  D4R_EACH(run, kRuns) sums[run] = Half(function(sums[run]));
  D4R_EACH(i, kRuns * kRun) x[i] = sums[i / kRun];
  return x;
}

}  // namespace
