"""Turns a wish for a path into changes, and decides which file is that path's original. Only reads.

While an installation is off, a wish changes the parked file and the game keeps its own.
"""

import os
from collections import defaultdict
from collections.abc import Iterator

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, counter
from d4r_installer.transaction.content import Content, Digest, hash_content
from d4r_installer.transaction.damage import head_of
from d4r_installer.transaction.errors import ConcurrentEdit
from d4r_installer.transaction.names import GamePath, game_paths
from d4r_installer.transaction.plan import Plan
from d4r_installer.transaction.records import UNKNOWN, Change, Entry, FileState, digest_of, parking_place
from d4r_installer.transaction.threads import parallel
from d4r_installer.transaction.wishes import Adopt, Keep, Put, Remove, Restore, Wanted, Wish


def spell(plan: Plan, wanted: Wanted) -> dict[GamePath, Wish]:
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
        for other in others:
            # A claim on a file covers the spelling that was named, and no stranger's beside it.
            if isinstance(wish, Put):
                wishes[other] = Remove(adopt=wish.adopt is Adopt.ALWAYS and other == path)
            elif wish != Remove(adopt=True) or other == path or other in plan.earlier:
                wishes[other] = wish
    return wishes


def grant(plan: Plan, wishes: dict[GamePath, Wish], progress: Progress) -> None:
    """Add to `plan` what these wishes take."""
    wishes = wishes | dict.fromkeys(_second_copies(plan), Remove(adopt=True))
    for path, wish in wishes.items():
        if isinstance(wish, Put | Remove) and (obstacle := plan.survey.obstacle(path)):
            raise blocked(plan, path, obstacle)
    paths = [path for path, wish in wishes.items() if not isinstance(wish, Keep)]
    plan.survey.read([*paths, *map(parking_place, paths if plan.was_off else ())], progress)
    digests = _digests(plan, {path: wish for path, wish in wishes.items() if isinstance(wish, Put)}, progress)
    for path in paths:
        wish, earlier = wishes[path], plan.earlier.get(path)
        if plan.was_off and earlier and earlier.digest and not (plan.off and isinstance(wish, Put)):
            _discard_parked(plan, earlier)
        if isinstance(wish, Put):
            _put(plan, path, wish, digests[path])
        elif isinstance(wish, Remove) and not (plan.closes and earlier):
            _remove(plan, path, wish)
        elif earlier:
            _restore(plan, earlier, wish)


def give_back(plan: Plan, entry: Entry) -> bool:
    """Put the original in the place of whatever is at its path. False if it is there already."""
    live, original = plan.survey.state(entry.path), entry.original
    if live == original:
        return False
    change = Change(entry.path, live, original, entry.editable, entry.entry)
    if original is None:
        plan.change(change)
    elif backup := plan.game.backups.find(original.digest):
        plan.change_from(change, backup)
    elif digest_of(live) == original.digest:
        return False
    else:
        plan.lost.append(entry.path)
        if live:
            plan.change(change._replace(after=None))
    return True


def blocked(plan: Plan, path: str, obstacle: str) -> D4rError:
    """The error for a path where something else than a file is in the way."""
    message = f"Cannot change {path} in {plan.game.folder}: {obstacle}."
    return D4rError(message, id="path.blocked", remedy="Move it away, then try again.")


def state_of(content: Content, digest: Digest, mode: int) -> FileState:
    """The file that `content` will become."""
    mtime_ns = None if content.mtime is None else round(content.mtime * 1e6) * 1000
    return FileState(digest, content.size, mode & 0o777, mtime_ns)


def _second_copies(plan: Plan) -> Iterator[GamePath]:
    """Our own files under a second spelling, as when a release is unpacked over them on Linux."""
    for path, entry in plan.earlier.items():
        for twin in plan.survey.twins(path) if entry.digest else ():
            if twin not in plan.earlier and digest_of(plan.survey.state(twin)) == entry.digest:
                yield GamePath(twin)


def _place(plan: Plan, path: GamePath) -> str:
    return parking_place(path) if plan.off else path


