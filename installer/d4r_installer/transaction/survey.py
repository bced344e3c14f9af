"""What a game's folder holds now: spellings, obstacles and hashes. Only reads, and follows no link."""

import os
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from d4r_base.progress import Progress, counter, silent
from d4r_installer.transaction.content import hash_file
from d4r_installer.transaction.damage import is_damaged
from d4r_installer.transaction.disk import names_in, unlimited
from d4r_installer.transaction.names import GamePath, parent_of
from d4r_installer.transaction.records import Entry, FileState, Receipt, digest_of, parking_place
from d4r_installer.transaction.threads import parallel

_JUNCTION = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT
_WORTH_ASSUMING = 16 * 1024


class Survey:
    """Looks at each path once, so one survey describes one moment."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._statuses: dict[str, os.stat_result | None] = {}
        self._listings: dict[str, dict[str, list[str]]] = {}
        self._new_folders: dict[str, str] = {}
        self._states: dict[str, FileState] = {}

    def status(self, path: str) -> os.stat_result | None:
        """None for what is absent, or could be reached only through a link."""
        if path not in self._statuses:
            try:
                reachable = self.is_folder(parent_of(path))
                self._statuses[path] = os.lstat(self._absolute(path)) if reachable else None
            except (FileNotFoundError, NotADirectoryError):
                self._statuses[path] = None
        return self._statuses[path]

    def is_folder(self, path: str) -> bool:
        """True only for a real folder, and not for a link to one."""
        return not path or self._kind(path) == "folder"

    def obstacle(self, path: str) -> str | None:
        """Why no file of ours can be at `path`, if something else than a file is in the way."""
        expected = "file"
        while path:
            if kind := self._kind(path):
                return None if kind == expected else f"{path} is a {kind} where a {expected} belongs"
            path, expected = parent_of(path), "folder"
        return None

    def spellings(self, path: str) -> list[str]:
        """Every existing path that Windows would take for `path`, the exact spelling first."""
        parent, _, name = path.rpartition("/")
        parents = filter(self.is_folder, self.spellings(parent)) if parent else [""]
        found = [known for folder in parents for known in self._listing(folder).get(name.lower(), ())]
        return sorted(found, key=lambda known: (known != path, known))

    def twins(self, path: str) -> list[str]:
        """The other names in its folder that Windows would take for `path`."""
        parent, _, name = path.rpartition("/")
        return [known for known in self._listing(parent).get(name.lower(), ()) if known != path]

    def spell(self, path: str) -> str:
        """`path`, with each folder on the way spelled as it is on disk or as it was first asked for."""
        parent, _, name = path.rpartition("/")
        if not parent:
            return path
        key = parent.lower()
        if key not in self._new_folders:
            self._new_folders[key] = next(iter(self.spellings(parent)), None) or self.spell(parent)
        return f"{self._new_folders[key]}/{name}"

    def follow(self, paths: Collection[GamePath], taken: Collection[str] = ()) -> list[GamePath]:
        """`paths`, with the new spelling of any that has changed its letter case since it was recorded."""
        known, followed = {*paths, *taken}, []
        for path in paths:
            if path not in self._listing(parent_of(path)).get(path.key.rpartition("/")[2], ()):
                path = GamePath(next((other for other in self.spellings(path) if other not in known), path))
                known.add(path)
            followed.append(path)
        return followed

    def locate(self, files: Mapping[GamePath, Entry]) -> dict[GamePath, Entry]:
        """A receipt's entries, as their files are spelled now."""
        pairs = zip(self.follow(files), files.values(), strict=True)
        return {path: entry if path == entry.path else entry._replace(path=path) for path, entry in pairs}

    def read(self, paths: Iterable[str], progress: Progress = silent) -> None:
        """Hash these files in parallel, ahead of `state`."""
        statuses = {
            path: self.status(path)
            for path in paths
            if path not in self._states and self._kind(path) == "file"
        }
        sizes = {path: status.st_size for path, status in statuses.items() if status}
        advance = counter(progress, "Reading the game's files", sum(sizes.values()), in_bytes=True)

        def read_one(path: str) -> None:
            self.state(path)
            advance(sizes[path])

        parallel(read_one, sizes, sizes.__getitem__)

    def assume(self, place: str, entry: Entry) -> None:
        """Take a large file for ours, unread, if it still has the size and the time that we gave it."""
        status = self.status(place) if self._kind(place) == "file" else None
        if not (status and entry.digest) or entry.editable or entry.size < _WORTH_ASSUMING:
            return
        if (status.st_size, status.st_mtime_ns) == (entry.size, entry.mtime_ns):
            self._states[place] = FileState(entry.digest, entry.size, status.st_mode & 0o777, entry.mtime_ns)

    def state(self, path: str) -> FileState | None:
        """None unless a plain file is at `path`."""
        if path not in self._states and self._kind(path) == "file" and (status := self.status(path)):
            digest = hash_file(self.folder / path)
            self._states[path] = FileState(digest, status.st_size, status.st_mode & 0o777, status.st_mtime_ns)
        return self._states.get(path)

    def is_damaged(self, place: str, entry: Entry) -> bool:
        """Whether the file at `place` is a wreck of ours, or of the original."""
        sound = (None, entry.digest, digest_of(entry.original))
        return digest_of(self.state(place)) not in sound and is_damaged(self.folder / place, entry)

    def contents(self, folder: str) -> list[str]:
        """The paths directly in a folder."""
        return [path for paths in self._listing(folder).values() for path in paths]

    def _absolute(self, path: str) -> str:
        # Quicker than pathlib. A long Windows path takes no forward slash.
        return os.path.join(self.folder, path.replace("/", os.sep))

    def _kind(self, path: str) -> str | None:
        if (status := self.status(path)) is None:
            return None
        if stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION:
            return "link"
        return {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}.get(stat.S_IFMT(status.st_mode), "special file")

    def _listing(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = defaultdict(list)
            for name in names_in(self.folder / folder) if self.is_folder(folder) else ():
                listing[name.lower()].append(f"{folder}/{name}" if folder else name)
            self._listings[folder] = listing
        return self._listings[folder]


class Drift(NamedTuple):
    """A path that is not as the receipt says."""

    path: GamePath
    kind: Literal["missing", "changed", "edited", "returned"]
    damaged: bool = False
    """The file is a wreck, and not something that anybody meant to put there."""


def drift(folder: Path, receipt: Receipt, progress: Progress = silent) -> list[Drift]:
    """Hash every file of a receipt, parked or not, and list those that differ from it."""
    survey = Survey(unlimited(folder))
    files = survey.locate(receipt.files)
    places: dict[GamePath, str] = {path: path for path in files}
    if receipt.off:
        places = {path: parking_place(path) for path, entry in files.items() if entry.digest}
    survey.read(places.values(), progress)
    found = []
    for path, place in sorted(places.items()):
        entry, digest = files[path], digest_of(survey.state(place))
        if digest == entry.digest:
            continue
        damaged = survey.is_damaged(place, entry)
        if entry.digest is None:
            found.append(Drift(path, "returned", damaged))
        elif digest is None:
            found.append(Drift(path, "changed" if survey.obstacle(place) else "missing"))
        else:
            found.append(Drift(path, "edited" if entry.editable else "changed", damaged))
    return found


def shows_traces(folder: Path, receipt: Receipt) -> bool:
    """Whether any file is there that only this receipt explains. A game that was put back has none."""
    survey = Survey(folder)
    for entry in sorted(receipt.files.values(), key=lambda entry: entry.size):
        if entry.editable or not entry.size or entry.digest == digest_of(entry.original):
            continue
        status = survey.status(entry.path)
        if status and status.st_size == entry.size and digest_of(survey.state(entry.path)) == entry.digest:
            return True
    return False
