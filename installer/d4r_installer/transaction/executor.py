"""Applies a plan: stage, back up, journal, swap, commit, clean up."""

import contextlib
import dataclasses
import os
import shutil
from collections import Counter
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, counter, silent
from d4r_installer.transaction.content import from_file, hash_files
from d4r_installer.transaction.damage import head_of
from d4r_installer.transaction.disk import (
    Disk,
    make_folders,
    names_in,
    plain,
    random_name,
    syncing,
    write_content,
)
from d4r_installer.transaction.errors import ConcurrentEdit, Damaged
from d4r_installer.transaction.guards import refuse_running
from d4r_installer.transaction.names import GamePath
from d4r_installer.transaction.plan import Outcome, Plan, Staged, preview
from d4r_installer.transaction.records import Change, FileState, Journal, Receipt, seal
from d4r_installer.transaction.recovery import (
    TRASH_PREFIX,
    Recovery,
    commit,
    finish,
    protect,
    recover,
    roll_back,
    swap,
)
from d4r_installer.transaction.threads import on_ctrl_c, parallel

_BLOCK = 4096
_RECORD_BYTES_PER_FILE = 2048
_SPARE_BYTES = 64 * 1024


def apply(plan: Plan, progress: Progress = silent) -> Outcome:
    """Carry out a plan. Once this returns, the result survives a power cut; if it raises, nothing changed."""
    game, outcome = plan.game, preview(plan)
    if game.disk is None or game.receipt is not (None if plan.base and plan.base.closed else plan.base):
        raise ValueError("a plan is applied once, inside the open_game block that it was made in")
    if plan.empty:
        _make_safe(plan, game.disk, progress)
        return outcome
    if plan.changes:
        refuse_running(game.state.game, set(outcome.files))
    warnings = []
    if plan.closes and _shortage(plan):
        # A full disk must not stand in the way of making room.
        plan.undoable, outcome = False, outcome._replace(backup=None)
        warnings.append("There was no room to keep the removed files, so this cannot be undone.")
    if shortage := _shortage(plan):
        raise shortage
    with game.store.locked(progress):
        warnings += _transact(plan, game.disk, progress)
    return outcome._replace(warnings=tuple(warnings))


def _make_safe(plan: Plan, disk: Disk, progress: Progress) -> None:
    """A game that needs no change may have moved, or have lost one copy of its originals or its receipt."""
    game, receipt = plan.game, plan.game.receipt
    if receipt is None:
        return
    known = game.store.knows(game.state.game, receipt) and game.state.read_copy() == receipt
    if not known or game.backups.wanting(receipt):
        with game.store.locked(progress):
            protect(disk, game.state, game.store, game.backups, receipt)


def _shortage(plan: Plan) -> D4rError | None:
    """Says which volume lacks the room, if one does. The game and the store may share a volume."""
    store, at_hand = plan.game.store, plan.at_hand()
    staged = [
        change.after.size for change in plan.changes if change.after and change.place not in plan.sources
    ]
    needed = plan.resolve({})[1].backups() if at_hand else set()
    saved = [at_hand[d].content.size for d in needed & at_hand.keys() if not (store.blobs / d).is_file()]
    records = _SPARE_BYTES + _RECORD_BYTES_PER_FILE * (len(plan.files) + len(plan.changes))
    near_store = next(filter(Path.exists, (store.root, *store.root.parents)))
    by_device: Counter[int] = Counter()
    for folder, sizes in ((plan.game.state.game, staged), (near_store, saved)):
        device = folder.stat().st_dev
        by_device[device] += records + sum(sizes) + _BLOCK * len(sizes)
        total, _, free = shutil.disk_usage(folder)
        if total and by_device[device] > free:  # some FUSE file systems report no sizes at all
            return D4rError(
                f"The drive of {plain(folder)} has {free / 1e6:.1f} MB free, and this change needs "
                f"{by_device[device] / 1e6:.1f} MB. Nothing was changed.",
                id="disk.full",
                remedy="Free some space, then try again.",
            )
    return None


def _transact(plan: Plan, disk: Disk, progress: Progress) -> list[str]:
    game, state, store = plan.game, plan.game.state, plan.game.store
    if state.journal.exists():  # the clean-up of an earlier transaction in this block was put off
        recover(disk, state, store, game.backups)
    journal = None
    with contextlib.ExitStack() as ending:
        try:
            for folder in (state.stage, state.old, state.backups, state.parked):
                make_folders(disk, folder)
            changes, receipt = plan.resolve(_stage(plan, disk, progress))
            _back_up(plan, disk, receipt, progress)
            journal = _write_journal(plan, disk, changes, receipt)
            store.claim_pending(journal.token, state.game, receipt.backups())
            # Every file that is about to move has a durable copy, and a record of where it belongs.
            _move_files(plan, disk, journal, progress)
            disk.write(state.receipt_path(receipt.sequence), [seal("receipt", receipt.to_json())], None, None)
            commit(disk, state, receipt.sequence)
            ending.enter_context(on_ctrl_c(lambda: None))  # too late to stop
        except BaseException as error:
            with on_ctrl_c(lambda: None):
                _abort(plan, disk, journal, error)
            raise
        game.receipt = None if receipt.closed else receipt
        try:
            finish(disk, state, store, journal, receipt)
        except OSError as error:
            return [
                f"The change is complete, but tidying up failed. {_cause(plan, error)}. Recover the game."
            ]
    if any(name.startswith(TRASH_PREFIX) for name in names_in(state.root)):
        return [f"A program still uses a replaced file in {plain(state.root)}. The next run deletes it."]
    return []


