"""Ends a transaction, whether it has just committed, has just failed, or was cut short long ago.

Every step looks before it acts, so a recovery that is interrupted simply runs again. A process that was
killed leaves unsynced changes visible, so nothing that is found is trusted until it has been synced.
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from d4r_installer.transaction.disk import (
    Disk,
    make_folders,
    names_in,
    plain,
    random_name,
    replace_file,
    write_content,
)
from d4r_installer.transaction.errors import Damaged
from d4r_installer.transaction.names import STATE_FOLDER, parent_of
from d4r_installer.transaction.records import Change, FileState, Journal, Receipt, digest_of
from d4r_installer.transaction.sealed import seal
from d4r_installer.transaction.state import TRASH_PREFIX, DamagedReceipt, State
from d4r_installer.transaction.store import Store
from d4r_installer.transaction.survey import Survey
from d4r_installer.transaction.swap import swap

_ACTIONS = {
    "rolled back": "An interrupted change was rolled back.",
    "completed": "An interrupted change was completed.",
    "repaired": "The damaged record of what is installed was restored from the backups.",
}


class Recovery(NamedTuple):
    action: Literal["rolled back", "completed", "repaired"]
    kept: tuple[str, ...] = ()
    """Files that someone else changed meanwhile, which stay as they are."""
    rescued: tuple[str, ...] = ()
    """New names of changed files whose own place was taken."""
    lost: tuple[str, ...] = ()
    """Files that are gone from both the game and the backups."""

    def describe(self) -> list[str]:
        return [_ACTIONS[self.action], *self.remarks()]

    def remarks(self) -> list[str]:
        lists = {
            "Kept, since another program changed them: {}.": self.kept,
            "Saved under a new name: {}.": self.rescued,
            "These have no backup, so run the launcher's file check: {}.": self.lost,
        }
        return [text.format(", ".join(paths)) for text, paths in lists.items() if paths]


def needs_recovery(state: State) -> bool:
    """False for the two states of rest: no `.d4r`, or one that holds a single open receipt."""
    if not os.path.lexists(state.root):
        return False
    sequences = state.sequences()
    if len(sequences) != 1 or len(names_in(state.root)) != 1:
        return True
    receipt = state.read_numbered(sequences[0])
    return receipt is None or receipt.closed


def recover(disk: Disk, state: State, store: Store) -> Recovery | None:
    """Leave the game all old or all new, and tidy. The game and the store must be locked."""
    repaired = _repair_receipt(disk, state, store)
    if journal := state.read_journal():
        receipt = state.read_numbered(journal.sequence)
        if receipt is None:
            return roll_back(disk, state, store, journal)
        commit(disk, state, receipt.sequence)
        finish(disk, state, store, journal, receipt)
        return Recovery("completed")
    # No file moves before the journal is durable, so a torn one means that nothing has happened.
    if names_in(state.old):
        raise Damaged(
            f"The journal of an interrupted change, {plain(state.journal)}, is damaged or gone, so "
            f"nothing was touched. The files that were being replaced are in {plain(state.old)}. Move that "
            "folder somewhere safe, run the launcher's file check, then install again."
        )
    had_begun = state.journal.exists() or state.stage.exists()
    _tidy(disk, state, store, state.read_latest())
    if repaired:
        return Recovery("repaired")
    return Recovery("rolled back") if had_begun else None


def commit(disk: Disk, state: State, sequence: int) -> None:
    """Make a receipt durable. From here on, the transaction is never rolled back."""
    disk.sync_files([state.receipt_path(sequence)])
    disk.sync_folders([state.root])


def finish(disk: Disk, state: State, store: Store, journal: Journal, receipt: Receipt) -> None:
    """Clean up after a commit."""
    store.claim(state.game, receipt)
    store.release_pending(journal.token)
    _remove_empty_folders(disk, state, journal.spare_folders)
    _tidy(disk, state, store, receipt)


def roll_back(disk: Disk, state: State, store: Store, journal: Journal) -> Recovery:
    """Put every path back as it was, judging by content alone. What nobody planned is kept."""
    # A receipt whose sync failed must not reappear once files have started to move back.
    _remove_if_present(disk, state.receipt_path(journal.sequence))
    disk.sync_folders([state.root])
    make_folders(disk, state.stage)
    survey = Survey(state.game)
    old_names = [f"{STATE_FOLDER}/{state.old.name}/{index}" for index in range(len(journal.changes))]
    survey.read([*old_names, *(change.path for change in journal.changes)])
    leaving: dict[int, Path] = {}
    arriving: dict[int, Path] = {}
    kept, rescued, lost = [], [], []
    for index, (change, old_name) in enumerate(zip(journal.changes, old_names, strict=True)):
        live, old = survey.state(change.path), survey.state(old_name)
        edited = old is not None and old.digest != digest_of(change.before)
        blocked = survey.obstacle(change.path) is not None
        if not blocked and _needs_reverting(change, live):
            if live:
                leaving[index] = state.stage / random_name()
            if source := state.game / old_name if old else _stage_backup(disk, state, store, change.before):
                arriving[index] = source
            elif change.before:
                lost.append(change.path)
        elif edited and digest_of(old) != digest_of(live):
            rescued.append(f"{change.path.rpartition('/')[2][:48]}.rescued-{random_name()}")
            disk.move(state.game / old_name, state.game / rescued[-1])
        elif live and change.parked and (leaving or arriving):  # these come last in a journal
            leaving[index] = arriving[index] = state.stage / random_name()
        if blocked or edited or (live and live.digest not in map(digest_of, (change.before, change.after))):
            kept.append(change.path)
    for index in arriving:
        make_folders(disk, (state.game / journal.changes[index].path).parent)
    swap(disk, state, journal, leaving, arriving)
    _remove_empty_folders(disk, state, journal.new_folders)
    store.release_pending(journal.token)
    _tidy(disk, state, store, state.read_latest())
    return Recovery("rolled back", tuple(kept), tuple(rescued), tuple(lost))


def _needs_reverting(change: Change, live: FileState | None) -> bool:
    """Whether the transaction, and nobody else, has made the path what it is."""
    if live is None:
        return change.before is not None
    return live.digest == digest_of(change.after) and live != change.before


def _stage_backup(disk: Disk, state: State, store: Store, wanted: FileState | None) -> Path | None:
    """A durable copy of a file that a torn rename has lost."""
    if wanted is None or (content := store.find(wanted.digest)) is None:
        return None
    copy = state.stage / random_name()
    if not write_content(disk, copy, content, wanted.mode, wanted.mtime_ns):
        return None
    disk.sync_files([copy])
    return copy


def _repair_receipt(disk: Disk, state: State, store: Store) -> bool:
    """Replace a receipt that was damaged after its commit with the store's copy of it."""
    try:
        state.read_latest()
    except DamagedReceipt as damage:
        copy = store.last_receipt(state.game)
        if not copy or copy.sequence != damage.sequence:
            raise
        replace_file(state.receipt_path(copy.sequence), seal("receipt", copy.to_json()), disk)
        return True
    return False


