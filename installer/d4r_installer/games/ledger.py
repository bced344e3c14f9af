"""Keeps launchers' settings in step with the installs that need them.

Launch options and Wine prefixes belong to other programs, so they lie outside a game's transaction. For each
slot the ledger holds what every install needs there, what we added, and whether an edit still waits. An edit
is always worked out from the file as it is just then.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any, Literal, NamedTuple

from d4r_installer.games.folders import has_receipt
from d4r_installer.games.game import SHORTCUT, STEAM, Game
from d4r_installer.games.launch import ledger_store
from d4r_installer.games.launch.ledger_store import Ledger, Merge, SlotRecord
from d4r_installer.games.launch.line import Unmergeable
from d4r_installer.games.launch.merging import as_words, equivalent, merge, unmerge, unmet
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.slots import (
    PrefixSlot,
    Slot,
    SteamSlot,
    option_slots,
    prefix_slot,
    steam_slots,
)
from d4r_installer.games.launchers import steam
from d4r_installer.games.launchers.reading import UNUSABLE, cause

State = Literal["written", "planned", "waiting", "by hand"]

OldRecord = dict[str, Any]
"""What a receipt of version 0.1.0 says about launch options."""

WINE = PrefixSlot.owner

_LATER = "The next change to any game, or a repair, then makes it."


@dataclass(frozen=True, slots=True)
class LaunchChange:
    """What became of one edit, in words for the player."""

    game: str
    launcher: str  # the program whose file it is
    state: State
    line: str  # what the player can paste, if anything
    message: str
    remedy: str = ""
    folders: tuple[Path, ...] = ()  # the installs that need it

    def __str__(self) -> str:
        return self.message if self.state == "planned" else f"{self.message} {self.remedy}".rstrip()


class _Edit(NamedTuple):
    data: bytes
    old: str
    new: str
    merges: list[Merge]  # what to remember once it is made
    unmade: tuple[str, ...]  # blocks of ours that go with it


def preview(game: Game, needs: Needs | None, earlier: OldRecord | None = None) -> list[LaunchChange]:
    """What `update` would do for this game. Nothing is written."""
    try:
        ledger = ledger_store.read_ledger()
    except UNUSABLE as error:
        return _without_ledger(game, needs, error)
    slots, changes = _enter(ledger, game, needs, earlier)
    return changes + [change for slot in slots if (change := _settle(ledger, slot, write=False))]


def update(game: Game, needs: Needs | None, earlier: OldRecord | None = None) -> list[LaunchChange]:
    """Record what this install now needs, and make every edit that can be made, other games' too.

    With None for `needs`, this game's launch options stay as they are.
    """
    if not (needs or earlier or ledger_store.ledger_file().parent.exists()):
        return []
    try:
        with _opened() as ledger:
            slots, changes = _enter(ledger, game, needs, earlier)
            changes += [change for slot in slots if (change := _settle(ledger, slot, write=True))]
            others = [slot for slot, record in ledger.items() if record.waiting and slot not in slots]
            if needs is None:
                others = [slot for slot in others if game.folder not in ledger[slot].needs]
            done = [_settle(ledger, slot, write=True) for slot in others]
            return changes + [change for change in done if change and change.state != "waiting"]
    except UNUSABLE as error:
        return _without_ledger(game, needs, error)


def waiting() -> list[LaunchChange]:
    """The edits that could not be made yet. Those that could be made now are `planned`."""
    try:
        ledger = ledger_store.read_ledger()
    except UNUSABLE:
        return []
    slots = [slot for slot, record in ledger.items() if record.waiting]
    return [change for slot in slots if (change := _settle(ledger, slot, write=False))]


def apply_waiting() -> list[LaunchChange]:
    """Make the edits that wait, as far as they now can be."""
    with _opened() as ledger:
        slots = [slot for slot, record in ledger.items() if record.waiting]
        return [change for slot in slots if (change := _settle(ledger, slot, write=True))]


@contextlib.contextmanager
def _opened() -> Iterator[Ledger]:
    with ledger_store.locked():
        ledger = ledger_store.read_ledger()
        yield ledger
        ledger_store.write_ledger(ledger)


def _enter(
    ledger: Ledger, game: Game, needs: Needs | None, earlier: OldRecord | None
) -> tuple[list[Slot], list[LaunchChange]]:
    """Enter an install's needs. Returns the slots to settle, and what only the player can do."""
    had = None
    if earlier and not any(game.folder in record.needs for record in ledger.values()):
        had = _take_over(ledger, game, earlier)
    if needs is None:
        return [], []
    options = option_slots(game.entry) if game.entry else []
    prefix = game.entry.prefix if game.entry else None
    # Another account keeps in step once it has our words, but is never given them.
    wanted = [slot for slot in options if slot == options[0] or slot in ledger]
    wanted += [prefix_slot(prefix)] if prefix else []
    slots = [slot for slot, record in ledger.items() if record.needs.pop(game.folder, None) is not None]
    for slot in wanted:
        if slot.share(needs):
            ledger.setdefault(slot, SlotRecord(game.name)).needs[game.folder] = needs
        if slot in ledger:
            # A game that the launcher has moved left its old folder in the ledger.
            for folder in [folder for folder in ledger[slot].needs if folder != game.folder]:
                if not has_receipt(folder):
                    del ledger[slot].needs[folder]
            slots.append(slot)
    unplaced = [] if options or slots else _without_launcher(game, needs, had)
    return list(dict.fromkeys(slots)), unplaced


