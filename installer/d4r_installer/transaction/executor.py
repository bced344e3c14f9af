"""Applies a plan: back up, stage, journal, swap, commit, clean up."""

import contextlib
import dataclasses
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, counter, silent
from d4r_installer.transaction.content import Digest, hash_files
from d4r_installer.transaction.disk import Disk, make_folders, names_in, plain, random_name, write_content
from d4r_installer.transaction.errors import ConcurrentEdit, Damaged
from d4r_installer.transaction.names import GamePath
from d4r_installer.transaction.plan import Backups, Outcome, Plan, preview
from d4r_installer.transaction.records import Change, FileState, Journal, Receipt
from d4r_installer.transaction.recovery import commit, finish, recover, roll_back
from d4r_installer.transaction.running import refuse_running
from d4r_installer.transaction.sealed import seal
from d4r_installer.transaction.space import shortage
from d4r_installer.transaction.state import TRASH_PREFIX
from d4r_installer.transaction.swap import swap
from d4r_installer.transaction.threads import on_ctrl_c, parallel


def apply(plan: Plan, progress: Progress = silent) -> Outcome:
    """Carry out a plan. Once this returns, the result survives a power cut; if it raises, nothing changed."""
    game, outcome = plan.game, preview(plan)
    if game.disk is None or game.receipt is not (None if plan.base and plan.base.closed else plan.base):
        raise ValueError("a plan is applied once, inside the open_game block that it was made in")
    if plan.empty:
        if game.receipt and not game.store.knows(game.state.game, game.receipt):  # the game has moved
            with game.store.locked(progress):
                game.store.claim(game.state.game, game.receipt)
        return outcome
    if plan.changes:
        refuse_running(game.state.game, set(outcome.files))
    backups, warnings = plan.backups(), []
    if plan.closes and shortage(plan, backups):
        # A full disk must not stand in the way of making room.
        backups, outcome = {}, outcome._replace(backup=None)
        warnings.append("There was no room to keep the removed files, so this cannot be undone.")
    if complaint := shortage(plan, backups):
        raise D4rError(complaint)
    with game.store.locked(progress):
        warnings += _transact(plan, game.disk, backups, progress, undoable=not warnings)
    return outcome._replace(warnings=tuple(warnings))


def _transact(plan: Plan, disk: Disk, backups: Backups, progress: Progress, *, undoable: bool) -> list[str]:
    game, state, store = plan.game, plan.game.state, plan.game.store
    if state.journal.exists():  # the clean-up of an earlier transaction in this block was put off
        recover(disk, state, store)
    journal = None
    with contextlib.ExitStack() as ending:
        try:
            for folder in (state.stage, state.old):
                make_folders(disk, folder)
            changes, receipt = plan.resolve(_stage(plan, disk, progress))
            receipt = receipt if undoable else dataclasses.replace(receipt, history=())
            _back_up(plan, backups, receipt, progress)
            journal = _write_journal(plan, disk, changes, receipt)
            store.claim_pending(journal.token, state.game, receipt.backups() | backups.keys())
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
                f"The change is complete, but tidying up failed. {_cause(plan, error)}. Run with --recover."
            ]
    if any(name.startswith(TRASH_PREFIX) for name in names_in(state.root)):
        return [f"A program still uses a replaced file in {plain(state.root)}. The next run deletes it."]
    return []


def _stage(plan: Plan, disk: Disk, progress: Progress) -> dict[GamePath, Digest]:
    """Inflate, hash and write every new file in one pass, then sync them together."""
    stage = plan.game.state.stage
    jobs = [
        (stage / str(index), change.path, change.after)
        for index, change in enumerate(plan.changes)
        if change.after
    ]
    advance = counter(progress, "Writing files", sum(after.size for _, _, after in jobs), in_bytes=True)

    def write(job: tuple[Path, GamePath, FileState]) -> tuple[GamePath, Digest]:
        staged, path, after = job
        content = dataclasses.replace(plan.contents[path], digest=after.digest or None)
        if digest := write_content(disk, staged, content, after.mode, after.mtime_ns, advance):
            return path, digest
        if path in plan.from_backups:
            source = f"The backup of {path} in {plain(plan.game.store.root)}"
            raise Damaged(
                f"{source} is damaged, so nothing was changed. Run the launcher's file check first."
            )
        raise Damaged(
            f"The new {path} does not have the size and SHA-256 that its source states, so nothing was "
            "changed. That source is damaged: get it again."
        )

    digests = dict(parallel(write, jobs, lambda job: job[2].size))
    disk.sync_files(staged for staged, _, _ in jobs)
    return digests