def _remove_empty_folders(disk: Disk, state: State, folders: Iterable[str]) -> None:
    survey, folders = Survey(state.game), sorted(folders, reverse=True)
    for folder in folders:
        if survey.is_folder(folder) and not names_in(state.game / folder):
            # An empty folder that is in use, or in a read-only one, is no reason to keep the journal.
            with contextlib.suppress(PermissionError):
                disk.remove_folder(state.game / folder)
    disk.sync_folders(filter(Path.is_dir, sorted({state.game / parent_of(folder) for folder in folders})))


def _tidy(disk: Disk, state: State, store: Store, receipt: Receipt | None) -> None:
    """Remove all from `.d4r` but `receipt`. The journal outlasts everything that it explains."""
    for name in names_in(state.root):
        if name.startswith(TRASH_PREFIX) or name.endswith(".tmp"):
            with contextlib.suppress(PermissionError):
                disk.remove(state.root / name)
    for folder in filter(Path.is_dir, (state.stage, state.old)):
        for name in names_in(folder):
            try:
                disk.remove(folder / name)
            except PermissionError:
                # Windows cannot delete a DLL that is loaded, but can rename it. A later run deletes it.
                disk.move(folder / name, state.root / f"{TRASH_PREFIX}{random_name()}")
        disk.remove_folder(folder)
    for sequence in state.sequences():
        if not receipt or sequence != receipt.sequence:
            disk.remove(state.receipt_path(sequence))
    disk.sync_folders(filter(Path.is_dir, [state.root]))
    _remove_if_present(disk, state.journal)
    disk.sync_folders(filter(Path.is_dir, [state.root]))
    if receipt and receipt.closed:
        disk.remove(state.receipt_path(receipt.sequence))
    _remove_empty_folders(disk, state, [STATE_FOLDER])
    store.collect()


def _remove_if_present(disk: Disk, path: Path) -> None:
    if os.path.lexists(path):
        disk.remove(path)
