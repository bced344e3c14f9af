"""Ends a transaction, whether it has just committed, has just failed, or was cut short long ago.

Every step looks before it acts, so a recovery that is interrupted simply runs again. A process that was
killed leaves unsynced changes visible, so nothing that is found is trusted until it has been synced.
"""

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from d4r_installer.transaction.backups import Backups
from d4r_installer.transaction.content import from_file
from d4r_installer.transaction.disk import (
    Disk,
    is_draft,
    make_folders,
    names_in,
    plain,
    random_name,
    replace_file,
    write_content,
)
from d4r_installer.transaction.errors import Damaged
from d4r_installer.transaction.names import STATE_FOLDER, parent_of
from d4r_installer.transaction.records import Change, FileState, Journal, Receipt, digest_of, seal
from d4r_installer.transaction.state import DamagedReceipt, State
from d4r_installer.transaction.store import Store, last_receipt
from d4r_installer.transaction.survey import Survey, shows_traces

TRASH_PREFIX = "trash-"

Ending = Literal["rolled back", "completed", "repaired", "abandoned"]
_ACTIONS: dict[Ending, str] = {
    "rolled back": "An interrupted change was rolled back.",
    "completed": "An interrupted change was completed.",
    "repaired": "The record of what is installed was damaged or gone, and was restored from a copy.",
    "abandoned": "The record of what is installed was damaged, and no copy of it is left.",
}


class Recovery(NamedTuple):
    """What had to be put right before a game could be used."""

    action: Ending
    kept: tuple[str, ...] = ()
    """Files that someone else changed meanwhile, which stay as they are."""
    rescued: tuple[str, ...] = ()
    """New names of files whose own place was taken, or is not known."""
    lost: tuple[str, ...] = ()
    """Files that are gone from both the game and the backups."""

    def describe(self) -> list[str]:
        """Sentences for the player."""
        return [_ACTIONS[self.action], *self.remarks()]

    def remarks(self) -> list[str]:
        """A sentence for each kind of file that needs the player's attention."""
        lists = {
            "Kept, since another program changed them: {}.": self.kept,
            "Saved under a new name: {}.": self.rescued,
            "These have no backup, so run the launcher's file check: {}.": self.lost,
        }
        return [text.format(", ".join(paths)) for text, paths in lists.items() if paths]


def needs_recovery(state: State, receipt: Receipt | None) -> bool:
    """False for the two states of rest: no `.d4r`, or one that holds just what an open receipt needs."""
    if not os.path.lexists(state.root):
        return False
    if receipt is None or receipt.closed or os.path.lexists(state.journal):
        return True
    empty = (folder.is_dir() and not names_in(folder) for folder in (state.backups, state.parked))
    return bool(state.stage.exists() or state.old.exists() or any(empty) or _litter(state, receipt))


def recover(disk: Disk, state: State, store: Store, backups: Backups) -> Recovery | None:
    """Leave the game all old or all new, and tidy. The game and the store must be locked."""
    mended = _mend_receipt(disk, state, store, backups)
    if journal := state.read_journal():
        receipt = state.read_numbered(journal.sequence)
        if receipt is None:
            return roll_back(disk, state, store, backups, journal)
        commit(disk, state, receipt.sequence)
        finish(disk, state, store, journal, receipt)
        return Recovery("completed")
    # No file moves before the journal is durable, so a torn one means that nothing has happened.
    if names_in(state.old):
        raise Damaged(
            f"The journal of an interrupted change, {plain(state.journal)}, is damaged or gone, so "
            f"nothing was touched. The files that were being replaced are in {plain(state.old)}.",
            id="journal.damaged",
            remedy="Move that folder somewhere safe, run the launcher's file check, then install again.",
        )
    had_begun = state.journal.exists() or state.stage.exists()
    _tidy(disk, state, store, state.read_latest())
    return mended or (Recovery("rolled back") if had_begun else None)


def stand_in(state: State, store_root: Path | None) -> Receipt | None:
    """A copy of the game's receipt, for when that is damaged or gone. The store's must fit the game."""
    journal, copy = state.read_journal(), state.read_copy()
    stored = last_receipt(state.game, store_root)
    if stored and not stored.closed:
        if copy is None:
            fits = state.receipt_path(stored.sequence).exists() or shows_traces(state.game, stored)
        else:
            fits = stored.install == copy.install and stored.sequence > copy.sequence
        if fits:
            copy = stored
    if copy and journal and copy.sequence != journal.sequence - 1:
        return None
    return copy


