"""Opens a game's folder for planning: locked and recovered, or only to look."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_base.progress import Progress, silent
from d4r_installer.transaction.backups import Backups
from d4r_installer.transaction.content import Digest
from d4r_installer.transaction.disk import Disk, local_disk, plain
from d4r_installer.transaction.errors import BadPath
from d4r_installer.transaction.guards import lock_game
from d4r_installer.transaction.records import Journal, Receipt, parking_place
from d4r_installer.transaction.recovery import Recovery, needs_recovery, recover, stand_in
from d4r_installer.transaction.state import DamagedReceipt, State, interrupted
from d4r_installer.transaction.store import Store, default_root


@dataclass(slots=True)
class GameFolder:
    """A game, with its receipt and its backups."""

    state: State
    store: Store
    backups: Backups
    receipt: Receipt | None
    disk: Disk | None = None
    """Present only while the game is locked."""
    recovered: Recovery | None = None

    @property
    def folder(self) -> Path:
        """The game's folder, as people write it."""
        return plain(self.state.game)

    def backup(self, digest: Digest) -> bytes | None:
        """The bytes of a backup, if a sound copy is left."""
        file = self.backups.find(digest)
        return file.read_bytes() if file else None

    def original(self, path: str) -> bytes | None:
        """The bytes of the file that ours replaced at `path`."""
        entry = self.receipt.entry(path) if self.receipt else None
        if entry and self.receipt and self.receipt.off:
            file = file_of(self.folder, None, path)
            return file.read_bytes() if file else None
        return self.backup(entry.original.digest) if entry and entry.original else None


@contextmanager
def open_game(
    folder: Path, store_root: Path | None = None, *, progress: Progress = silent, disk: Disk | None = None
) -> Iterator[GameFolder]:
    """Lock a game against other installers, and recover any transaction that was cut short.

    Without `store_root`, backups go where the game's earlier ones went, or else to the user's data.
    """
    state, disk = _checked_state(folder), disk or local_disk()
    with lock_game(state.game, progress):
        try:
            recorded = state.read_latest()
        except DamagedReceipt:
            recorded = None
        receipt = recorded or stand_in(state, store_root)
        game = _game(state, receipt, state.read_journal() or receipt, store_root, disk)
        if receipt is not recorded or needs_recovery(state, recorded):
            with game.store.locked(progress):
                game.recovered = recover(disk, state, game.store, game.backups)
            game.receipt = read_receipt(folder, store_root)
        else:  # a run that was killed may have removed its journal, but not for good
            disk.sync_folders(filter(Path.is_dir, (state.root, state.game)))
        game.disk = disk
        try:
            yield game
        finally:
            game.disk = None


def view_game(folder: Path, store_root: Path | None = None) -> GameFolder:
    """A game that can be planned for but not changed. Takes no lock and writes nothing."""
    state = _checked_state(folder)
    if interrupted(folder):
        raise D4rError(
            f"A change to {folder} is under way or was interrupted.",
            id="transaction.unfinished",
            remedy="Recover the game first.",
        )
    receipt = read_receipt(folder, store_root)
    return _game(state, receipt, receipt, store_root, local_disk())


def read_receipt(folder: Path, store_root: Path | None = None) -> Receipt | None:
    """What is ours in a game, by a copy if the receipt was deleted. Takes no lock and writes nothing."""
    state = State(folder)
    receipt = state.read_latest() or stand_in(state, store_root)
    return None if receipt and receipt.closed else receipt


def file_of(folder: Path, receipt: Receipt | None, path: str) -> Path | None:
    """The file at `path` in any letter case. While `receipt` is off, ours is the parked one."""
    file = find(folder, path)
    if receipt and receipt.off:
        with suppress(BadPath):
            if entry := receipt.entry(path):
                file = folder / parking_place(entry.path)
    return file if file and file.is_file() else None


def missing_backups(folder: Path, receipt: Receipt, store_root: Path | None = None) -> list[str]:
    """The paths whose original an uninstall would find neither in the game nor in a store."""
    backups = _game(State(folder), receipt, receipt, store_root, local_disk()).backups
    entries = () if receipt.off else receipt.files.values()
    return sorted(
        entry.path for entry in entries if entry.original and not backups.find(entry.original.digest)
    )


def _checked_state(folder: Path) -> State:
    if not folder.is_dir():
        fault = "is not a folder" if folder.exists() else "does not exist"
        raise D4rError(
            f"{folder} {fault}.", id="game.no-folder", remedy="Name the folder that holds the game's .exe."
        )
    state = State(folder)
    state.refuse_links()
    return state


def _game(
    state: State, receipt: Receipt | None, last: Journal | Receipt | None, asked: Path | None, disk: Disk
) -> GameFolder:
    """A root that the game remembers may be on another machine. The default one then takes its place."""
    remembered = Path(last.store) if last and last.store else None
    in_reach = remembered and os.path.isdir(remembered) and os.access(remembered, os.W_OK)
    store = Store(asked or (remembered if in_reach else None) or default_root(), disk)
    remedy = "Choose another folder for the backups."
    if asked and store.root.is_relative_to(state.game):
        message = f"{asked} is inside the game, where an update could delete it."
        raise D4rError(message, id="backup.root", remedy=remedy)
    if store.root.exists() and not store.root.is_dir():
        raise D4rError(f"{plain(store.root)} is not a folder.", id="backup.root", remedy=remedy)
    return GameFolder(state, store, Backups(state, store, remembered), receipt)
