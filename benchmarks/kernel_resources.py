"""Lists what each Radeon kernel asks of the GPU, and how many matrix instructions it executes.

    python benchmarks/kernel_resources.py [--targets gfx1101,gfx1201] [--mode fast] [--build-time]

Registers, LDS and scratch come from the code objects. Instructions are counted by the simulator over one
block, and the minimum is the layer's multiply-adds divided by those of one instruction. Nothing here is a
Radeon timing. The exit status is 1 if a fast set with matrix units spills or passes the limit.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from d4r_installer.cli.release import parse_targets
from d4r_kernels.build import build_sets, compile_units, set_units
from d4r_kernels.codeobject import Descriptor, read_code_object
from d4r_kernels.targets import MODES, Mode, Target
from d4r_kernels.units import Unit, default_tiling
from d4r_runtime.driver.simulated import SimulatedDevice
from d4r_runtime.network.layers import LAYERS, Tiling
from d4r_runtime.network.single_layer import run_layer
from d4r_runtime.network.synthetic import synthetic_case

WASTE_LIMIT = 1.25
WMMA_MULTIPLY_ADDS = 16 * 16 * 16
DOT2_MULTIPLY_ADDS = 2 * 32


class Row(NamedTuple):
    unit: Unit
    needs: Descriptor
    executed: int
    minimum: float

    @property
    def misses_target(self) -> bool:
        has_target = self.unit.mode == "fast" and self.unit.architecture != "gfx103"
        return has_target and (self.needs.scratch > 0 or self.executed > WASTE_LIMIT * self.minimum)

    def __str__(self) -> str:
        unit, needs = self.unit, self.needs
        tiling = default_tiling(unit.preset, unit.layer, unit.target)
        return (
            f"{unit.preset} {unit.layer + ' fp8' * unit.fp8:14}{tiling!s:>7}{needs.vgprs:7}{needs.lds:7}"
            f"{needs.scratch:9}{self.executed:10}{self.minimum:9.0f}{self.executed / self.minimum:7.2f}"
            f"{'  misses the target' * self.misses_target}"
        )


def measure(target: Target, mode: Mode) -> list[Row]:
    units = [unit for each in set_units(target).values() for unit in each if unit.mode == mode]
    built = compile_units(units, "Building")
    rows = []
    with SimulatedDevice(target) as device:
        device.prepare(built.values())
        for unit, code in built.items():
            layer, block = LAYERS[unit.preset][unit.layer], Tiling(8, 8, 0, 0)
            before = device.matrix_instructions()
            run_layer(synthetic_case(layer, block), device, code)
            each = DOT2_MULTIPLY_ADDS if unit.architecture == "gfx103" else WMMA_MULTIPLY_ADDS
            minimum = block.width * block.height * layer.multiply_adds / each
            needs = read_code_object(code, unit.name).kernels[unit.name]
            rows.append(Row(unit, needs, device.matrix_instructions() - before, minimum))
    return rows


def build_seconds(target: Target) -> tuple[float, float]:
    """Elapsed and CPU time for all of a target's sets, from an empty cache, with two jobs."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["D4R_KERNEL_CACHE"] = str(Path(folder, "cache"))
        start, used = time.perf_counter(), sum(os.times()[:4])
        build_sets([target], Path(folder, "out"), jobs=2)
        return time.perf_counter() - start, sum(os.times()[:4]) - used


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--targets", type=parse_targets, default="gfx1030,gfx1101,gfx1201")
    parser.add_argument("--mode", choices=MODES, default="fast")
    parser.add_argument("--build-time", action="store_true", help="time a cold build instead")
    args = parser.parse_args()
    rows = []
    for target in args.targets:
        if args.build_time:
            elapsed, used = build_seconds(target)
            print(f"{target.name}: every set in {elapsed:.1f} s, using {used:.1f} CPU-seconds")
            continue
        print(f"\n{target.name + ' ' + args.mode:16} tiling  VGPRs    LDS  scratch  executed  minimum  ratio")
        measured = measure(target, args.mode)
        print(*measured, sep="\n")
        rows += measured
    return any(row.misses_target for row in rows)


if __name__ == "__main__":
    sys.exit(main())
