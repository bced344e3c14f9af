"""The files that `upscale` and `replay` write, which never replace an input or a stranger's file."""

import argparse
import hashlib
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from d4r_base.atomic import replacing
from d4r_base.errors import D4rError, UsageError
from d4r_runtime.network.formats import Array

_RECORD = ".d4r-frames"
_RECORD_HEADER = "d4r-frames 1"
_BYTES_IN_FLIGHT = 400 << 20

Item = TypeVar("Item")
Result = TypeVar("Result")


class RawFrames:
    """A raw frame has no room for a mark, so its folder keeps the hashes of those that we wrote."""

    def __init__(self, folder: Path) -> None:
        self._record = folder / _RECORD
        self._lock = threading.Lock()
        lines = self._record.read_text("ascii", "replace").splitlines() if self._record.is_file() else []
        self._known = set(lines)

    def is_ours(self, path: Path) -> bool:
        """Whether we wrote exactly this, under this name."""
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {path.name}" in self._known

    def write(self, path: Path, picture: Array) -> None:
        """The record comes first, so that no interruption leaves a frame of ours unknown."""
        line = f"{hashlib.sha256(picture.data).hexdigest()} {path.name}"
        with replacing(path, durable=False) as file:
            file.write(picture.data)
            with self._lock, self._record.open("a", encoding="ascii") as record:
                record.writelines(f"{each}\n" for each in (_RECORD_HEADER, line) if each not in self._known)
                self._known |= {_RECORD_HEADER, line}


def add_overwrite_flag(parser: argparse.ArgumentParser) -> None:
    """For every tool that calls `check_outputs`."""
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that are not our own results"
    )


def check_outputs(
    outputs: Iterable[Path], inputs: Iterable[Path], replaceable: Callable[[Path], bool]
) -> None:
    """Refuse, before anything is written, whatever would fail or lose a file."""
    read = {_identity(path) for path in inputs}
    planned = set()
    for path in outputs:
        blocker = next(each for each in path.absolute().parents if os.path.lexists(each))
        if not blocker.is_dir():
            cause = "is a file" if blocker.exists() else "is a link that leads nowhere"
            raise D4rError(
                f"{blocker} {cause}, and the results need a folder there.",
                id="output.blocked",
                remedy="Name another place.",
            )
        place = os.path.normcase(os.path.realpath(path))
        if place in planned or (path.exists() and _identity(path) in read):
            raise UsageError(
                f"{path} would replace the input or another result.",
                id="output.is-input",
                remedy="Name another place.",
            )
        planned.add(place)
        if os.path.lexists(path) and not path.is_file():
            raise D4rError(
                f"{path} is there, and is not an ordinary file.",
                id="output.blocked",
                remedy="Name another place.",
            )
        if path.exists() and not replaceable(path):
            raise D4rError(
                f"{path} is there already, and is not one of our results.",
                id="output.foreign",
                remedy="Name another place, or pass --overwrite to replace it.",
            )


def overlapped(work: Callable[[Item], Result], items: Iterable[Item], item_bytes: int) -> Iterator[Result]:
    """`map` on other threads. Unlike a pool's own, it takes only as many items as memory and cores allow."""
    threads = max(1, min(os.cpu_count() or 1, _BYTES_IN_FLIGHT // item_bytes))
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