def _back_up(plan: Plan, backups: Backups, receipt: Receipt, progress: Progress) -> None:
    store = plan.game.store
    # After a change of backup root, what the receipt still needs comes along from the earlier one.
    absent = (digest for digest in receipt.backups() - backups.keys() if not store.holds(digest))
    contents = {digest: content for digest in absent if (content := store.find(digest))}
    contents |= {digest: content for digest, (_, content) in backups.items()}
    advance = counter(
        progress, "Backing up", sum(content.size for content in contents.values()), in_bytes=True
    )

    def save(digest: Digest) -> None:
        if not store.add(digest, contents[digest], advance) and digest in backups:
            raise ConcurrentEdit(backups[digest][0])

    parallel(save, contents, lambda digest: contents[digest].size)
    store.sync(contents)


def _write_journal(plan: Plan, disk: Disk, changes: tuple[Change, ...], receipt: Receipt) -> Journal:
    state = plan.game.state
    new, spare = (tuple(map(GamePath, sorted(folders))) for folders in (plan.new_folders, plan.spare_folders))
    journal = Journal(random_name(), receipt.sequence, receipt.store, (*changes, *plan.parked), new, spare)
    disk.write(state.journal, [seal("journal", journal.to_json())], None, None)
    disk.sync_files([state.journal])
    disk.sync_folders([state.root, state.game])
    return journal


def _move_files(plan: Plan, disk: Disk, journal: Journal, progress: Progress) -> None:
    state, changes = plan.game.state, dict(enumerate(journal.changes))
    advance = counter(progress, "Moving files into place", 1)
    leaving = {index: state.old / str(index) for index, change in changes.items() if change.before}
    arriving = {
        index: (state.old if change.parked else state.stage) / str(index)
        for index, change in changes.items()
        if change.after
    }

    def refuse_concurrent_edits() -> None:
        # Out of the game, a file can no longer be opened by its name, so this hash is the last word.
        digests = hash_files(leaving.values())
        for index, path in leaving.items():
            if (before := changes[index].before) and digests[path] != before.digest:
                raise ConcurrentEdit(changes[index].path)

    for folder in journal.new_folders:
        disk.make_folder(state.game / folder)
    swap(disk, state, journal, leaving, arriving, refuse_concurrent_edits)
    advance(1)


def _abort(plan: Plan, disk: Disk, journal: Journal | None, error: BaseException) -> None:
    """Roll back, and raise a plainer error than `error` where there is one."""
    state, store = plan.game.state, plan.game.store
    cause = _cause(plan, error) if isinstance(error, OSError) else str(error).rstrip(".") or "Interrupted"
    try:
        recovery = roll_back(disk, state, store, journal) if journal else recover(disk, state, store)
    except OSError as second:
        raise D4rError(
            f"{cause}. Rolling back failed too. {_cause(plan, second)}. Nothing is lost: put that right, "
            "then run with --recover."
        ) from error
    remarks = recovery.remarks() if recovery else []
    if isinstance(error, OSError):
        advice = "Nothing was changed. Put that right, then try again."
        raise D4rError(" ".join([f"{cause}.", advice, *remarks])) from error
    if recovery and (recovery.rescued or recovery.lost):
        raise D4rError(" ".join([f"{cause}.", *remarks])) from error


def _cause(plan: Plan, error: OSError) -> str:
    """An OS error in terms of the game's file, rather than of its numbered stand-in."""
    state, path = plan.game.state, Path(error.filename or plan.game.folder)
    changes = [*plan.changes, *plan.parked]
    if path.parent in (state.stage, state.old) and path.name.isdigit() and int(path.name) < len(changes):
        path = state.game / changes[int(path.name)].path
    return f"{plain(path)}: {error.strerror or error}"
