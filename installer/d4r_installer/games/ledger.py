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

from d4r_installer.games.installs import has_receipt
from d4r_installer.games.launch import book as books
from d4r_installer.games.launch.book import Book, Merge, Page
from d4r_installer.games.launch.line import COMMAND, Unmergeable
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
from d4r_installer.games.model import SHORTCUT, STEAM, Game

State = Literal["written", "planned", "waiting", "by hand"]

OldRecord = dict[str, Any]
"""What a receipt of version 0.1.0 says about launch options."""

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


class _Edit(NamedTuple):
    data: bytes
    old: str
    new: str
    merges: list[Merge]  # what to remember once it is made
    unmade: tuple[str, ...]  # blocks of ours that go with it


def preview(game: Game, needs: Needs | None, earlier: OldRecord | None = None) -> list[LaunchChange]:
    """What `update` would do for this game. Nothing is written."""
    try:
        book = books.read_book()
    except UNUSABLE as error:
        return _without_ledger(game, needs, error)
    slots, changes = _enter(book, game, needs, earlier)
    return changes + [change for slot in slots if (change := _settle(book, slot, write=False))]


def update(game: Game, needs: Needs | None, earlier: OldRecord | None = None) -> list[LaunchChange]:
    """Record what this install now needs, and make every edit that can be made, other games' too.

    With None for `needs`, this game's launch options stay as they are.
    """
    if not (needs or earlier or books.ledger_file().parent.exists()):
        return []
    try:
        with _opened() as book:
            slots, changes = _enter(book, game, needs, earlier)
            changes += [change for slot in slots if (change := _settle(book, slot, write=True))]
            others = [slot for slot, page in book.items() if page.waiting and slot not in slots]
            if needs is None:
                others = [slot for slot in others if game.folder not in book[slot].needs]
            done = [_settle(book, slot, write=True) for slot in others]
            return changes + [change for change in done if change and change.state != "waiting"]
    except UNUSABLE as error:
        return _without_ledger(game, needs, error)


def waiting() -> list[LaunchChange]:
    """The edits that could not be made yet. Those that could be made now are `planned`."""
    try:
        book = books.read_book()
    except UNUSABLE:
        return []
    slots = [slot for slot, page in book.items() if page.waiting]
    return [change for slot in slots if (change := _settle(book, slot, write=False))]


def apply_waiting() -> list[LaunchChange]:
    """Make the edits that wait, as far as they now can be."""
    with _opened() as book:
        slots = [slot for slot, page in book.items() if page.waiting]
        return [change for slot in slots if (change := _settle(book, slot, write=True))]


@contextlib.contextmanager
def _opened() -> Iterator[Book]:
    with books.locked():
        book = books.read_book()
        yield book
        books.write_book(book)


def _enter(
    book: Book, game: Game, needs: Needs | None, earlier: OldRecord | None
) -> tuple[list[Slot], list[LaunchChange]]:
    """Put an install's needs into the book. Returns the slots to settle, and what only the player can do."""
    had = None
    if earlier and not any(game.folder in page.needs for page in book.values()):
        had = _take_over(book, game, earlier)
    if needs is None:
        return [], []
    options = option_slots(game.entry) if game.entry else []
    prefix = game.entry.prefix if game.entry else None
    # Another account keeps in step once it has our words, but is never given them.
    wanted = [slot for slot in options if slot == options[0] or slot in book]
    wanted += [prefix_slot(prefix)] if prefix else []
    slots = [slot for slot, page in book.items() if page.needs.pop(game.folder, None) is not None]
    for slot in wanted:
        if slot.share(needs):
            book.setdefault(slot, Page(game.name)).needs[game.folder] = needs
        if slot in book:
            # A game that the launcher has moved left its old folder in the book.
            for folder in [folder for folder in book[slot].needs if folder != game.folder]:
                if not has_receipt(folder):
                    del book[slot].needs[folder]
            slots.append(slot)
    unplaced = [] if options or slots else _without_launcher(game, needs, had)
    return list(dict.fromkeys(slots)), unplaced


def _take_over(book: Book, game: Game, record: OldRecord) -> Needs | None:
    """Enter what version 0.1.0 kept in the receipt. It named the account, but not which Steam had it."""
    try:
        needs = books.needs_from(record)
        merges = [
            (str(each["account"]), str(each["before"]), str(each["after"]), int(each["created"]))
            for each in record["merges"]
        ]
    except books.MALFORMED:
        return None
    if game.entry is None or game.entry.launcher not in (STEAM, SHORTCUT):
        return needs
    for slot in (slot for root in steam.roots() for slot in steam_slots(game.entry, root)):
        for account, before, after, created in merges:
            if account == slot.account:
                page = book.setdefault(slot, Page(game.name))
                page.needs[game.folder] = needs
                page.merges.insert(0, Merge(before, after, slot.keys[len(slot.keys) - created :]))
    return needs