def _stage(plan: Plan, disk: Disk, progress: Progress) -> dict[str, Staged]:
    """Inflate, hash and write every new file in one pass, and sync them all.

    A file that only moves gets its new name as a second one, so that no torn rename can lose it.
    """
    jobs = []
    for index, change in enumerate(plan.changes):
        staged, source = plan.game.state.stage / str(index), plan.sources.get(change.place)
        if change.after and not (source and disk.link(source, staged)):
            jobs.append((staged, change, change.after))
    advance = counter(progress, "Writing files", sum(after.size for _, _, after in jobs), in_bytes=True)

    def write(job: tuple[Path, Change, FileState]) -> tuple[str, Staged]:
        staged, change, after = job
        content = dataclasses.replace(plan.contents[change.place], digest=after.digest or None)
        if digest := write_content(disk, staged, content, after.mode, after.mtime_ns, advance):
            sync(staged, after.size)
            return change.place, Staged(digest, head_of(staged))
        raise Damaged(
            f"The new {change.path} does not have the size and SHA-256 that its source states, so nothing "
            "was changed.",
            id="source.damaged",
            remedy="That source is damaged: get it again.",
        )

    with syncing(disk) as sync:
        return dict(parallel(write, jobs, lambda job: job[2].size))


def _back_up(plan: Plan, disk: Disk, receipt: Receipt, progress: Progress) -> None:
    """Keep what the receipt needs. Any other file that moves gets a second name until the clean-up."""
    at_hand, kept = plan.at_hand(), receipt.backups()
    for change in (*plan.changes, *plan.aside):
        if change.before and change.before.digest not in kept:
            kept.add(change.before.digest)
            live, spare = plan.game.state.game / change.place, plan.game.state.backups / change.before.digest
            if not spare.exists() and not disk.link(live, spare) and change.editable:
                write_content(disk, spare, from_file(live))
    plan.game.backups.keep(disk, receipt, at_hand, progress)


def _write_journal(plan: Plan, disk: Disk, changes: tuple[Change, ...], receipt: Receipt) -> Journal:
    state = plan.game.state
    new, spare = (tuple(map(GamePath, sorted(folders))) for folders in (plan.new_folders, plan.spare_folders))
    journal = Journal(random_name(), receipt.sequence, receipt.store, (*changes, *plan.aside), new, spare)
    disk.write(state.journal, [seal("journal", journal.to_json())], None, None)
    disk.sync_files([state.journal])
    disk.sync_folders([state.root, state.game])
    return journal


def _move_files(plan: Plan, disk: Disk, journal: Journal, progress: Progress) -> None:
    state, changes = plan.game.state, dict(enumerate(journal.changes))
    advance = counter(progress, "Moving files into place", 1)
    leaving = {index: state.old / str(index) for index, change in changes.items() if change.before}
    arriving = {
        index: (state.old if change.steps_aside else state.stage) / str(index)
        for index, change in changes.items()
        if change.after
    }
    onward = {plan.sources.get(changes[index].place): staged for index, staged in arriving.items()}

    def refuse_concurrent_edits() -> None:
        # Out of the game, a file can no longer be opened by its name, so this hash is the last word.
        # One that lives on under another name takes any edit along.
        doomed = {}
        for index, old in leaving.items():
            staged = onward.get(state.game / changes[index].place)
            if not (staged and os.path.samefile(old, staged)):
                doomed[old] = changes[index]
        for old, digest in hash_files(doomed).items():
            if (before := doomed[old].before) and digest != before.digest:
                raise ConcurrentEdit(doomed[old].path)

    for folder in journal.new_folders:
        disk.make_folder(state.game / folder)
    swap(disk, state, journal, leaving, arriving, refuse_concurrent_edits)
    advance(1)


def _abort(plan: Plan, disk: Disk, journal: Journal | None, error: BaseException) -> None:
    """Roll back, and raise a plainer error than `error` where there is one."""
    game = plan.game
    cause = _cause(plan, error) if isinstance(error, OSError) else str(error).rstrip(".") or "Interrupted"
    recovery: Recovery | None
    try:
        if journal:
            recovery = roll_back(disk, game.state, game.store, game.backups, journal)
        else:
            recovery = recover(disk, game.state, game.store, game.backups)
    except OSError as second:
        raise D4rError(
            f"{cause}. Rolling back failed too. {_cause(plan, second)}. Nothing is lost.",
            id="transaction.unfinished",
            remedy="Put that right, then recover the game.",
        ) from error
    if isinstance(error, OSError) or (recovery and (recovery.rescued or recovery.lost)):
        raise D4rError(
            " ".join([f"{cause}. Nothing was changed.", *(recovery.remarks() if recovery else ())]),
            id="transaction.failed",
            remedy="Put that right, then try again.",
        ) from error


def _cause(plan: Plan, error: OSError) -> str:
    """An OS error in terms of the game's file, rather than of its numbered stand-in."""
    state, path = plan.game.state, Path(error.filename or plan.game.folder)
    changes = [*plan.changes, *plan.aside]
    if path.parent in (state.stage, state.old) and path.name.isdigit() and int(path.name) < len(changes):
        path = state.game / changes[int(path.name)].path
    return f"{plain(path)}: {error.strerror or error}"
