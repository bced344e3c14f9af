"""`replay` and `upscale` from files to PNG files: frames a second, and peak memory at ten times the frames.

A time is the whole command's, start-up included. The peer is Pillow, which only enlarges the same still
pictures as bicubic and saves them. Linux only.

    python benchmarks/engine_files.py --backend cuda
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from d4r_runtime.engine.still.enlarging import bicubic
from d4r_runtime.engine.still.scene import draw_scene
from d4r_runtime.engine.temporal.frame_lists import write_frame_list
from d4r_runtime.engine.temporal.scene import generated_frame

_DISTINCT = 10


def run(count: int, *words: str | Path) -> dict[str, float]:
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "d4r_runtime", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"`{words[0]}` failed.")
    rate = count / (time.perf_counter() - start)
    return {"frames_per_second": round(rate, 1), "peak_mib": usage.ru_maxrss >> 10}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=30, help="the second run has ten times as many")
    parser.add_argument("--input", default="1280x720", metavar="WxH", help="the output is twice this")
    args, flags = parser.parse_known_args()
    width, height = map(int, args.input.split("x"))
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        frames = (generated_frame(number, (width, height)) for number in range(_DISTINCT))
        path = write_frame_list(Path("frames"), (2 * width, 2 * height), frames)
        listed = json.loads(path.read_text())
        draw_scene(width, height).save("still.png")
        for count in (args.frames, 10 * args.frames):
            entries = [listed["frames"][number % _DISTINCT] for number in range(count)]
            path.write_text(json.dumps(listed | {"frames": entries}))
            figures[f"replay, {count}"] = run(count, "replay", path, "-o", f"replayed-{count}", *flags)
            os.mkdir(f"stills-{count}")
            for number in range(count):
                os.link("still.png", f"stills-{count}/{number}.png")
            figures[f"upscale, {count}"] = run(
                count, "upscale", f"stills-{count}", "-o", f"large-{count}", *flags
            )
        start = time.perf_counter()
        for _ in range(_DISTINCT):
            bicubic(Image.open("still.png")).save("peer.png")
        figures["Pillow"] = {"frames_per_second": round(_DISTINCT / (time.perf_counter() - start), 1)}
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
