"""Opens a game's folder for planning: locked and recovered, or only to look."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_installer.transaction.disk import Disk, local_disk, plain
from d4r_installer.transaction.locks import lock_game
from d4r_installer.transaction.records import Receipt
from d4r_installer.transaction.recovery import Recovery, needs_recovery, recover
from d4r_installer.transaction.state import DamagedReceipt, State, interrupted, read_receipt
from d4r_installer.transaction.store import Store, default_root


@dataclass(slots=True)
class GameFolder:
    state: State
    store: Store
    receipt: Receipt | None
    disk: Disk | None = None
    """Present only while the game is locked."""
    recovered: Recovery | None = None

    @property
    def folder(self) -> Path:
        return plain(self.state.game)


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
            receipt = state.read_latest()
        except DamagedReceipt:
            receipt = None
        game = GameFolder(state, _choose_store(state, receipt, store_root, disk), receipt, disk)
        if needs_recovery(state):
            with game.store.locked(progress):
                game.recovered = recover(disk, state, game.store)
            game.receipt = read_receipt(folder)
        else:  # a run that was killed may have removed its journal, but not for good
            disk.sync_folders(filter(Path.is_dir, (state.root, state.game)))
        try:
            yield game
        finally:
            game.disk = None


def view_game(folder: Path, store_root: Path | None = None) -> GameFolder:
    """A game that can be planned for but not changed. Takes no lock and writes nothing."""
    state = _checked_state(folder)
    if interrupted(folder):
        raise D4rError(f"A change to {folder} is under way or was interrupted. Run with --recover first.")
    receipt = read_receipt(folder)
    return GameFolder(state, _choose_store(state, receipt, store_root, local_disk()), receipt)


def missing_backups(folder: Path, receipt: Receipt, store_root: Path | None = None) -> list[str]:
    """The paths whose original an uninstall would not find."""
    remembered = Path(receipt.store) if receipt.store else default_root()
    store = Store(store_root or remembered, local_disk(), remembered)
    entries = receipt.files.values()
    return sorted(entry.path for entry in entries if entry.original and not store.find(entry.original.digest))


def _checked_state(folder: Path) -> State:
    if not folder.is_dir():
        fault = "is not a folder" if folder.exists() else "does not exist"
        raise D4rError(f"{folder} {fault}. Name the folder that holds the game's .exe.")
    state = State(folder)
    state.refuse_links()
    return state


def _choose_store(state: State, receipt: Receipt | None, asked: Path | None, disk: Disk) -> Store:
    record = state.read_journal() or receipt
    remembered = Path(record.store) if record and record.store else default_root()
    if not asked and record and record.store and not remembered.is_dir():
        if record is not receipt or any(entry.original for entry in receipt.files.values()):
            raise D4rError(
                f"This game's backups are in {remembered}, which is not there. Connect that drive, or name "
                "their new place with --backup-root."
            )
        remembered = default_root()
    store = Store(asked or remembered, disk, remembered)
    if asked and store.root.is_relative_to(state.game):
        raise D4rError(
            f"{asked} is inside the game, where an update could delete it. Choose another backup root."
        )
    if store.root.exists() and not store.root.is_dir():
        raise D4rError(f"{plain(store.root)} is not a folder. Choose another backup root.")
    return store
