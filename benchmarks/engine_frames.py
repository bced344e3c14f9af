"""Changing frames through the whole engine: whether each is right, how long it takes, and memory.

The frames repeat, with a reset, in a cycle of 16. The first cycle's pictures are checked against the NumPy
stages, each from the engine's own state and around a second network that shares no memory. Every later
picture must equal its twin in the first cycle, bit for bit. A frame's time covers the stages and the network,
with the waits between them, and leaves out upload and download. The exit status is 1 if a frame is wrong.

    python benchmarks/engine_frames.py --backend cuda
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from d4r_runtime import Engine, Frame, GameExposure
from d4r_runtime.engine.temporal.agreement import picture_psnr
from d4r_runtime.engine.temporal.frames import Exposure, History
from d4r_runtime.engine.temporal.reference.input import input_stage
from d4r_runtime.engine.temporal.reference.output import output_stage
from d4r_runtime.engine.temporal.scene import generated_frame
from d4r_runtime.network.wiring import OUTPUT
from d4r_runtime.tools.engines import choose_model, open_engine
from d4r_runtime.tools.options import add_flags
from d4r_runtime.tools.session import open_session

_CYCLE = 16  # a multiple of the network's 8 phases
_LEAST_PSNR = 50


def resources(backend: str) -> dict[str, int]:
    """What a leak would raise. Linux only."""
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    used = {"host_kib": pages * os.sysconf("SC_PAGE_SIZE") >> 10, "files": len(os.listdir("/proc/self/fd"))}
    if backend == "cuda":
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        used["gpu_mib"] = sum(map(int, subprocess.check_output(query).split()))
    return used


def check_cycle(
    pool: ProcessPoolExecutor, engine: Engine, twin: Engine, frames: list[Frame]
) -> tuple[list[float], list[int]]:
    """Each picture's PSNR against the NumPy path, and its checksum."""
    layout, network = engine.layout, twin.stages.network
    states: list[tuple[Frame, Exposure, History]] = []
    pictures = []
    for frame in frames:
        prepared, history = engine.prepared(frame), engine.stages.history
        pictures.append(engine.render(frame))
        states.append((prepared, engine.exposure, history))

    expected = []
    for state, tokens in zip(
        states, [pool.submit(input_stage, *state, layout) for state in states], strict=True
    ):
        network.write_tokens(tokens.result())
        network.launch()
        expected.append(pool.submit(output_stage, *state, network.read(OUTPUT), engine.model.tables, layout))
    scores = [
        picture_psnr(found, each.result()[0]) or np.inf
        for found, each in zip(pictures, expected, strict=True)
    ]
    return scores, [zlib.crc32(each.data) for each in pictures]


def measure(
    engine: Engine, twin: Engine, backend: str, render: tuple[int, int], count: int
) -> dict[str, Any]:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        generated = pool.map(generated_frame, range(_CYCLE), [render] * _CYCLE)
        frames = [replace(frame, exposure=GameExposure(), reset=not n) for n, frame in enumerate(generated)]
        scores, checksums = check_cycle(pool, engine, twin, frames)
    wrong = sum(score < _LEAST_PSNR for score in scores)
    picture = np.empty((*engine.layout.output[::-1], 4), np.float16)
    times = {stage: np.full(count - _CYCLE, np.nan) for stage in engine.milliseconds()}
    for index in range(count - _CYCLE):
        wrong += zlib.crc32(engine.render(frames[index % _CYCLE], picture).data) != checksums[index % _CYCLE]
        for stage, milliseconds in engine.milliseconds().items():
            times[stage][index] = milliseconds
        if index == 0:
            settled = resources(backend)
    growth = {name: used - settled[name] for name, used in resources(backend).items()}

    # The control: without the network, the output stage reads the last frame's controls.
    engine.render(frames[0])
    engine.stages.network.launch = lambda: None
    stale_is_caught = zlib.crc32(engine.render(frames[1]).data) != checksums[1]
    return {
        "frames": count,
        "wrong": wrong,
        "least_psnr": round(min(scores), 1),
        "stale_control_caught": stale_is_caught,
        "median_ms": {stage: round(float(np.median(each)), 3) for stage, each in times.items()},
        "p99_frame_ms": round(float(np.percentile(times["frame"], 99)), 3),
        "growth": growth,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cycles", type=int, default=63, choices=range(2, 1000), metavar="N")
    parser.add_argument("--input", default="1280x720", metavar="WxH", help="the output is twice this")
    parser.add_argument("--model", metavar="DIR")
    add_flags(parser)
    args = parser.parse_args()
    width, height = map(int, args.input.split("x"))
    model, _ = choose_model(args.model, None, True)
    with open_session(args) as session:
        engine, twin = (
            open_engine(session, model, (2 * width, 2 * height), name) for name in ("vulkan", "numpy")
        )
        result = measure(engine, twin, session.backend, (width, height), args.cycles * _CYCLE)
        facts = {"ran_on": session.describe(), "mode": session.build.mode, "model": model.name}
        print(json.dumps(facts | result, indent=2))
    return int(result["wrong"] > 0 or not result["stale_control_caught"])


if __name__ == "__main__":
    raise SystemExit(main())
