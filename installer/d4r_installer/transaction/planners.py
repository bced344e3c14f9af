"""Decides what an install, an amendment, an uninstall or an undo does to each path. Only reads."""

import os
from collections import defaultdict
from collections.abc import Callable

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, counter, silent
from d4r_installer.transaction.content import Digest, from_bytes, hash_bytes, hash_content
from d4r_installer.transaction.errors import ConcurrentEdit, NothingToUndo
from d4r_installer.transaction.folder import GameFolder
from d4r_installer.transaction.names import GamePath, game_paths
from d4r_installer.transaction.plan import Plan, state_of
from d4r_installer.transaction.records import UNKNOWN, Change, Entry, FileState, Notes, digest_of
from d4r_installer.transaction.threads import parallel
from d4r_installer.transaction.wishes import Adopt, Keep, Put, Remove, Restore, Wanted, Wish

Merge = Callable[[GamePath, bytes, bytes, bytes], bytes]
"""(path, base, theirs, new): `new` with the edits that turned `base` into `theirs`."""


def plan_install(game: GameFolder, wanted: Wanted, notes: Notes, progress: Progress = silent) -> Plan:
    """Make `wanted` all that is ours. Any other path of the receipt gets its original back."""
    plan = Plan(game, game.receipt, notes)
    _grant(plan, dict.fromkeys(plan.earlier, Restore()) | _spell(plan, wanted), progress)
    return plan.settle()


def plan_amend(
    game: GameFolder, wanted: Wanted, notes: Notes | None = None, progress: Progress = silent
) -> Plan:
    """Change only the paths named. Where nothing is installed they do not become ours, but can be undone."""
    plan = Plan(game, game.receipt, (game.receipt.notes if game.receipt else {}) if notes is None else notes)
    _grant(plan, _spell(plan, wanted), progress)
    if not plan.earlier:
        plan.files.clear()
        plan.adopted.clear()
    return plan.settle()


def plan_uninstall(game: GameFolder, progress: Progress = silent, also: Wanted | None = None) -> Plan:
    """Give every path its original back, except those that someone has edited or patched.

    `also` are last wishes for paths, which nothing tracks afterwards.
    """
    plan = Plan(game, game.receipt, {}, closes=True)
    _grant(plan, dict.fromkeys(plan.earlier, Restore()) | _spell(plan, also or {}), progress)
    plan.files.clear()
    changed = (plan.earlier.get(change.path) for change in plan.changes)
    plan.adopted = [entry.path for entry in changed if entry and entry.adopted]
    return plan.settle()


def plan_undo(game: GameFolder, merge: Merge | None = None, progress: Progress = silent) -> Plan:
    """Reverse the last transaction. A file changed since is kept, or merged if it is editable."""
    base = game.receipt
    if base is None and (last := game.store.last_receipt(game.state.game)) and last.closed:
        base = last
    if base is None or not base.history:
        raise NothingToUndo(f"There is nothing to undo in {game.folder}.")
    step = base.history[-1]
    plan = Plan(game, base, step.notes or {}, closes=step.notes is None, undoes=True)
    entries = {} if plan.closes else {**base.files, **step.entries}
    plan.files = {path: entry for path, entry in entries.items() if entry}
    located = plan.survey.follow([change.path for change in step.changes], taken=base.files)
    plan.survey.read(located, progress)
    for path, past in zip(located, step.changes, strict=True):
        _reverse(plan, past._replace(path=path), merge)
    return plan.settle()


def _spell(plan: Plan, wanted: Wanted) -> dict[GamePath, Wish]:
    """Key each wish by the spelling that the game has. Any second spelling is set aside."""
    tracked = defaultdict(list)
    for entry in sorted(plan.earlier.values(), key=lambda entry: entry.digest is None):
        tracked[entry.path.key].append(entry.path)
    wishes: dict[GamePath, Wish] = {}
    for path, wish in zip(game_paths(wanted), wanted.values(), strict=True):
        spellings = [*tracked.get(path.key, ()), *plan.survey.spellings(path)] or [plan.survey.spell(path)]
        chosen, *others = (
            path if spelling == path else GamePath(spelling) for spelling in dict.fromkeys(spellings)
        )
        wishes[chosen] = wish
        wishes.update(dict.fromkeys(others, Remove() if isinstance(wish, Put) else wish))
    return wishes


def _grant(plan: Plan, wishes: dict[GamePath, Wish], progress: Progress) -> None:
    for path, wish in wishes.items():
        if isinstance(wish, Put | Remove) and (obstacle := plan.survey.obstacle(path)):
            raise D4rError(
                f"Cannot change {path} in {plan.game.folder}: {obstacle}. Move it away, then try again."
            )
    plan.survey.read((path for path, wish in wishes.items() if not isinstance(wish, Keep)), progress)
    digests = _digests(plan, {path: wish for path, wish in wishes.items() if isinstance(wish, Put)}, progress)
    for path, wish in wishes.items():
        if isinstance(wish, Put):
            _put(plan, path, wish, digests[path])
        elif isinstance(wish, Remove):
            _remove(plan, path, wish)
        elif isinstance(wish, Restore) and path in plan.earlier:
            _restore(plan, plan.earlier[path])


