"""The frames that d4r's shim captures in a game: three planes and the arguments of the DLSS call."""

import itertools
import re
from pathlib import Path

import numpy as np
import webencodings

from d4r_base.errors import D4rError
from d4r_runtime.engine.temporal.frames import (
    Frame,
    GameExposure,
    Pair,
    Size,
    check_numbers,
    check_render_size,
    scale_of,
)
from d4r_runtime.engine.temporal.sequences import (
    UNREAD,
    Plane,
    Sequence,
    StoredFrame,
    check_output_size,
    length_of,
    naming,
    read_limited,
)
from d4r_runtime.network.wiring import PHASES

_NAME = re.compile(
    r"frame-([0-9]{1,9})-(params\.txt|color\.rgba16f|depth\.r32f|motion\.rg16f|exposure\.r32f)", re.I
)
_LARGEST_PARAMETERS = 64 << 10
_LARGEST_TEXTURE = 16384

# The flags with which a game creates DLSS.
_HDR, _RENDER_MOTION, _JITTERED_MOTION, _INVERTED_DEPTH, _AUTO_EXPOSURE = 0x1, 0x2, 0x4, 0x8, 0x40

# The lines that matter, with what a missing one means. Whole numbers here must be whole in the file.
_LINES: dict[str, tuple[float, ...]] = {
    "create": (0,) * 8,
    "jitter": (0.0, 0.0),
    "mv_scale": (1.0, 1.0),
    "pre_exposure": (1.0,),
    "exposure_scale": (1.0,),
    "reset": (0,),
    "has_exposure": (0,),
    "render": (0, 0),
    **{f"{plane}_base": (0, 0) for plane in ("color", "depth", "mv", "output")},
}
_REQUIRED = ("create", "jitter", "mv_scale")

Files = dict[str, Path]


class _Call:
    """One frame's `params.txt`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text, _ = webencodings.decode(read_limited(path, _LARGEST_PARAMETERS), "utf-8")
        lines = {words[0]: words[1:] for line in text.lower().splitlines() if (words := line.split())}
        with naming(path):
            if missing := [word for word in _REQUIRED if word not in lines]:
                raise _invalid(f"It has no line `{missing[0]}`.")
            self.numbers = _LINES | {word: _numbers(word, lines[word]) for word in _LINES.keys() & lines}
            self.largest_render, self.output = self.size("create"), self.size("create", 2)
            check_output_size(self.output)
        self.flags = int(self.numbers["create"][5])

    def size(self, word: str, first: int = 0) -> Size:
        return int(self.numbers[word][first]), int(self.numbers[word][first + 1])

    def factor(self, word: str, index: int = 0) -> float:
        """DLSS reads a factor that the game left at 0 as 1."""
        return self.numbers[word][index] or 1.0

    @property
    def jitter(self) -> Pair:
        x, y = self.numbers["jitter"]
        return x, y


def captured_files(folder: Path) -> dict[int, Files]:
    """By frame number, and then by the end of the name in lower case."""
    frames: dict[int, Files] = {}
    for path in folder.iterdir():
        if match := _NAME.fullmatch(path.name):
            frames.setdefault(int(match[1]), {})[match[2].lower()] = path
    return dict(sorted(frames.items()))


def read_capture(folder: Path) -> Sequence:
    """Check every frame's arguments, and the length of every plane."""
    found = captured_files(folder)
    for before, number in itertools.pairwise(found):
        if number != before + 1:
            raise D4rError(
                f"{folder / f'frame-{before + 1:06}-params.txt'} is missing. Frame {number} follows "
                f"frame {before}, and the history needs every frame.",
                id="sequence.gap",
                remedy="Capture into an empty folder with D4R_SHIM_INPUT_DUMP_EVERY=1, "
                "or move the later frames away.",
            )
    calls = {number: _Call(_file(folder, number, files, "params.txt")) for number, files in found.items()}
    first_number, first = next(iter(calls.items()))
    frames, last_jitter = [], (0.0, 0.0)
    for number, call in calls.items():
        with naming(call.path):
            if (call.output, call.flags & _HDR) != (first.output, first.flags & _HDR):
                raise D4rError(
                    f"The game changed its output size or its HDR flag after frame {number - 1}.",
                    id="sequence.changed",
                    remedy="Move the frames from here on into a folder of their own.",
                )
            settings = _settings(call, last_jitter, _exposure(folder, number, found[number], call))
        frames.append(StoredFrame(number, settings, *_planes(folder, number, found[number], call, settings)))
        last_jitter = call.jitter
    return Sequence(folder, first.output, frames, bool(first.flags & _HDR), _notes(first_number, frames[0]))


