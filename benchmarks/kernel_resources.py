"""Lists what each Radeon kernel asks of the GPU, or how long a target's sets take to build.

python benchmarks/kernel_resources.py [--targets gfx1101,gfx1201] [--mode fast] [--build-time]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from d4r_installer.cli.release import parse_targets
from d4r_kernels.build import build_sets, compile_units, set_units
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.targets import MODES, Mode, Target
from d4r_kernels.units import default_tiling


def list_needs(target: Target, mode: Mode) -> None:
    units = [unit for each in set_units(target).values() for unit in each if unit.mode == mode]
    print(f"\n{target.name + ' ' + mode:16} tiling  VGPRs    LDS  scratch")
    for unit, code in compile_units(units, "Building").items():
        needs = read_code_object(code, unit.name).kernels[unit.name]
        name, tiling = unit.layer + " fp8" * unit.fp8, default_tiling(unit.preset, unit.layer, target)
        print(f"{unit.preset} {name:14}{tiling!s:>7}{needs.vgprs:7}{needs.lds:7}{needs.scratch:9}")


def time_build(target: Target) -> None:
    """All of a target's sets, from an empty cache, with two jobs."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["D4R_KERNEL_CACHE"] = str(Path(folder, "cache"))
        start, used = time.perf_counter(), sum(os.times()[:4])
        build_sets([target], Path(folder, "out"), jobs=2)
        elapsed, used = time.perf_counter() - start, sum(os.times()[:4]) - used
    print(f"{target.name}: every set in {elapsed:.1f} s, using {used:.1f} CPU-seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--targets", type=parse_targets, default="gfx1030,gfx1101,gfx1201")
    parser.add_argument("--mode", choices=MODES, default="fast")
    parser.add_argument("--build-time", action="store_true", help="time a cold build instead")
    args = parser.parse_args()
    for target in args.targets:
        if args.build_time:
            time_build(target)
        else:
            list_needs(target, args.mode)


if __name__ == "__main__":
    main()
