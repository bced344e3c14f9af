"""Keeps every original twice, in the game and in the store, and finds a sound copy of any backup."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from d4r_base.progress import Progress, counter, silent
from d4r_installer.transaction.content import Content, Digest, from_file, hash_if_readable
from d4r_installer.transaction.disk import Disk, make_folders, write_content
from d4r_installer.transaction.errors import ConcurrentEdit
from d4r_installer.transaction.records import FileState, Receipt
from d4r_installer.transaction.state import State
from d4r_installer.transaction.store import Store, all_stores
from d4r_installer.transaction.threads import parallel


class AtHand(NamedTuple):
    """Bytes that a transaction can back up, and the path in the game that they are read for."""

    path: str
    content: Content
    leaving: Path | None = None
    """Their file, if it is about to leave the game."""


class Backups:
    """The backups of one game, wherever they are."""

    def __init__(self, state: State, store: Store, earlier_root: Path | None = None) -> None:
        self._state, self._store, self._earlier_root = state, store, earlier_root

    def find(self, digest: Digest) -> Path | None:
        """A file that has this digest. The game's own copy goes first."""
        for folder in (self._state.backups, self._store.blobs):
            if _is_sound(folder / digest):
                return folder / digest
        elsewhere = (store.blobs / digest for store in all_stores(self._earlier_root))
        return next(filter(_is_sound, elsewhere), None)

    def wanting(self, receipt: Receipt) -> bool:
        """Whether a backup that belongs in both places is sound in just one."""
        folders = (self._state.backups, self._store.blobs)
        lacking = (d for d in receipt.travelling if not all(_is_sound(folder / d) for folder in folders))
        return any(map(self.find, lacking))

    def keep(
        self, disk: Disk, receipt: Receipt, at_hand: Mapping[Digest, AtHand], progress: Progress = silent
    ) -> None:
        """Make durable copies of all that `receipt` needs, as far as any source has it."""
        blobs, needed = self._store.blobs, receipt.backups()
        doubtful = {d for d in needed if d in at_hand or d in receipt.travelling or not (blobs / d).is_file()}
        places = [self._state.backups / digest for digest in receipt.travelling]
        places += [blobs / digest for digest in sorted(doubtful)]
        sound = parallel(_is_sound, places)
        sources: dict[Path, Content] = {}
        for place, is_sound in zip(places, sound, strict=True):
            if is_sound:
                continue
            if place.name in at_hand:
                sources[place] = at_hand[place.name].content
            elif other := self.find(place.name):
                sources[place] = from_file(other, place.name)
        advance = counter(progress, "Backing up", sum(c.size for c in sources.values()), in_bytes=True)

        def save(place: Path) -> None:
            source, content = at_hand.get(place.name), sources[place]
            state: FileState | None = None
            if place.exists():
                disk.remove(place)
            if place.parent != blobs:
                state = receipt.travelling[place.name]
                # A file that has no other name, and is about to lose this one, need not be copied.
                leaving = source and source.leaving
                if leaving and leaving.stat().st_nlink == 1 and disk.link(leaving, place):
                    return advance(content.size)
            mode, mtime_ns = (state.mode, state.mtime_ns) if state else (None, None)
            if not write_content(disk, place, content, mode, mtime_ns, advance) and source:
                raise ConcurrentEdit(source.path)
            return None

        if receipt.travelling:
            make_folders(disk, self._state.backups)
        self._store.announce(place.name for place in sources if place.parent == blobs)
        parallel(save, sources, lambda place: sources[place].size)
        # Even a copy that was found sound may be the unsynced work of a run that was killed.
        disk.sync_files(filter(Path.is_file, places))
        disk.sync_folders(filter(Path.is_dir, (blobs, self._state.backups)))


def _is_sound(path: Path) -> bool:
    return hash_if_readable(path) == path.name