def _take_over(ledger: Ledger, game: Game, earlier: OldRecord) -> Needs | None:
    """Enter what version 0.1.0 kept in the receipt. It named the account, but not which Steam had it."""
    try:
        needs = ledger_store.needs_from(earlier)
        merges = [
            (str(each["account"]), str(each["before"]), str(each["after"]), int(each["created"]))
            for each in earlier["merges"]
        ]
    except ledger_store.MALFORMED:
        return None
    if game.entry is None or game.entry.launcher not in (STEAM, SHORTCUT):
        return needs
    for slot in (slot for root in steam.roots() for slot in steam_slots(game.entry, root)):
        for account, before, after, created in merges:
            if account == slot.account:
                record = ledger.setdefault(slot, SlotRecord(game.name))
                record.needs[game.folder] = needs
                record.merges.insert(0, Merge(before, after, slot.keys[len(slot.keys) - created :]))
    return needs


def _settle(ledger: Ledger, slot: Slot, *, write: bool) -> LaunchChange | None:
    """Bring one slot in step with its record, or say why not. None if it already is."""
    record = ledger[slot]
    needs = slot.share(reduce(or_, record.needs.values(), Needs()))
    record.waiting = False
    try:
        busy = slot.writable and slot.in_use()  # asked first: a launcher saves its file as it exits
        edit = _plan(slot, record, needs)
        if edit.new == edit.old:
            # A running launcher may yet save a line that was pasted into it.
            record.waiting = busy and not needs and bool(record.merges)
            record.merges = record.merges if record.waiting else edit.merges
            return None
        if not slot.writable:
            return _left_alone(slot, record, needs, "they hold for other programs too")
        if not busy:
            data, edit = _encoded(slot, edit)
        # Remembered from now on: the player may paste the line, or the power may fail during the write.
        record.merges += [each for each in edit.merges if each not in record.merges]
        record.waiting = True
        if busy:
            return _must_wait(slot, record, needs, edit)
        if write:
            ledger_store.write_ledger(ledger)
            ledger_store.replace_file(slot, edit.data, data)
            record.merges, record.waiting = edit.merges, False
        return _made(slot, record, needs, edit, write)
    except Unmergeable as error:
        change = _left_alone(slot, record, needs, error.message)
        record.merges = record.merges if needs else []
        return change
    except UNUSABLE as error:
        return _failed(slot, record, needs, error)


def _plan(slot: Slot, record: SlotRecord, needs: Needs) -> _Edit:
    data = slot.load()
    old, absent, _ = slot.read(data)
    base, present = old, []
    # The newest first, unless the line is exactly what one of them left.
    for earlier in sorted(record.merges, key=lambda each: each.after == old)[::-1]:
        without = unmerge(base, earlier.before, earlier.after)
        if without != base:
            present.append(earlier)
        base = without
    new = merge(base, needs)
    if needs and equivalent(old, new):
        return _Edit(data, old, old, present[::-1], ())
    made = tuple(dict.fromkeys([*absent, *(name for earlier in present for name in earlier.made)]))
    if new != base:
        return _Edit(data, old, new, [Merge(base, new, made)], ())
    as_it_began = any(earlier.before == new for earlier in present)
    return _Edit(data, old, new, [], made if as_it_began else ())


