"""Decides what an install, an amendment, a switch, an uninstall or an undo does to each path. Only reads."""

from collections.abc import Callable

from d4r_base.progress import Progress, silent
from d4r_installer.transaction.content import from_bytes, hash_bytes
from d4r_installer.transaction.errors import Damaged, NothingToUndo
from d4r_installer.transaction.folder import GameFolder
from d4r_installer.transaction.granting import blocked, give_back, grant, spell, state_of
from d4r_installer.transaction.names import GamePath
from d4r_installer.transaction.plan import Plan
from d4r_installer.transaction.records import (
    Change,
    Entry,
    Notes,
    Receipt,
    UndoStep,
    digest_of,
    parking_place,
)
from d4r_installer.transaction.store import last_receipt
from d4r_installer.transaction.wishes import Remove, Restore, Wanted, Wish

Merger = Callable[[bytes, bytes, bytes], bytes]
"""(base, theirs, new): `new` with the edits that turned `base` into `theirs`."""


def plan_install(
    game: GameFolder, wanted: Wanted, notes: Notes, progress: Progress = silent, *, label: str = ""
) -> Plan:
    """Make `wanted` all that is ours. Any other path of the receipt gets its original back."""
    plan = Plan(game, game.receipt, notes, label)
    grant(plan, dict.fromkeys(plan.earlier, Restore()) | spell(plan, wanted), progress)
    return plan.settle()


def plan_amend(
    game: GameFolder,
    wanted: Wanted,
    notes: Notes | None = None,
    progress: Progress = silent,
    *,
    label: str = "",
) -> Plan:
    """Change only the paths named. Where nothing is installed they do not become ours, but can be undone."""
    plan = Plan(game, game.receipt, _notes(game, notes), label)
    grant(plan, spell(plan, wanted), progress)
    if not plan.earlier:
        plan.files.clear()
        plan.adopted.clear()
    return plan.settle()


def plan_switch(
    game: GameFolder,
    off: bool,
    notes: Notes | None = None,
    progress: Progress = silent,
    *,
    label: str = "",
    also: Wanted | None = None,
) -> Plan:
    """Park our files and give the game its own, or the reverse. `also` are wishes that nothing tracks."""
    plan = Plan(game, game.receipt, _notes(game, notes), label)
    if plan.earlier and off != plan.was_off:
        _switch(plan, spell(plan, also or {}), progress)
    return plan.settle()


def plan_uninstall(
    game: GameFolder, progress: Progress = silent, also: Wanted | None = None, *, label: str = ""
) -> Plan:
    """Give every path its original back, except those that someone has edited or patched.

    `also` are last wishes for paths, which nothing tracks afterwards.
    """
    plan = Plan(game, game.receipt, {}, label, closes=True)
    plan.off = False
    grant(plan, dict.fromkeys(plan.earlier, Restore()) | spell(plan, also or {}), progress)
    plan.files.clear()
    changed = {change.path for change in plan.changes}
    plan.adopted = [path for path, entry in plan.earlier.items() if entry.adopted and path in changed]
    return plan.settle()


def next_undo(game: GameFolder) -> UndoStep | None:
    """The step that an undo would reverse."""
    base = _undoable(game)
    return base.history[-1] if base else None


def plan_undo(
    game: GameFolder, merge: Merger | None = None, progress: Progress = silent, *, also: Wanted | None = None
) -> Plan:
    """Reverse the last transaction. A file changed since is kept, or merged if it is editable.

    `also` are last wishes, as in an uninstall. If we stay, only those for untracked paths count.
    """
    base = _undoable(game)
    if base is None:
        raise NothingToUndo(
            f"There is nothing to undo in {game.folder}.", remedy="To go further back, uninstall."
        )
    step = base.history[-1]
    plan = Plan(game, base, step.notes or {}, step.label, closes=step.notes is None, undoes=True)
    plan.history = base.history[:-1]
    wishes = spell(plan, also or {})
    if step.off != base.off and not base.closed:
        _switch(plan, wishes, progress)
        _reverse_all(plan, step, merge, progress)
        return plan.settle()
    plan.off = step.off
    if plan.closes:
        grant(plan, wishes, progress)
    elif not plan.off:
        grant(plan, {path: wish for path, wish in wishes.items() if path not in plan.earlier}, progress)
    entries = {} if plan.closes else {**base.files, **step.entries}
    plan.files = {path: entry for path, entry in entries.items() if entry}
    _reverse_all(plan, step, merge, progress)
    return plan.settle()


def _notes(game: GameFolder, notes: Notes | None) -> Notes:
    if notes is None and game.receipt:
        return game.receipt.notes
    return notes or {}


def _undoable(game: GameFolder) -> Receipt | None:
    base = game.receipt
    if base is None and (last := last_receipt(game.state.game, game.store.root)) and last.closed:
        base = last
    return base if base and base.history else None


