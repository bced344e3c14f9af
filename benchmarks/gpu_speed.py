"""Times our kernels against the same networks in PyTorch f16, on one NVIDIA GPU in one run.

    python benchmarks/gpu_speed.py [--peers K,M] [--eager]

Each time is the median of one graph launch between two events, on seeded weights and tokens. The distance
column compares whole outputs with our accuracy mode's, to show that all compute the same network.
The exit status is 1 if a target is missed.
"""

import argparse
import statistics
import sys
import time
from typing import NamedTuple

from d4r_kernels.build import cuda_modules
from d4r_kernels.targets import MODES, Mode, Preset
from d4r_runtime.driver.backends import open_device
from d4r_runtime.driver.device import Device
from d4r_runtime.network.formats import Array
from d4r_runtime.network.hip_network import HipNetwork
from d4r_runtime.network.plans import make_plan, token_grid
from d4r_runtime.network.synthetic import synthetic_buffer, synthetic_model
from d4r_runtime.network.tolerance import distance

Size = tuple[int, int]

SIZES: dict[Preset, Size] = {"K": (2560, 1440), "M": (1280, 720)}
LARGER_SIZES: dict[Preset, Size] = {"K": (3840, 2160), "M": (1920, 1080)}
LEAST_SPEED_UP: dict[Preset, float] = {"K": 2.5, "M": 1.0}
MOST_MILLISECONDS: dict[Preset, float] = {"K": 0.18, "M": 0.334}  # on an H100 or an H200
LONGEST_LAUNCH_MICROSECONDS = 50
WARM_UP, REPEATS = 200, 400


class Timing(NamedTuple):
    milliseconds: float
    launch_microseconds: float
    output: Array  # of phase 0


def time_ours(device: Device, preset: Preset, mode: Mode, size: Size) -> Timing:
    kernels = cuda_modules(preset, mode)
    with HipNetwork(synthetic_model(preset), *size, device=device, kernels=kernels) as network:
        network.write_tokens(synthetic_buffer(network.plan.tokens))
        network.launch()
        network.wait()
        output = network.read_output()
        gpu_times, host_times = [], []
        for _ in range(WARM_UP + REPEATS):
            start = time.perf_counter()
            network.launch()
            host_times.append(1e6 * (time.perf_counter() - start))
            network.wait()
            gpu_times.append(network.last_milliseconds())
    return Timing(statistics.median(gpu_times[WARM_UP:]), statistics.median(host_times[WARM_UP:]), output)


def time_peers(preset: Preset, size: Size, eager: bool) -> dict[str, tuple[float, Array]]:
    from torch_peer import time_peer

    model = synthetic_model(preset)
    plan = make_plan(model, *size)
    forms = {"torch.compile": True}
    if eager:
        forms["PyTorch eager"] = False
    return {form: time_peer(model, plan, synthetic_buffer(plan.tokens), how) for form, how in forms.items()}


def tokens_in(preset: Preset, size: Size) -> int:
    columns, rows = token_grid(preset, *size)
    return columns * rows


def report(device: Device, preset: Preset, with_peers: bool, eager: bool) -> bool:
    """Print one preset's figures, and return whether they meet the targets."""
    size, larger = SIZES[preset], LARGER_SIZES[preset]
    fast, accurate = (time_ours(device, preset, mode, size) for mode in MODES)
    large = time_ours(device, preset, "fast", larger)
    peers = time_peers(preset, size, eager) if with_peers else {}
    rows = {"fast": (fast.milliseconds, fast.output), "accuracy": (accurate.milliseconds, accurate.output)}
    print(f"\n{preset} at {size[0]}x{size[1]:<9}      ms   x fast  distance")
    for name, (milliseconds, output) in (rows | peers).items():
        apart = distance(accurate.output, output).overall
        print(f"  {name:17}{milliseconds:8.3f}{milliseconds / fast.milliseconds:9.2f}{apart:10.4f}")

    growth = large.milliseconds / tokens_in(preset, larger) / (fast.milliseconds / tokens_in(preset, size))
    at_larger = f"{larger[0]}x{larger[1]} takes {large.milliseconds:.3f} ms, {growth:.2f}x as much per token"
    targets = {
        f"fast takes {fast.milliseconds:.4f} ms": fast.milliseconds <= MOST_MILLISECONDS[preset],
        at_larger: growth <= 1,
        f"launch costs the host {fast.launch_microseconds:.1f} us": (
            fast.launch_microseconds < LONGEST_LAUNCH_MICROSECONDS
        ),
    }
    if peers:
        speed_up = min(milliseconds for milliseconds, _ in peers.values()) / fast.milliseconds
        targets[f"{speed_up:.2f}x as fast as the better PyTorch"] = speed_up >= LEAST_SPEED_UP[preset]
    for text, met in targets.items():
        print(f"  {text}{'' if met else ': misses the target'}")
    return all(targets.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", default="K,M", help="the presets to time in PyTorch too")
    parser.add_argument("--no-peer", dest="peers", action="store_const", const="", help="leave PyTorch out")
    parser.add_argument("--eager", action="store_true", help="also time PyTorch without torch.compile")
    args = parser.parse_args()
    with open_device("cuda") as device:
        print(device.name)
        met = [report(device, preset, preset in args.peers, args.eager) for preset in SIZES]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