def _settle(book: Book, slot: Slot, *, write: bool) -> LaunchChange | None:
    """Bring one slot in step with its page, or say why not. None if it already is."""
    page = book[slot]
    needs = slot.share(reduce(or_, page.needs.values(), Needs()))
    page.waiting = False
    try:
        busy = slot.writable and slot.in_use()  # asked first: a launcher saves its file as it exits
        edit = _plan(slot, page, needs)
        if edit.new == edit.old:
            # A running launcher may yet save a line that was pasted into it.
            page.waiting = busy and not needs and bool(page.merges)
            page.merges = page.merges if page.waiting else edit.merges
            return None
        if not slot.writable:
            return _left_alone(slot, page, needs, "they hold for other programs too")
        if not busy:
            data, edit = _encoded(slot, edit)
        # Remembered from now on: the player may paste the line, or the power may fail during the write.
        page.merges += [each for each in edit.merges if each not in page.merges]
        page.waiting = True
        if busy:
            return _must_wait(slot, page, edit)
        if write:
            books.write_book(book)
            books.replace_file(slot, edit.data, data)
            page.merges, page.waiting = edit.merges, False
        return _made(slot, page, needs, edit, write)
    except Unmergeable as error:
        change = _left_alone(slot, page, needs, error.message)
        page.merges = page.merges if needs else []
        return change
    except UNUSABLE as error:
        return _failed(slot, page, needs, error)


def _plan(slot: Slot, page: Page, needs: Needs) -> _Edit:
    data = slot.load()
    old, absent, _ = slot.read(data)
    base, present = old, []
    # The newest first, unless the line is exactly what one of them left.
    for earlier in sorted(page.merges, key=lambda each: each.after == old)[::-1]:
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
    slot: Slot, page: Page, state: State, message: str, remedy: str = "", line: str = ""
) -> LaunchChange:
    return LaunchChange(page.game, slot.owner, state, line, message, remedy, tuple(page.needs))


def _made(slot: Slot, page: Page, needs: Needs, edit: _Edit, written: bool) -> LaunchChange:
    # Only Steam's line is one that the player knows as a whole.
    line = edit.new if isinstance(slot, SteamSlot) else as_words(needs)
    if needs:
        message = f"{'Set' if written else 'Would set'} {slot.what} for {page.game}: {line}"
    else:
        message = f"{'Took' if written else 'Would take'} d4r out of {slot.what} for {page.game}."
    return _change(slot, page, "written" if written else "planned", message, line=line)


def _must_wait(slot: Slot, page: Page, edit: _Edit) -> LaunchChange:
    message = f"{slot.owner} is running, so the change to {slot.what} for {page.game} waits."
    remedy = f"Close {slot.owner}. {_LATER}"
    if not isinstance(slot, SteamSlot):
        return _change(slot, page, "waiting", message, remedy)
    step = f"Or paste this line {slot.where}: {edit.new}" if edit.new else f"Or clear them {slot.where}."
    return _change(slot, page, "waiting", message, f"{remedy} {step}", edit.new)


def _left_alone(slot: Slot, page: Page, needs: Needs, because: str) -> LaunchChange:
    message = f"d4r left {slot.what} for {page.game} alone, because {because}."
    remedy = slot.advice(needs) if needs else f"Take d4r's words out {slot.where}."
    return _change(slot, page, "by hand", message, remedy, merge("", needs))


def _failed(slot: Slot, page: Page, needs: Needs, error: Exception) -> LaunchChange | None:
    """A file that cannot be used now is tried again by every later run."""
    if isinstance(error, FileNotFoundError) and not needs:  # our words went with it
        page.merges = []
        return None
    page.waiting = True
    if isinstance(error, FileNotFoundError) and isinstance(slot, PrefixSlot):
        message = f"{page.game} has no Wine prefix yet, so the change to its GPU scheduling waits."
        return _change(slot, page, "waiting", message, f"Start the game once, and close it. {_LATER}")
    message = f"The change to {slot.what} for {page.game} waits. {slot.file} was left alone: {cause(error)}."
    remedy = slot.advice(needs) if needs else f"Take d4r's words out {slot.where}."
    return _change(slot, page, "waiting", message, remedy, merge("", needs))


def _without_launcher(game: Game, needs: Needs, had: Needs | None) -> list[LaunchChange]:
    if unmet(needs, {}):
        message = f"No launcher's settings were found for {game.name}, which needs {as_words(needs)}."
        remedy = f"Set these variables wherever you start the game. In Steam they go before {COMMAND}."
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
    message = f"{books.ledger_file()} cannot be used: {cause(error)}. Launch options were left alone."
    remedy = f"Set {as_words(needs)} in the launcher." if needs else "Take d4r's words out in the launcher."
    return [LaunchChange(game.name, "", "by hand", merge("", needs), message, remedy, (game.folder,))]