def fitting_plane(plane: Plane, origin: Size, others: list[Size], otherwise: str) -> Plane:
    """A capture does not record a plane's size, so its length has to tell it.

    `plane` has the size of the frame's rectangle. The texture ends with that, or has a size of `others`.
    `otherwise` is the remedy for a whole file that has neither.
    """
    least = (origin[0] + plane.size[0], origin[1] + plane.size[1])
    sizes = [least, *(size for size in others if size[0] >= least[0] and size[1] >= least[1])]
    length = length_of(plane.path)
    fitting = (each for size in sizes if (each := plane._replace(size=size)).nbytes == length)
    chosen = next(fitting, plane._replace(size=least))
    chosen.check(otherwise)
    return chosen


def _settings(call: _Call, last_jitter: Pair, exposure: GameExposure) -> Frame:
    render = call.size("render") if any(call.size("render")) else call.largest_render
    check_render_size(render, call.output)
    vector_scale = np.array([call.factor("mv_scale", axis) for axis in (0, 1)])
    display_motion = not call.flags & _RENDER_MOTION
    motion_scale = vector_scale if display_motion else vector_scale * (1 / scale_of(render, call.output))
    motion_offset = np.zeros(2)
    if call.flags & _JITTERED_MOTION:
        motion_offset = np.subtract(call.jitter, last_jitter) / vector_scale
    settings = Frame(
        UNREAD,
        UNREAD,
        UNREAD,
        jitter=call.jitter,
        reset=bool(call.numbers["reset"][0]),
        exposure=exposure,
        motion_scale=(float(motion_scale[0]), float(motion_scale[1])),
        motion_offset=(float(motion_offset[0]), float(motion_offset[1])),
        regular_depth=not call.flags & _INVERTED_DEPTH,
        display_motion=display_motion,
        render=render,
        colour_origin=call.size("color_base"),
        depth_origin=call.size("depth_base"),
        motion_origin=call.size("mv_base"),
        output_origin=call.size("output_base"),
    )
    check_numbers(settings)
    return settings


def _exposure(folder: Path, number: int, files: Files, call: _Call) -> GameExposure:
    value = None
    if call.flags & _HDR and not call.flags & _AUTO_EXPOSURE and call.numbers["has_exposure"][0]:
        texture = Plane(_file(folder, number, files, "exposure.r32f"), (1, 1), (), "<f4")
        if length_of(texture.path) < texture.nbytes:
            texture.check()
        value = float(np.fromfile(texture.path, texture.dtype, 1)[0])
    return GameExposure(value, call.factor("pre_exposure"), call.factor("exposure_scale"))


def _planes(folder: Path, number: int, files: Files, call: _Call, frame: Frame) -> list[Plane]:
    motion_size = call.output if frame.display_motion else frame.render
    rows = (
        ("color.rgba16f", frame.colour_origin, frame.render, (4,), "<f2"),
        ("depth.r32f", frame.depth_origin, frame.render, (), "<f4"),
        ("motion.rg16f", frame.motion_origin, motion_size, (2,), "<f2"),
    )
    return [
        fitting_plane(
            Plane(_file(folder, number, files, name), size, channels, dtype),
            origin,
            [call.largest_render, call.output],
            "Otherwise its size is unknown, since a capture does not record it. "
            "Describe the frames in a frame list, with planes that are cut to the render size.",
        )
        for name, origin, size, channels, dtype in rows
    ]


def _file(folder: Path, number: int, files: Files, name: str) -> Path:
    return files.get(name, folder / f"frame-{number:06}-{name}")


def _numbers(word: str, written: list[str]) -> tuple[float, ...]:
    like = _LINES[word]
    try:
        numbers = tuple(float.fromhex(each) if each.startswith("0x") else float(each) for each in written)
    except (ValueError, OverflowError):
        numbers = ()
    if len(numbers) != len(like):
        raise _invalid(
            f"`{word}` needs {len(like)} numbers, written with decimal points, "
            f"and has {' '.join(written)[:60]!r}."
        )
    most = _LARGEST_TEXTURE if word.endswith("_base") else 2**32
    if isinstance(like[0], int) and not all(each.is_integer() and 0 <= each <= most for each in numbers):
        raise _invalid(f"`{word}` needs whole numbers from 0 to {most}, and has {' '.join(written)[:60]!r}.")
    return numbers


def _notes(number: int, frame: StoredFrame) -> tuple[str, ...]:
    notes = []
    if number > 1 and not frame.settings.reset:
        notes.append(
            f"The capture starts at frame {number}, where DLSS had a history and this engine has none. "
            "The first frames will differ from DLSS's."
        )
    if number > 1 and (number - 1) % PHASES["K"]:
        notes.append(
            "The capture starts inside the network's cycle of 8 frames, so DLSS may have used other windows. "
            "For the closest match, start one at frame 1, 9, 17 and so on."
        )
    return tuple(notes)


def _invalid(cause: str) -> D4rError:
    return D4rError(cause, id="sequence.invalid", remedy="Correct the file, or capture the frames again.")