def protect(disk: Disk, state: State, store: Store, backups: Backups, receipt: Receipt) -> None:
    """Make the second copies of a receipt and its originals, wherever one is missing."""
    store.claim(state.game, receipt)
    backups.keep(disk, receipt, {})
    _copy_receipt(disk, state, receipt)


def commit(disk: Disk, state: State, sequence: int) -> None:
    """Make a receipt durable. From here on, the transaction is never rolled back."""
    disk.sync_files([state.receipt_path(sequence)])
    disk.sync_folders([state.root])


def finish(disk: Disk, state: State, store: Store, journal: Journal, receipt: Receipt) -> None:
    """Clean up after a commit."""
    store.claim(state.game, receipt)
    store.release_pending(journal.token)
    if not receipt.closed:
        _copy_receipt(disk, state, receipt)
    _remove_empty_folders(disk, state, journal.spare_folders)
    _tidy(disk, state, store, receipt)


def swap(
    disk: Disk,
    state: State,
    journal: Journal,
    leaving: Mapping[int, Path],
    arriving: Mapping[int, Path],
    between: Callable[[], None] = lambda: None,
) -> None:
    """Move files out to `leaving`, then in from `arriving`. Both are keyed by the number of a change.

    An entry file is what makes a game load the others. It is out of the game for as long as they are a
    mix, even across a power cut, so a game that starts before the recovery simply runs without them.
    """
    changes = journal.changes
    folders = {parent_of(path) for path in (*(change.place for change in changes), *journal.new_folders)}
    entry_folders = {parent_of(change.place) for change in changes if change.entry}

    def moves(ends: Mapping[int, Path], *, entry: bool) -> Iterable[tuple[Path, Path]]:
        return ((state.game / changes[i].place, end) for i, end in ends.items() if changes[i].entry == entry)

    def existing(folders: set[str]) -> Iterable[Path]:
        return filter(Path.is_dir, [state.old, *(state.game / folder for folder in sorted(folders))])

    for live, aside in moves(leaving, entry=True):
        disk.move(live, aside)
    disk.sync_folders(existing(entry_folders))
    for live, aside in moves(leaving, entry=False):
        disk.move(live, aside)
    between()
    for live, source in moves(arriving, entry=False):
        disk.move(source, live)
    disk.sync_folders(existing(folders))
    for live, source in moves(arriving, entry=True):
        disk.move(source, live)
    disk.sync_folders(existing(entry_folders))


def roll_back(disk: Disk, state: State, store: Store, backups: Backups, journal: Journal) -> Recovery:
    """Put every path back as it was, judging by content alone. What nobody planned is kept."""
    # A receipt whose sync failed must not reappear once files have started to move back.
    _remove_if_present(disk, state.receipt_path(journal.sequence))
    disk.sync_folders([state.root])
    make_folders(disk, state.stage)
    survey = Survey(state.game)
    old_names = [f"{STATE_FOLDER}/{state.old.name}/{index}" for index in range(len(journal.changes))]
    survey.read([*old_names, *(change.place for change in journal.changes)])
    leaving: dict[int, Path] = {}
    arriving: dict[int, Path] = {}
    kept, rescued, lost = [], [], []
    for index, (change, old_name) in enumerate(zip(journal.changes, old_names, strict=True)):
        live, old = survey.state(change.place), survey.state(old_name)
        edited = old is not None and old.digest != digest_of(change.before)
        blocked = survey.obstacle(change.place) is not None
        if not blocked and _needs_reverting(change, live):
            if live:
                leaving[index] = state.stage / random_name()
            if source := state.game / old_name if old else _stage_backup(disk, state, backups, change.before):
                arriving[index] = source
            elif change.before:
                lost.append(change.path)
        elif edited and digest_of(old) != digest_of(live):
            rescued.append(f"{change.path.rpartition('/')[2][:48]}.rescued-{random_name()}")
            disk.move(state.game / old_name, state.game / rescued[-1])
        elif live and change.steps_aside and (leaving or arriving):  # these come last in a journal
            leaving[index] = arriving[index] = state.stage / random_name()
        if blocked or edited or (live and live.digest not in map(digest_of, (change.before, change.after))):
            kept.append(change.path)
    for index in arriving:
        make_folders(disk, (state.game / journal.changes[index].place).parent)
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