def _digests(plan: Plan, puts: dict[GamePath, Put], progress: Progress) -> dict[GamePath, Digest]:
    """Content of unknown digest is read now only if its size leaves open whether it is there already."""
    digests = {path: put.content.digest or UNKNOWN for path, put in puts.items()}
    doubtful = {}
    for path, put in puts.items():
        present = (plan.survey.state(place) for place in {path, _place(plan, path)})
        if not digests[path] and (put.editable or any(s and s.size == put.content.size for s in present)):
            doubtful[path] = put.content
    advance = counter(progress, "Comparing", sum(c.size for c in doubtful.values()), in_bytes=True)

    def learn(path: GamePath) -> None:
        digests[path] = hash_content(doubtful[path])
        advance(doubtful[path].size)

    parallel(learn, doubtful, lambda path: doubtful[path].size)
    return digests


def _put(plan: Plan, path: GamePath, put: Put, digest: Digest) -> None:
    place, earlier, content = _place(plan, path), plan.earlier.get(path), put.content
    live, in_game = plan.survey.state(place), plan.survey.state(path)
    read_from = parking_place(path) if plan.was_off and earlier else path
    if put.editable and put.read != digest_of(plan.survey.state(read_from)):
        raise ConcurrentEdit(path)
    claimed = put.adopt is Adopt.ALWAYS or (put.adopt is Adopt.IF_EQUAL and digest_of(in_game) == digest)
    if put.editable and earlier:
        claimed = not plan.off  # the file is ours with edits, unless ours is parked
    original = _original(plan, path, claimed=claimed)
    adopted = original is None and (earlier.adopted if earlier else in_game is not None)
    if adopted and not earlier:
        plan.adopted.append(path)
    equal = digest_of(live) == digest
    entry = Entry(
        path, digest, content.size, content.mode, original, put.editable, put.edited, adopted, put.entry
    )
    if equal and earlier and earlier.digest == digest:
        entry = entry._replace(head=earlier.head, mtime_ns=earlier.mtime_ns)
    elif equal:
        entry = entry._replace(head=head_of(plan.survey.folder / place))
    plan.files[path] = entry
    if plan.off:
        _clear_game(plan, entry, claimed=claimed)
    mode = live.mode if live and put.editable else content.mode
    cannot_run = os.name != "nt" and live is not None and bool(mode & ~live.mode & 0o100)
    if not equal or cannot_run:
        after = state_of(content, digest, mode)
        plan.change(Change(path, live, after, put.editable, put.entry, plan.off), content)


def _remove(plan: Plan, path: GamePath, wish: Remove) -> None:
    live, earlier = plan.survey.state(path), plan.earlier.get(path)
    entry = Entry(path, None, original=_original(plan, path, claimed=wish.adopt))
    if entry.original:
        plan.files[path] = entry
    else:
        plan.files.pop(path, None)
    if plan.off:
        _clear_game(plan, entry, claimed=wish.adopt)
    elif live:
        plan.change(Change(path, live, None, entry=bool(earlier and earlier.entry)))


def _original(plan: Plan, path: GamePath, *, claimed: bool) -> FileState | None:
    """What an uninstall must bring back. A file that is not ours takes the place of any earlier one."""
    live, earlier = plan.survey.state(path), plan.earlier.get(path)
    if earlier is None:
        return None if claimed else live
    if live is None or claimed or plan.off or plan.is_ours(path):
        return earlier.original
    if live.digest != digest_of(earlier.original):
        plan.patched.append(path)
    return live


def _restore(plan: Plan, entry: Entry, wish: Wish) -> None:
    del plan.files[entry.path]
    path, live = entry.path, plan.survey.state(entry.path)
    claimed = isinstance(wish, Remove) and wish.adopt
    if plan.was_off:
        _clear_game(plan, entry, claimed=claimed)
        return
    holds_edits = entry.edited and digest_of(live) == entry.digest
    ours = (
        live is None or claimed or wish == Restore(discard=True) or (plan.is_ours(path) and not holds_edits)
    )
    if ours and not plan.survey.obstacle(path):
        give_back(plan, entry)
    elif live is None or live.digest != digest_of(entry.original):
        plan.kept.append(path)


def _discard_parked(plan: Plan, entry: Entry) -> None:
    if parked := plan.survey.state(parking_place(entry.path)):
        plan.change(Change(entry.path, parked, None, entry.editable, parked=True))


def _clear_game(plan: Plan, entry: Entry, *, claimed: bool) -> None:
    """While we are off, a file of ours is in the game only if somebody has unpacked it there."""
    live = plan.survey.state(entry.path)
    if live is None or live.digest == digest_of(entry.original):
        return
    wreck_of_theirs = entry.original is None and plan.survey.is_damaged(entry.path, entry)
    if claimed or (plan.is_ours(entry.path) and not wreck_of_theirs):
        give_back(plan, entry)
