"""Luma PSNR of the open model and of bicubic, on photographs that scikit-image bundles.

Each is averaged over 2x2 pixels and goes through `d4r-run upscale`, which takes any further flags.

    python -m training.evaluate --backend sim --accuracy
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from d4r_runtime.engine.still.enlarging import bicubic
from d4r_runtime.engine.still.stages import LUMA

# Every picture from an ordinary camera that needs no download; one of the stereo pair.
PHOTOGRAPHS = (
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "clock_motion.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "gravel.png",
    "motorcycle_left.png",
    "page.png",
    "rocket.jpg",
    "text.png",
)


class Score(NamedTuple):
    bicubic: float
    model: float

    @property
    def gain(self) -> float:
        return self.model - self.bicubic


def luma_psnr(picture: Image.Image, truth: Image.Image) -> float:
    """Over the whole picture, borders included."""
    error = (np.asarray(picture, np.float64) - np.asarray(truth)) @ LUMA
    return float(10 * np.log10(255**2 / np.mean(error**2)))


def evaluate(flags: Sequence[str]) -> tuple[dict[str, Score], str]:
    """Each photograph's scores, and what ran."""
    truths = {Path(name).stem: _photograph(name) for name in PHOTOGRAPHS}
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        small.mkdir()
        for name, truth in truths.items():
            truth.reduce(2).save(small / f"{name}.png")
        command = [sys.executable, "-m", "d4r_runtime", "upscale", str(small), "-o", str(large), "--json"]
        report = json.loads(subprocess.check_output([*command, *flags]))
        scores = {}
        for name, truth in truths.items():
            with Image.open(large / f"{name}.png") as upscaled:
                scores[name] = Score(luma_psnr(bicubic(truth.reduce(2)), truth), luma_psnr(upscaled, truth))
    return scores, f"{report['engine']} stages, {report['ran_on']}"


def _photograph(name: str) -> Image.Image:
    with (files("skimage") / "data" / name).open("rb") as file:
        image = Image.open(file).convert("RGB")
    image.info.clear()
    return image.crop((0, 0, image.width // 2 * 2, image.height // 2 * 2))


def main() -> None:
    scores, ran = evaluate(sys.argv[1:])
    scores["mean"] = Score(*np.mean(list(scores.values()), axis=0))
    print(f"{ran}\n\n| Photograph | Bicubic, dB | Open model, dB | Gain, dB |\n|---|---:|---:|---:|")
    for name, score in scores.items():
        print(f"| {name} | {score.bicubic:.2f} | {score.model:.2f} | {score.gain:.2f} |")


if __name__ == "__main__":
    main()