def _stage_backup(disk: Disk, state: State, backups: Backups, wanted: FileState | None) -> Path | None:
    """A durable copy of a file that a torn rename has lost."""
    if wanted is None or (backup := backups.find(wanted.digest)) is None:
        return None
    copy = state.stage / random_name()
    if not write_content(disk, copy, from_file(backup, wanted.digest), wanted.mode, wanted.mtime_ns):
        return None
    disk.sync_files([copy])
    return copy


def _mend_receipt(disk: Disk, state: State, store: Store, backups: Backups) -> Recovery | None:
    """Replace a receipt that was damaged or deleted after its commit with a copy of it."""
    damaged = None
    try:
        if state.read_latest():
            return None
    except DamagedReceipt as damage:
        damaged = damage.sequence
    if copy := stand_in(state, store.root):
        copy = dataclasses.replace(copy, sequence=max(copy.sequence, damaged or 0))
        make_folders(disk, state.root)
        replace_file(state.receipt_path(copy.sequence), seal("receipt", copy.to_json()), disk)
        protect(disk, state, store, backups, copy)
        return Recovery("repaired")
    if damaged is None:
        return None
    # Nothing says any longer where the originals belong, but they must not be taken for litter.
    rescued = []
    if names_in(state.backups):
        rescued.append(f"{STATE_FOLDER}/rescued-{random_name()}")
        disk.move(state.backups, state.game / rescued[0])
    disk.remove(state.receipt_path(damaged))
    _mend_receipt(disk, state, store, backups)
    return Recovery("abandoned", rescued=tuple(rescued))


def _copy_receipt(disk: Disk, state: State, receipt: Receipt) -> None:
    replace_file(state.receipt_copy, state.receipt_path(receipt.sequence).read_bytes(), disk)


def _remove_empty_folders(disk: Disk, state: State, folders: Iterable[str]) -> None:
    survey, folders = Survey(state.game), sorted(folders, reverse=True)
    for folder in folders:
        if survey.is_folder(folder) and not names_in(state.game / folder):
            # An empty folder that is in use, or in a read-only one, is no reason to keep the journal.
            with contextlib.suppress(PermissionError):
                disk.remove_folder(state.game / folder)
    disk.sync_folders(filter(Path.is_dir, sorted({state.game / parent_of(folder) for folder in folders})))


def _litter(state: State, receipt: Receipt | None) -> list[Path]:
    """The files of ours in `.d4r` that `receipt` does not need, but for the journal."""
    patterns = {
        state.root: f"{TRASH_PREFIX}[0-9a-f]{{16}}|receipt-([1-9][0-9]*|copy)",
        state.stage: "[0-9a-f]+",
        state.old: "[0-9]+",
        state.backups: "[0-9a-f]{64}",
        state.parked: "[0-9a-f]{32}",
    }
    needed = set()
    if receipt:
        needed = {state.receipt_path(receipt.sequence).name, *receipt.travelling}
        if not receipt.closed:
            needed.add(state.receipt_copy.name)
        if receipt.off:
            del patterns[state.parked]
    return [
        folder / name
        for folder, pattern in patterns.items()
        for name in names_in(folder)
        if name not in needed and (re.fullmatch(pattern, name) or is_draft(name, "receipt-.+|probe"))
    ]


def _tidy(disk: Disk, state: State, store: Store, receipt: Receipt | None) -> None:
    """Remove all from `.d4r` that `receipt` does not need. The journal outlasts all that it explains."""
    for file in _litter(state, receipt):
        try:
            disk.remove(file)
        except PermissionError:
            # Windows cannot delete a DLL that is loaded, but can rename it. A later run deletes it.
            if file.parent != state.root:
                disk.move(file, state.root / f"{TRASH_PREFIX}{random_name()}")
            elif not file.name.startswith(TRASH_PREFIX):
                raise
    for folder in (state.stage, state.old, state.backups, state.parked):
        if folder.is_dir() and not names_in(folder):
            disk.remove_folder(folder)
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