def _switch(plan: Plan, also: dict[GamePath, Wish], progress: Progress) -> None:
    for path, entry in plan.earlier.items():  # a file that only moves loses nothing if it is misjudged
        plan.survey.assume(parking_place(path) if plan.was_off else path, entry)
    plan.survey.read([*plan.earlier, *map(parking_place, plan.earlier)], progress)
    for path, entry in plan.earlier.items():
        wish = also.get(path)
        claimed = isinstance(wish, Remove) and wish.adopt
        (_switch_on if plan.was_off else _switch_off)(plan, entry, claimed)
    plan.switched = {change.place for change in plan.changes}
    if plan.patched:
        plan.history = ()  # those steps would bring back what the patch has replaced
    files, plan.off = dict(plan.files), False
    grant(plan, {path: wish for path, wish in also.items() if path not in plan.earlier}, progress)
    plan.files, plan.off = files, not plan.was_off


def _switch_off(plan: Plan, entry: Entry, claimed: bool) -> None:
    path, live = entry.path, plan.survey.state(entry.path)
    ours = live is not None and (claimed or entry.editable or plan.is_ours(path))
    if plan.survey.obstacle(path) or (live and not ours):
        if digest_of(live) != digest_of(entry.original):
            plan.kept.append(path)
        return
    gives_way = give_back(plan, entry)
    if live and entry.digest is not None:
        parking = Change(path, plan.survey.state(parking_place(path)), live, entry.editable, parked=True)
        plan.change_from(parking, plan.survey.folder / path, moves=gives_way)


def _switch_on(plan: Plan, entry: Entry, claimed: bool) -> None:
    path, place = entry.path, parking_place(entry.path)
    live, parked = plan.survey.state(path), plan.survey.state(place) if entry.digest else None
    if entry.digest and not parked:
        return  # the file was missing, or was somebody else's, when we went off
    if obstacle := plan.survey.obstacle(path):
        raise blocked(plan, path, obstacle)
    if digest_of(live) != digest_of(entry.original) and not claimed and not _is_no_original(plan, entry):
        plan.files[path] = entry._replace(original=live, adopted=False)
        plan.patched.append(path)
    elif live and entry.original and live.digest == entry.original.digest:
        plan.files[path] = entry._replace(original=live)
    if parked:
        plan.change(Change(path, parked, None, entry.editable, parked=True))
        if live != parked:
            change = Change(path, live, parked, entry.editable, entry.entry)
            plan.change_from(change, plan.survey.folder / place, moves=True)
    elif live:
        plan.change(Change(path, live, None))


def _is_no_original(plan: Plan, entry: Entry) -> bool:
    """While we are off, a wreck is the game's own affair, unless we hold the file that it once was."""
    if plan.survey.is_damaged(entry.path, entry):
        return bool(entry.original and plan.game.backups.find(entry.original.digest))
    return plan.is_ours(entry.path)


def _reverse_all(plan: Plan, step: UndoStep, merge: Merger | None, progress: Progress) -> None:
    settled = {change.place for change in plan.changes}
    paths = list(dict.fromkeys(change.path for change in step.changes))
    located = dict(
        zip(paths, plan.survey.follow(paths, taken=plan.base.files if plan.base else ()), strict=True)
    )
    changes = [change._replace(path=located[change.path]) for change in step.changes]
    plan.survey.read((change.place for change in changes), progress)
    for past in changes:
        if past.place not in settled:
            _reverse(plan, past, merge)
    untouched = plan.earlier.keys() - plan.files.keys() - {*located.values(), *settled}
    for path in () if plan.was_off else sorted(untouched):
        # The game's own file equalled ours, so the step never moved it. It may have come to harm since.
        if plan.earlier[path].original and (plan.survey.state(path) is None or plan.is_ours(path)):
            give_back(plan, plan.earlier[path])


def _reverse(plan: Plan, past: Change, merge: Merger | None) -> None:
    live, entry = plan.survey.state(past.place), plan.earlier.get(past.path)
    change = past._replace(before=live, after=past.before)
    damaged = entry is not None and plan.survey.is_damaged(past.place, entry)
    if plan.survey.obstacle(past.place):
        plan.kept.append(past.path)
    elif live == past.before:
        return
    elif live is None or live.digest == digest_of(past.after) or damaged:
        _change_to_backup(plan, change)
    elif live.digest != digest_of(past.before):
        merged = _merged(plan, past, merge) if merge and past.editable else None
        if merged is None:
            plan.kept.append(past.path)
        elif (digest := hash_bytes(merged)) != live.digest:
            content = from_bytes(merged)
            plan.change(change._replace(after=state_of(content, digest, live.mode)), content)


def _change_to_backup(plan: Plan, change: Change) -> None:
    if change.after is None:
        plan.change(change)
    elif backup := plan.game.backups.find(change.after.digest):
        plan.change_from(change, backup)
    else:
        raise Damaged(
            f"The backup of {change.path} that this undo needs is gone or damaged, so nothing was changed.",
            id="backup.missing",
            remedy="Bring the folder of backups back, or install the version that you want, or uninstall.",
        )


def _merged(plan: Plan, past: Change, merge: Merger) -> bytes | None:
    """The file as it was before `past`, with the edits made since. None if a side of the merge is missing."""
    base, new = (state and plan.game.backup(state.digest) for state in (past.after, past.before))
    if base is None or new is None:
        return None
    return merge(base, (plan.survey.folder / past.place).read_bytes(), new)