def _encoded(slot: Slot, edit: _Edit) -> tuple[bytes, _Edit]:
    """The file's new bytes, and the edit as it reads back from them: a table may order it differently."""
    data = slot.written(edit.data, edit.new, edit.unmade)
    line = slot.read(data).line
    if not (edit.unmade or equivalent(line, edit.new)):
        raise ValueError("the edit does not read back")
    return data, edit._replace(merges=[each._replace(after=line) for each in edit.merges])


def _change(
    slot: Slot, record: SlotRecord, state: State, message: str, remedy: str = "", line: str = ""
) -> LaunchChange:
    return LaunchChange(record.game, slot.owner, state, line, message, remedy, tuple(record.needs))


def _made(slot: Slot, record: SlotRecord, needs: Needs, edit: _Edit, written: bool) -> LaunchChange:
    # Only Steam's line is one that the player knows as a whole.
    line = edit.new if isinstance(slot, SteamSlot) else as_words(needs)
    if needs:
        message = f"{'Set' if written else 'Would set'} {slot.what} for {record.game}: {line}"
    else:
        message = f"{'Took' if written else 'Would take'} d4r out of {slot.what} for {record.game}."
    if written:
        return _change(slot, record, "written", message, line=line)
    return _change(slot, record, "planned", message, _instead(slot, needs, edit), line)


def _must_wait(slot: Slot, record: SlotRecord, needs: Needs, edit: _Edit) -> LaunchChange:
    message = f"{slot.owner} is running, so the change to {slot.what} for {record.game} waits."
    remedy = f"Close {slot.owner}. {_LATER} {_instead(slot, needs, edit)}".rstrip()
    return _change(slot, record, "waiting", message, remedy, edit.new if isinstance(slot, SteamSlot) else "")


def _instead(slot: Slot, needs: Needs, edit: _Edit) -> str:
    """How the player can make an edit of ours by hand."""
    if not isinstance(slot, SteamSlot):
        return f"Or do it by hand. {slot.advice(needs)}" if needs else ""
    return f"Or paste this line {slot.where}: {edit.new}" if edit.new else f"Or clear them {slot.where}."


def _left_alone(slot: Slot, record: SlotRecord, needs: Needs, because: str) -> LaunchChange:
    message = f"d4r left {slot.what} for {record.game} alone, because {because}."
    remedy = slot.advice(needs) if needs else f"Take d4r's words out {slot.where}."
    return _change(slot, record, "by hand", message, remedy, merge("", needs))


def _failed(slot: Slot, record: SlotRecord, needs: Needs, error: Exception) -> LaunchChange | None:
    """A file that cannot be used now is tried again by every later run."""
    if isinstance(error, FileNotFoundError) and not needs:  # our words went with it
        record.merges = []
        return None
    record.waiting = True
    if isinstance(error, FileNotFoundError) and isinstance(slot, PrefixSlot):
        message = f"{record.game} has no Wine prefix yet, so the change to its GPU scheduling waits."
        return _change(slot, record, "waiting", message, f"Start the game once, and close it. {_LATER}")
    message = (
        f"The change to {slot.what} for {record.game} waits. {slot.file} was left alone: {cause(error)}."
    )
    remedy = slot.advice(needs) if needs else f"Take d4r's words out {slot.where}."
    return _change(slot, record, "waiting", message, remedy, merge("", needs))


def _without_launcher(game: Game, needs: Needs, had: Needs | None) -> list[LaunchChange]:
    if unmet(needs, {}):
        message = f"No launcher's settings were found for {game.name}, which needs {as_words(needs)}."
        remedy = f"Set them wherever you start the game. In Steam, the launch options are: {merge('', needs)}"
        return [LaunchChange(game.name, "", "by hand", merge("", needs), message, remedy, (game.folder,))]
    if had:
        message = f"{game.name} no longer needs {as_words(had)}."
        return [
            LaunchChange(game.name, "", "by hand", "", message, "If you set these for d4r, take them out.")
        ]
    return []


def _without_ledger(game: Game, needs: Needs | None, error: Exception) -> list[LaunchChange]:
    if needs is None:
        return []
    message = f"{ledger_store.ledger_file()} cannot be used: {cause(error)}. Launch options were left alone."
    remedy = f"Set {as_words(needs)} in the launcher." if needs else "Take d4r's words out in the launcher."
    return [LaunchChange(game.name, "", "by hand", merge("", needs), message, remedy, (game.folder,))]
