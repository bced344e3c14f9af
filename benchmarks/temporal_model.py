"""The temporal model through the whole engine, beside bilinear and the fixed controls.

Its scenes and textures come from seeds that neither training nor its validation uses. Each shot has
32 frames at 256x256, and the last 8 are scored. A still scene then runs for 500 frames.
It needs the `train` extra.

    python benchmarks/temporal_model.py --backend cuda
"""

import argparse
import math
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from d4r_runtime import Engine, Frame
from d4r_runtime.engine.temporal.models import TemporalModel
from d4r_runtime.engine.temporal.reference.geometry import bilinear
from d4r_runtime.network.formats import Array, load
from d4r_runtime.tools.engines import choose_model, open_engine
from d4r_runtime.tools.options import add_flags
from d4r_runtime.tools.session import Session, open_session

sys.path.insert(0, str(Path(__file__).parents[1]))
from training.temporal.scores import TRAIL, Scores, score
from training.temporal.sequences import Shot, Studio
from training.temporal.upscaler import fixed_controls

_SIZE = (256, 256)
_SEED = 100
_ROWS = ((1, False), (1.5, False), (2, False), (3, False), (2, True))  # the ratio, and whether it is LDR
_FRAMES, _SCORED, _STILL_FRAMES = 32, 8, 500


class Film(NamedTuple):
    """A shot's frames, and the truths of its last ones."""

    frames: list[Frame]
    truths: Tensor
    ldr: bool

    def score(self, pictures: Iterable[Array]) -> Scores:
        """Of pictures that end with the last frame's."""
        scored = list(pictures)[TRAIL - len(self.truths) :]
        return score(torch.from_numpy(np.stack(scored)).float(), self.truths, self.ldr)


def film(shots: Sequence[Shot], size: tuple[int, int], frames: int, scored: int, textures: int) -> list[Film]:
    """Drawn on the CPU, whose random numbers are the same everywhere."""
    studio = Studio(shots, size, textures, torch.device("cpu"), _SEED)

    def draw(number: int) -> Film:
        views = studio.views(torch.tensor(number), torch.arange(frames))
        inputs, truths = studio.inputs(views), studio.truth(views[-scored - TRAIL :])
        return Film([inputs.for_engine(index) for index in range(frames)], truths, shots[number].ldr)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(draw, range(len(shots))))


def enlarge(frame: Frame, size: tuple[int, int]) -> Array:
    """Bilinear, with the jitter undone."""
    centres = np.dstack(np.meshgrid(*(np.arange(side) + 0.5 for side in size)))
    return bilinear(frame.colour, centres * frame.colour.shape[1::-1] / size + frame.jitter)


def print_scores(session: Session, model: TemporalModel, films: list[Film]) -> None:
    """A table with the mean scores of each row's shots, and the model's least gain in any of them."""
    engines = {
        ldr: [
            open_engine(session, replace(each, hdr=not ldr), _SIZE, "vulkan")
            for each in (fixed_controls(), model)
        ]
        for ldr in (False, True)
    }
    print("| Ratio | Bilinear | Fixed controls | The model | Its least gain over fixed controls |")
    print("|---|---|---|---|---:|")
    for row, (ratio, ldr) in enumerate(_ROWS):
        scores = []
        for shot in films[row :: len(_ROWS)]:
            plain = shot.score(enlarge(frame, _SIZE) for frame in shot.frames[-_SCORED:])
            scores.append([plain, *(shot.score(map(engine.render, shot.frames)) for engine in engines[ldr])])
        cells = [" / ".join(f"{mean:.2f}" for mean in means) for means in np.nanmean(scores, 0)]
        least = min(ours.picture - fixed.picture for _, fixed, ours in scores)
        print(f"| {ratio}{', LDR' * ldr} | {' | '.join(cells)} | {least:.2f} |", flush=True)


def print_stability(engine: Engine, still: Film) -> None:
    """A still scene's error, drift and shimmer over its latest cycle of jitters."""
    truth, recent = still.truths[-1, ..., :3].clamp(0, 1).numpy() ** (1 / 2.2), []
    print("| Frame | Picture, dB | Mean error, of 255 | Change between frames, dB | Largest value |")
    print("|---:|---:|---:|---:|---:|")
    network, largest = engine.stages.network, 0.0
    for number in range(1, _STILL_FRAMES + 1):
        frame = replace(still.frames[number % _FRAMES], reset=number == 1)
        picture = load(engine.render(frame))[..., :3].clip(0, 1) ** (1 / 2.2)
        recent = [*recent[1 - _FRAMES :], picture - truth]
        if number % 100 == 0:
            largest = np.max([largest, *(np.abs(network.read(name)).max() for name in network.plan.buffers)])
            error, change = (
                -10 * math.log10(np.square(part).mean()) for part in (recent, np.diff(recent, axis=0))
            )
            print(f"| {number} | {error:.2f} | {255 * np.mean(recent):.2f} | {change:.2f} | {largest:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", metavar="DIR", help="one that serves both variants (default: ours)")
    parser.add_argument(
        "--shots", type=int, default=4, choices=range(1, 50), metavar="N", help="at each ratio"
    )
    add_flags(parser)
    args = parser.parse_args()
    model, _ = choose_model(args.model, None, True)
    shots = [Shot(_SEED + number, ratio, ldr=ldr) for number, (ratio, ldr) in enumerate(_ROWS * args.shots)]
    *films, still = film([*shots, Shot(_SEED, still=True)], _SIZE, _FRAMES, _SCORED, textures=8)
    with open_session(args) as session:
        engine = open_engine(session, model, _SIZE, "vulkan")
        print(f"{model.name}, on {session.describe()}, in {session.build.mode} mode\n")
        print("Picture / steadiness / trails, in dB\n")
        print_scores(session, model, films)
        print()
        print_stability(engine, still)


if __name__ == "__main__":
    main()
