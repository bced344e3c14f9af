"""The cache's folder, and our record of what we made in it.

A player may name any folder as the cache, so nothing in it is deleted unless the record lists it.
Whatever is listed can be fetched or built again, so the record needs no syncs.
"""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from d4r_base.atomic import file_lock, write_atomically
from d4r_base.errors import D4rError
from d4r_base.progress import Progress, Step, silent
from d4r_base.userdirs import cache_dir
from d4r_installer.transaction.content import hash_bytes

if TYPE_CHECKING:
    from filelock import BaseFileLock

RECORD = "d4r-suite-cache-1.json"
"""The format's version is in the name, so each version deletes only what it made."""

UNFINISHED = "unfinished"

_FOLDERS = ("sha256", "partial", "locks")
_INSIDE = re.compile(r"[\w+-][\w.+-]*(/[\w+-][\w.+-]*)*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Made:
    """A file or folder of ours in the cache."""

    path: Path
    what: str  # such as download, release or model
    title: str
    notes: Mapping[str, Any]

    @property
    def size(self) -> int:
        """The bytes that it holds."""
        return size_of(self.path)


class CacheFolder:
    """Nothing is written until something is claimed or reserved."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = (root or cache_dir()).absolute()

    def claim(self, path: Path, what: str, title: str = "", **notes: Any) -> None:
        """Record a path as ours: before it is written, or once its content has proved it to be."""
        name = path.relative_to(self.root).as_posix()
        entry = {"what": what, "title": title, "notes": notes}
        if self._entries().get(name) != entry:
            with self._editing() as entries:
                entries[name] = entry

    def made(self, what: str | None = None) -> list[Made]:
        """What is ours and still there, of one sort or of all."""
        return [
            Made(self.root / name, entry["what"], entry["title"], entry["notes"])
            for name, entry in self._entries().items()
            if what in (None, entry["what"]) and (self.root / name).exists()
        ]

    def discard(self, path: Path) -> bool:
        """Delete a claimed path, and say whether it is gone. A draft that is being written stays."""
        name = path.relative_to(self.root).as_posix()
        if name not in self._entries():
            return False
        try:
            with self._lock(path.stem).acquire(blocking=False), self._editing() as entries:
                _delete(path)
                entries.pop(name, None)
        except OSError:
            return False
        with contextlib.suppress(OSError):
            for folder in Path(name).parents[:-1]:
                if folder.name not in _FOLDERS:
                    (self.root / folder).rmdir()
        return True

    def vacate(self) -> None:
        """Once nothing of ours is left, take the record, the locks and our empty folders away too."""
        if self.made() or not (self.root / RECORD).exists():
            return
        with contextlib.suppress(OSError):
            for lock in self.root.glob(f"locks/{'[0-9a-f]' * 64}"):
                lock.unlink()
            (self.root / RECORD).unlink()
        for folder in _FOLDERS:
            with contextlib.suppress(OSError):
                (self.root / folder).rmdir()

    @contextlib.contextmanager
    def reserve(self, key: str, progress: Progress = silent) -> Iterator[Path]:
        """A path for unfinished work that no other installer touches while the block runs."""
        lock = self._lock(key)
        draft = self.root / "partial" / Path(lock.lock_file).name
        try:
            _wait_for(lock, progress)
            self.claim(draft, UNFINISHED, "Unfinished work")
            yield draft
        finally:
            lock.release()

    def _lock(self, key: str) -> "BaseFileLock":
        """Locks and drafts are named by a hash, as no file of a player's is."""
        try:
            for name in _FOLDERS:
                (self.root / name).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise D4rError(
                f"The cache {self.root} cannot be made: {error.strerror}.",
                id="cache.unusable",
                remedy="Choose another folder for the cache.",
            ) from error
        if not re.fullmatch("[0-9a-f]{64}", key):
            key = hash_bytes(key.encode())
        return file_lock(self.root / "locks" / key)

    def _entries(self) -> dict[str, dict[str, Any]]:
        """A damaged record claims nothing."""
        try:
            return {
                name: {"what": str(row["what"]), "title": str(row["title"]), "notes": dict(row["notes"])}
                for name, row in json.loads((self.root / RECORD).read_bytes()).items()
                if _INSIDE.fullmatch(name)
            }
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return {}

    @contextlib.contextmanager
    def _editing(self) -> Iterator[dict[str, dict[str, Any]]]:
        with self._lock(RECORD):
            entries = self._entries()
            yield entries
            write_atomically(self.root / RECORD, json.dumps(entries, indent=1).encode(), durable=False)


def size_of(path: Path) -> int:
    """The bytes in a file, or in all the files of a folder."""
    size = 0
    for file in (path, *path.rglob("*")):
        with contextlib.suppress(OSError):  # another installer may just have finished with it
            size += 0 if file.is_dir() else file.lstat().st_size
    return size


def _wait_for(lock: "BaseFileLock", progress: Progress) -> None:
    waiting = Step("Waiting for another installer", 0, None)
    waited = False
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.25)
        except TimeoutError:
            waited = True
            progress(waiting)
    if waited:
        progress(waiting._replace(total=0))


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
