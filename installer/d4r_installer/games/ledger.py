"""Keeps launchers' settings in step with the installs that need them.

Launch options and Wine prefixes belong to other programs, so they lie outside a game's transaction. For each
slot the ledger holds what every install needs there, what we added, and whether an edit still waits. An edit
is always worked out from the file as it is just then.
"""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from d4r_installer.games.folders import has_receipt
from d4r_installer.games.game import SHORTCUT, STEAM, Game
from d4r_installer.games.launch import ledger_store
from d4r_installer.games.launch.edits import LaunchChange, players_line, settle
from d4r_installer.games.launch.environment import option_slots
from d4r_installer.games.launch.ledger_store import Ledger, Merge, SlotRecord
from d4r_installer.games.launch.line import Unmergeable, parse
from d4r_installer.games.launch.merging import as_words, merge, unmet
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.slots import PrefixSlot, Slot, prefix_slot, steam_slots
from d4r_installer.games.launchers import steam
from d4r_installer.games.launchers.reading import UNUSABLE, cause

NOTE_VERSION = 2

Note = dict[str, Any]
"""What a receipt says about launch options. It counts only where the ledger does not know the install."""


class InstallNeeds(NamedTuple):
    """What one install needs."""

    game: Game
    needs: Needs | None  # None leaves its launch options as they are, and ends any wait
    note: Note | None = None  # from before the change


def preview(request: InstallNeeds, others: Iterable[InstallNeeds] = ()) -> list[LaunchChange]:
    """What `update` would do for this game. Nothing is written."""
    try:
        ledger = ledger_store.read_ledger()
    except UNUSABLE as error:
        return _without_ledger(request, error)
    slots = _enter_all(ledger, request, others)
    return _settle_all(ledger, slots, write=False) + _without_slot(request, slots)


def update(request: InstallNeeds, others: Sequence[InstallNeeds] = ()) -> list[LaunchChange]:
    """Record what an install now needs, and make every edit that can be made, other games' too.

    `others` are the installs that share its game or are among `waiting_folders`, as they are now.
    """
    if not (request.needs or request.note or ledger_store.ledger_file().parent.exists()):
        return []
    try:
        with ledger_store.opened() as ledger:
            slots = _enter_all(ledger, request, others)
            changes = _settle_all(ledger, slots, write=True) + _without_slot(request, slots)
            later = [slot for slot in _waiting(ledger) if slot not in slots]
            return changes + [
                each for each in _settle_all(ledger, later, write=True) if each.state != "waiting"
            ]
    except UNUSABLE as error:
        return _without_ledger(request, error)


def apply_waiting(installs: Sequence[InstallNeeds] = ()) -> list[LaunchChange]:
    """Make the edits that wait, as far as they now can be. `installs` are as in `update`."""
    if not _waiting(_readable()):
        return []
    with ledger_store.opened() as ledger:
        for install in installs:
            _enter(ledger, install)
        return _settle_all(ledger, _waiting(ledger), write=True)


def waiting() -> list[LaunchChange]:
    """The edits that have yet to be made."""
    ledger = _readable()
    changes = _settle_all(ledger, _waiting(ledger), write=False)
    return [_as_waiting(change) for change in changes if change.state != "by hand"]


def waiting_folders() -> set[Path]:
    """The installs whose edits wait, and could be made now."""
    ledger = _readable()
    return {folder for slot in _waiting(ledger) if not slot.in_use() for folder in ledger[slot].needs}


def note_for(request: InstallNeeds) -> Note | None:
    """The words that are ours, or will be: all that the player has not set."""
    needs = request.needs or Needs()
    ledger = _readable()
    ours = Needs()
    for slot in _enter(ledger, request):
        with contextlib.suppress(Unmergeable, *UNUSABLE):
            line, _ = players_line(slot.read(slot.load()).line, ledger[slot].merges)
            lacking = unmet(slot.share(needs), parse(line).variables())
            ours |= Needs(gpu_scheduling=bool(lacking)) if isinstance(slot, PrefixSlot) else lacking
    if not _option_slots(request.game):
        ours |= unmet(needs, {})
    return {"version": NOTE_VERSION, **ledger_store.needs_as_json(ours)} if ours else None


def _readable() -> Ledger:
    try:
        return ledger_store.read_ledger()
    except UNUSABLE:  # `update` reports it
        return {}


def _waiting(ledger: Ledger) -> list[Slot]:
    """A game that is away, as on a card, gets nothing until it is back."""
    return [
        slot
        for slot, record in ledger.items()
        if record.waiting and (not record.needs or any(map(has_receipt, record.needs)))
    ]


def _settle_all(ledger: Ledger, slots: Iterable[Slot], *, write: bool) -> list[LaunchChange]:
    save = partial(ledger_store.write_ledger, ledger) if write else None
    return [change for slot in slots if (change := settle(slot, ledger[slot], save))]


def _option_slots(game: Game) -> list[Slot]:
    return option_slots(game.entry) if game.entry else []