def _digests(plan: Plan, puts: dict[GamePath, Put], progress: Progress) -> dict[GamePath, Digest]:
    """Content of unknown digest is read now only if its size leaves open whether it is there already."""
    digests = {path: put.content.digest or UNKNOWN for path, put in puts.items()}
    doubtful = {
        path: put.content
        for path, put in puts.items()
        if not digests[path]
        and (put.editable or getattr(plan.survey.state(path), "size", -1) == put.content.size)
    }
    advance = counter(
        progress, "Comparing", sum(content.size for content in doubtful.values()), in_bytes=True
    )

    def learn(path: GamePath) -> None:
        digests[path] = hash_content(doubtful[path])
        advance(doubtful[path].size)

    parallel(learn, doubtful, lambda path: doubtful[path].size)
    return digests


def _put(plan: Plan, path: GamePath, put: Put, digest: Digest) -> None:
    live, earlier, content = plan.survey.state(path), plan.earlier.get(path), put.content
    if put.editable and digest_of(live) != put.read:
        raise ConcurrentEdit(path)
    equal = digest_of(live) == digest
    claimed = put.adopt is Adopt.ALWAYS or (put.adopt is Adopt.IF_EQUAL and equal)
    original = _original(plan, path, claimed=claimed or (put.editable and earlier is not None))
    adopted = original is None and (earlier.adopted if earlier else live is not None)
    if adopted and not earlier:
        plan.adopted.append(path)
    flags = (put.editable, put.edited, adopted, put.entry)
    plan.files[path] = Entry(path, digest, content.size, content.mode, original, *flags)
    mode = live.mode if live and put.editable else content.mode
    cannot_run = os.name != "nt" and live is not None and bool(mode & ~live.mode & 0o100)
    if not equal or cannot_run:
        plan.change(Change(path, live, state_of(content, digest, mode), put.editable, put.entry), content)


def _remove(plan: Plan, path: GamePath, wish: Remove) -> None:
    live, earlier = plan.survey.state(path), plan.earlier.get(path)
    if original := _original(plan, path, claimed=wish.adopt):
        plan.files[path] = Entry(path, None, original=original)
    else:
        plan.files.pop(path, None)
    if live:
        plan.change(Change(path, live, None, entry=bool(earlier and earlier.entry)))


def _original(plan: Plan, path: GamePath, *, claimed: bool) -> FileState | None:
    """What an uninstall must bring back. A file that is not ours takes the place of any earlier one."""
    live, earlier = plan.survey.state(path), plan.earlier.get(path)
    if live is None or claimed or (earlier and live.digest == earlier.digest):
        return earlier.original if earlier else None
    if earlier and live.digest != digest_of(earlier.original):
        plan.patched.append(path)
    return live


def _restore(plan: Plan, entry: Entry) -> None:
    del plan.files[entry.path]
    live = plan.survey.state(entry.path)
    ours = live is None or (live.digest == entry.digest and not entry.edited)
    if ours and not plan.survey.obstacle(entry.path):
        if live != entry.original:
            plan.change_to_backup(Change(entry.path, live, entry.original, entry.editable, entry.entry))
    elif live is None or live.digest != digest_of(entry.original):
        plan.kept.append(entry.path)


def _reverse(plan: Plan, past: Change, merge: Merge | None) -> None:
    live = plan.survey.state(past.path)
    change = past._replace(before=live, after=past.before)
    if plan.survey.obstacle(past.path):
        plan.kept.append(past.path)
    elif live is None or live.digest == digest_of(past.after):
        if live != past.before:
            plan.change_to_backup(change)
    elif live.digest != digest_of(past.before):
        merged = _merged(plan, past, merge) if merge and past.editable else None
        if merged is None:
            plan.kept.append(past.path)
        elif (digest := hash_bytes(merged)) != live.digest:
            content = from_bytes(merged)
            plan.change(change._replace(after=state_of(content, digest, live.mode)), content)


def _merged(plan: Plan, past: Change, merge: Merge) -> bytes | None:
    """The file as it was before `past`, with the edits made since. None if a side of the merge is missing."""
    sides = []
    for state in (past.after, past.before):
        backup = plan.game.store.find(state.digest) if state else None
        if not backup or hash_bytes(data := backup.read()) != backup.digest:
            return None
        sides.append(data)
    return merge(past.path, sides[0], (plan.survey.folder / past.path).read_bytes(), sides[1])
