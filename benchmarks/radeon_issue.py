"""Estimates a Radeon's time for a network from the instructions that its code objects execute.

    python benchmarks/radeon_issue.py --rocm build/rocm [--preset M] [--mode accuracy] [--sets FOLDER]

A matrix instruction holds a SIMD for 32 cycles on RDNA3 and 16 on RDNA4 (8 in FP8), and every other vector
instruction for one. The issue time is their sum, divided among the card's SIMDs. It is a lower bound, which
leaves out latency, memory and launches, and no Radeon has checked it. The exit status is 1 if fast K misses
a target.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from d4r_kernels.build import code_objects
from d4r_kernels.sets import set_folder
from d4r_kernels.targets import MODES, TARGETS, Mode, Preset
from d4r_runtime.network.plans import make_plan
from d4r_runtime.network.programs import set_kernels
from d4r_runtime.network.synthetic import synthetic_model

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.issue_counts import by_unit, executed

SIZES: dict[Preset, tuple[int, int]] = {"K": (2560, 1440), "M": (1280, 720)}
COLUMNS = ("matrix", "vector", "permutes", "loads", "lds")
MOST_PERMUTES_AND_LOADS = 11e6


class Card(NamedTuple):
    name: str
    target: str
    fp8: bool
    compute_units: int
    gigahertz: float
    matrix_cycles: int
    most_milliseconds: float  # for fast K

    def milliseconds(self, cycles: int) -> float:
        return cycles / (2 * self.compute_units * self.gigahertz * 1e6)


CARDS = (
    Card("RX 7700 XT", "gfx1100", False, 54, 2.5, 32, 0.77),
    Card("RX 9070 XT", "gfx1201", False, 64, 2.9, 16, 0.32),
    Card("RX 9070 XT in FP8", "gfx1201", True, 64, 2.9, 8, 0.32),
)


def report(card: Card, preset: Preset, mode: Mode, rocm: Path, sets: Path | None) -> bool:
    """Print one card's counts, and return whether they meet fast K's targets."""
    target = TARGETS[card.target]
    if sets:
        kernels = set_kernels(sets / set_folder(target, mode, card.fp8), preset)
    else:
        kernels = code_objects(target, preset, mode, card.fp8)
    print(f"\n{card.name} ({card.target}), for each workgroup")
    print(f"{'':10}{'workgroups':>11}", *(f"{column:>9}" for column in COLUMNS))
    frame: Counter[str] = Counter()
    for step in make_plan(synthetic_model(preset), *SIZES[preset]).phases[0]:
        counts = by_unit(executed(rocm, kernels[step.layer.kernel], step.layer.kernel))
        print(f"{step.layer.name:10}{step.tiling.blocks:11}", *(f"{counts[column]:9}" for column in COLUMNS))
        frame.update({column: count * step.tiling.blocks for column, count in counts.items()})
    print(f"{'a frame, in millions':21}", *(f"{frame[column] / 1e6:9.2f}" for column in COLUMNS))
    matrix = card.milliseconds(frame["matrix"] * card.matrix_cycles)
    issue = matrix + card.milliseconds(frame["vector"])
    print(f"estimated issue time {issue:.3f} ms, of which {matrix:.3f} ms is matrix work")
    return issue <= card.most_milliseconds and frame["permutes"] + frame["loads"] <= MOST_PERMUTES_AND_LOADS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rocm", type=Path, required=True, help="a ROCm folder, for its disassembler")
    parser.add_argument("--preset", choices=list(SIZES), default="K")
    parser.add_argument("--mode", choices=MODES, default="fast")
    parser.add_argument("--sets", type=Path, help="count what `d4r-release kernels` wrote there instead")
    args = parser.parse_args()
    cards = [card for card in CARDS if args.preset == "M" or not card.fp8]
    met = [report(card, args.preset, args.mode, args.rocm, args.sets) for card in cards]
    return (args.preset, args.mode) == ("K", "fast") and not all(met)


if __name__ == "__main__":
    sys.exit(main())