def _slots_of(game: Game, ledger: Ledger) -> list[Slot]:
    """Another Steam account keeps in step once it has our words, but is never given them."""
    slots = [slot for index, slot in enumerate(_option_slots(game)) if index == 0 or slot in ledger]
    if game.entry and game.entry.prefix:
        slots.append(prefix_slot(game.entry.prefix))
    return slots


def _enter_all(ledger: Ledger, request: InstallNeeds, others: Iterable[InstallNeeds]) -> list[Slot]:
    for other in others:
        _enter(ledger, other)
    return _enter(ledger, request)


def _enter(ledger: Ledger, request: InstallNeeds) -> list[Slot]:
    """Enter an install's needs. Returns the slots that had them, or now have them."""
    game, needs, note = request
    if note and not any(game.folder in record.needs for record in ledger.values()):
        with contextlib.suppress(*ledger_store.MALFORMED):
            _take_over(ledger, game, note)
    if needs is None:
        for record in ledger.values():
            record.waiting &= set(record.needs) != {game.folder}
        return []
    slots = [slot for slot, record in ledger.items() if record.needs.pop(game.folder, None) is not None]
    for slot in _slots_of(game, ledger):
        if slot in ledger:
            # A game that its launcher has moved left its old folder in the ledger.
            ledger[slot].needs = {
                folder: kept for folder, kept in ledger[slot].needs.items() if has_receipt(folder)
            }
        if slot.share(needs):
            ledger.setdefault(slot, SlotRecord(game.name, waiting=True)).needs[game.folder] = needs
        if slot in ledger and slot not in slots:
            slots.append(slot)
    return slots


def _take_over(ledger: Ledger, game: Game, note: Note) -> None:
    """Enter what a receipt says. Raises one of `MALFORMED`, and then enters nothing."""
    needs = ledger_store.needs_from(note)
    if note["version"] == 1:
        merges = _first_versions_merges(game, note)
    else:
        slots = [slot for slot in _slots_of(game, ledger) if slot.share(needs)]
        merges = [(slot, Merge("", merge("", slot.share(needs)), ("LaunchOptions",))) for slot in slots]
    for slot, earlier in merges:
        record = ledger.setdefault(slot, SlotRecord(game.name))
        record.needs[game.folder] = needs
        if earlier not in record.merges:
            record.merges.insert(0, earlier)


def _first_versions_merges(game: Game, note: Note) -> list[tuple[Slot, Merge]]:
    """They name the account, but not which Steam had it."""
    if game.entry is None or game.entry.launcher not in (STEAM, SHORTCUT):
        return []
    return [
        (slot, Merge(str(each["before"]), str(each["after"]), slot.keys[len(slot.keys) - each["created"] :]))
        for root in steam.roots()
        for slot in steam_slots(game.entry, root)
        for each in note["merges"]
        if each["account"] == slot.account
    ]


def _as_waiting(change: LaunchChange) -> LaunchChange:
    if change.state != "planned" or not change.slot:
        return change
    message = f"The change to {change.slot.what} for {change.game} waits, and can now be made."
    return replace(change, state="waiting", message=message, remedy="The next change to any game makes it.")


def _without_slot(request: InstallNeeds, slots: list[Slot]) -> list[LaunchChange]:
    """What only the player can do, for a game whose launcher or prefix we cannot reach."""
    return _without_options(request, slots) + _without_prefix(request, slots)


def _without_prefix(request: InstallNeeds, slots: list[Slot]) -> list[LaunchChange]:
    game, needs, _ = request
    if not (needs and needs.gpu_scheduling) or any(isinstance(slot, PrefixSlot) for slot in slots):
        return []
    message = f"No Wine prefix was found for {game.name}, so its GPU scheduling was left alone."
    remedy = f"If the game hides frame generation, set the DWORD HwSchMode to 2 {PrefixSlot.where}."
    return [LaunchChange(game.name, "by hand", message, remedy)]


def _without_options(request: InstallNeeds, slots: list[Slot]) -> list[LaunchChange]:
    game, needs, note = request
    if needs is None or _option_slots(game) or any(not isinstance(slot, PrefixSlot) for slot in slots):
        return []
    if unmet(needs, {}):
        line = merge("", needs)
        message = f"No launcher's settings were found for {game.name}, which needs {as_words(needs)}."
        remedy = f"Set them wherever you start the game. In Steam, the launch options are: {line}"
        return [LaunchChange(game.name, "by hand", message, remedy, line)]
    with contextlib.suppress(*ledger_store.MALFORMED):
        if note and (words := as_words(ledger_store.needs_from(note))):
            remedy = "If they are in its launch options, take them out."
            return [LaunchChange(game.name, "by hand", f"{game.name} no longer needs {words}.", remedy)]
    return []


def _without_ledger(request: InstallNeeds, error: Exception) -> list[LaunchChange]:
    game, needs, _ = request
    if needs is None:
        return []
    message = f"{ledger_store.ledger_file()} cannot be used: {cause(error)}. Launch options were left alone."
    remedy = f"Set {as_words(needs)} in the launcher." if needs else "Take d4r's words out in the launcher."
    return [LaunchChange(game.name, "by hand", message, remedy, merge("", needs))]
