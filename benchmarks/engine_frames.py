"""Changing frames through the Vulkan engine: whether each is right, how long it takes, and memory.

Each frame is compared with the NumPy stages around a second network, which shares no memory. A
frame's time covers the front, the network and the back, with the waits between them, and leaves
out upload and readback. The exit status is 1 if a frame is wrong.

    python benchmarks/engine_frames.py --backend cuda
"""

import argparse
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from d4r_runtime.engine import stages
from d4r_runtime.engine.models import read_open_model
from d4r_runtime.engine.networks import Runner
from d4r_runtime.engine.scene import draw_scene
from d4r_runtime.engine.upscalers import VulkanUpscaler
from d4r_runtime.network.formats import Array
from d4r_runtime.network.hip_network import HipNetwork
from d4r_runtime.network.plans import OUTPUT, Plan
from d4r_runtime.tools.session import add_flags, open_session

_PICTURES = 7  # shares no factor with the phases, so every pair of the two occurs
_CYCLE = _PICTURES * 8
_TOLERANCE = 2  # in 8-bit steps: a shader may round a token to the neighbouring f16


class TimedUpscaler(VulkanUpscaler):
    milliseconds = 0.0
    skips_network = False  # the control: the back then reads the last frame's output

    def _render(self) -> None:
        start = time.perf_counter()
        if self.skips_network:
            self._front.run()
            self._back.run()
        else:
            super()._render()
        self.milliseconds = 1000 * (time.perf_counter() - start)


def expected_pictures(runner: Runner, plan: Plan, frames: list[Array], count: int) -> list[Array]:
    with ExitStack() as stack, ThreadPoolExecutor(os.cpu_count()) as pool:
        network = runner.open(stack, plan)
        tokens = list(pool.map(lambda frame: stages.front(frame, plan.tokens), frames))
        pictures = []
        for index in range(count):
            network.write_tokens(tokens[index % _PICTURES])
            network.launch()
            pictures.append(pool.submit(stages.back, frames[index % _PICTURES], network.read(OUTPUT)))
        return [picture.result() for picture in pictures]


def is_close(picture: Array, expected: Array) -> bool:
    return bool(np.abs(picture[..., :3].astype(np.int16) - expected).max() <= _TOLERANCE)


def resources(backend: str) -> dict[str, int]:
    """What a leak would raise. Linux only."""
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    used = {"host_kib": pages * os.sysconf("SC_PAGE_SIZE") >> 10, "files": len(os.listdir("/proc/self/fd"))}
    if backend == "cuda":
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        used["gpu_mib"] = sum(map(int, subprocess.check_output(query).split()))
    return used


def measure(runner: Runner, backend: str, width: int, height: int, count: int) -> dict[str, Any]:
    scene = np.asarray(draw_scene(width, height).convert("RGBA"))
    frames = [np.roll(scene, (5 * index, 37 * index), (0, 1)) for index in range(_PICTURES)]
    frame_times, network_times = np.zeros((2, count))
    with TimedUpscaler(runner, width, height) as upscaler:
        expected = expected_pictures(runner, upscaler.plan, frames, min(count, _CYCLE))
        picture = np.empty((2 * height, 2 * width, 4), np.uint8)
        first_cycle: list[Array] = []
        wrong, settled = 0, {}
        for index in range(count):
            upscaler.upscale(frames[index % _PICTURES], picture)
            frame_times[index] = upscaler.milliseconds
            if isinstance(upscaler.network, HipNetwork):
                network_times[index] = upscaler.network.last_milliseconds()
            if index < _CYCLE:
                wrong += not is_close(picture, expected[index])
                first_cycle.append(picture.copy())
            else:
                wrong += not np.array_equal(picture, first_cycle[index % _CYCLE])
            if index == min(2 * _CYCLE, count - 1):
                settled = resources(backend)
        growth = {name: used - settled[name] for name, used in resources(backend).items()}
        upscaler.skips_network = True
        stale = count % _PICTURES if count > _PICTURES else 0
        stale_is_caught = not is_close(upscaler.upscale(frames[stale], picture), expected[stale])
        return {
            "vulkan_device": upscaler.adapter_name,
            "frames": count,
            "wrong": wrong,
            "stale_control_caught": stale_is_caught,
            "median_ms": round(float(np.median(frame_times)), 3),
            "p99_ms": round(float(np.percentile(frame_times, 99)), 3),
            "network_ms": round(float(np.median(network_times)), 3),
            "growth": growth,
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--input", default="1280x720", metavar="WxH")
    add_flags(parser)
    args = parser.parse_args()
    with open_session(args) as session:
        runner = Runner(read_open_model(), session.device, session.kernels("K") if session.device else None)
        width, height = map(int, args.input.split("x"))
        result = measure(runner, session.backend, width, height, args.frames)
        print(json.dumps({"ran_on": session.describe(), "mode": session.build.mode, **result}, indent=2))
    return int(result["wrong"] > 0 or not result["stale_control_caught"])


if __name__ == "__main__":
    raise SystemExit(main())
