"""d4r's frame list: a JSON file that gives the output size, and each frame's planes and settings."""

import difflib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_base.paths import from_windows
from d4r_runtime.engine.temporal.frames import Exposure, Frame, Size, check_numbers, check_render_size
from d4r_runtime.engine.temporal.sequences import (
    UNREAD,
    Plane,
    Sequence,
    StoredFrame,
    check_output_size,
    naming,
    read_limited,
)

FILE_NAME = "frames.json"

_LARGEST_LIST = 64 << 20  # over 100,000 frames

# A value must have the form of its key's entry here. The keys without a default come first.
_REQUIRED = {"color": "", "depth": "", "motion": "", "render": (0, 0)}
_DEFAULTS = {
    "bits": 16,
    "jitter": (0.0, 0.0),
    "motion_scale": (0.0, 0.0),
    "motion_offset": (0.0, 0.0),
    "color_exposure": 1.0,
    "history_exposure_ratio": 1.0,
    "network_exposure_scale": 1.0,
    "sharpness": 1.37,
    "reset": False,
}
_FORMS = {str: "a file name", int: "a whole number", float: "a number", bool: "true or false"}


def read_frame_list(path: Path) -> Sequence:
    """Check the list and the length of every plane."""
    data = read_limited(path, _LARGEST_LIST)
    with naming(path):
        try:
            document = _keys(json.loads(data))
        except (ValueError, RecursionError) as cause:
            raise _invalid(f"It is not JSON ({cause}).") from None
        output = _value(document, "output", (0, 0))
        check_output_size(output)
        entries = document.get("frames")
        if not entries or not isinstance(entries, list):
            raise _invalid('"frames" must be a list of one frame or more.')
    frames, unknown = [], set[str]()
    for number, entry in enumerate(entries):
        with naming(f"{path}, frame {number}"):
            frames.append(_stored_frame(number, _keys(entry), path.parent, output))
        unknown |= _keys(entry).keys() - _REQUIRED.keys() - _DEFAULTS.keys()
    return Sequence(path, output, frames, notes=tuple(_ignored(path, key) for key in sorted(unknown)))


def write_frame_list(folder: Path, output: Size, frames: Iterable[Frame]) -> Path:
    """The planes and jitters of frames whose other settings are the defaults. Returns the list's path."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for number, frame in enumerate(frames):
        entry = {"render": frame.colour.shape[1::-1], "jitter": frame.jitter, "reset": frame.reset}
        for key, plane, dtype in (
            ("color", frame.colour, "<f2"),
            ("depth", frame.depth, "<f4"),
            ("motion", frame.motion, "<f2"),
        ):
            plane.astype(dtype).tofile(folder / f"{key}-{number:06}")
            entry[key] = f"{key}-{number:06}"
        entries.append(entry)
    (folder / FILE_NAME).write_text(json.dumps({"output": output, "frames": entries}, indent=1))
    return folder / FILE_NAME


def _stored_frame(number: int, entry: dict[str, Any], folder: Path, output: Size) -> StoredFrame:
    given = {key: _value(_DEFAULTS | entry, key, form) for key, form in (_REQUIRED | _DEFAULTS).items()}
    if given["bits"] not in (16, 32):
        raise _invalid(f'"bits" is {given["bits"]}, and must be 16 or 32.')
    render, dtype = given["render"], f"<f{given['bits'] // 8}"
    settings = Frame(
        UNREAD,
        UNREAD,
        UNREAD,
        exposure=Exposure(
            given["color_exposure"], given["history_exposure_ratio"], given["network_exposure_scale"]
        ),
        **{
            key: given[key]
            for key in ("jitter", "reset", "motion_scale", "motion_offset", "render", "sharpness")
        },
    )
    check_render_size(render, output)
    check_numbers(settings)
    planes = [
        Plane(from_windows(folder.absolute(), given[key]), render, channels, stored)
        for key, channels, stored in (("color", (4,), dtype), ("depth", (), "<f4"), ("motion", (2,), dtype))
    ]
    for plane in planes:
        plane.check('Otherwise, correct the frame\'s "render" or "bits".')
    return StoredFrame(number, settings, *planes)


def _keys(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _invalid("It is not a JSON object.")
    return {key.strip().lower(): item for key, item in value.items() if item is not None}


def _value(entry: dict[str, Any], key: str, like: Any) -> Any:
    if key not in entry:
        raise _invalid(f'"{key}" is missing.')
    value = entry[key]
    if not isinstance(like, tuple):
        return _scalar(key, value, type(like))
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise _invalid(f'"{key}" is {json.dumps(value)[:40]}, and must be a list of two numbers.')
    return tuple(_scalar(key, item, type(like[0])) for item in value)


def _scalar(key: str, value: Any, kind: type) -> Any:
    """A number may be written as any other that equals it, such as 720.0 or, for true, 1."""
    try:
        converted = kind(value)
        if converted == value or (kind is float and isinstance(value, float)):
            return converted
    except (TypeError, ValueError, OverflowError):
        pass
    raise _invalid(f'"{key}" holds {json.dumps(value)[:40]}, where {_FORMS[kind]} belongs.')


def _ignored(path: Path, key: str) -> str:
    hints = [f' Did you mean "{near}"?' for near in difflib.get_close_matches(key, _DEFAULTS, 1)]
    return f"{path}: {json.dumps(key)} is no setting of a frame, and is ignored.{''.join(hints)}"


def _invalid(cause: str) -> D4rError:
    return D4rError(cause, id="sequence.invalid", remedy="Correct the frame list; the manual gives its form.")
