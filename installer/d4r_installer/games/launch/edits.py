"""Brings one slot in step with what the ledger says of it, and puts the outcome into a player's words."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from d4r_installer.games.game import LauncherEntry
from d4r_installer.games.launch.environment import option_slots
from d4r_installer.games.launch.ledger_store import Merge, SlotRecord, rewrite_slot
from d4r_installer.games.launch.line import Unmergeable
from d4r_installer.games.launch.merging import as_words, equivalent, merge, unmerge
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.slots import PrefixSlot, Slot, SteamSlot, prefix_slot
from d4r_installer.games.launchers.reading import UNUSABLE, cause

EditState = Literal["written", "planned", "waiting", "by hand"]

_LATER = "The next change to any game then makes it."


@dataclass(frozen=True, slots=True)
class LaunchChange:
    """What became of one edit."""

    game: str
    state: EditState
    message: str
    remedy: str = ""
    line: str = ""  # what the player can paste, if anything
    slot: Slot | None = None
    folders: tuple[Path, ...] = ()  # the installs that need it

    def __str__(self) -> str:
        return self.message if self.state == "planned" else f"{self.message} {self.remedy}".rstrip()

    @property
    def launcher(self) -> str:
        """The program whose file it is."""
        return self.slot.owner if self.slot else ""

    def concerns(self, folder: Path, entry: LauncherEntry | None) -> bool:
        """Whether it is for this game. Once d4r has left the game, only the slot tells."""
        if folder in self.folders:
            return True
        if entry is None or self.folders:
            return False
        return self.slot in option_slots(entry) or bool(
            entry.prefix and self.slot == prefix_slot(entry.prefix)
        )

    @property
    def waits_for_steam(self) -> bool:
        """Whether closing Steam may let it be made."""
        return self.state == "waiting" and isinstance(self.slot, SteamSlot)


class _Edit(NamedTuple):
    data: bytes
    old: str
    new: str
    merges: list[Merge]  # what to remember once it is made
    unmade: tuple[str, ...] = ()  # blocks of ours that go with it


def settle(slot: Slot, record: SlotRecord, save: Callable[[], None] | None = None) -> LaunchChange | None:
    """Make the edit, or say why not. None if none is needed.

    `save` makes the record durable. Without it, the edit is only planned.
    """
    record.waiting = False
    try:
        return _settle(slot, record, save)
    except Unmergeable as error:
        if not record.needs:
            record.merges = []
        return _left_alone(slot, record, error.message)
    except UNUSABLE as error:
        if isinstance(error, FileNotFoundError) and not record.needs:  # our words went with the file
            record.merges = []
            return None
        record.waiting = True
        return _failed(slot, record, error)


def players_line(line: str, merges: list[Merge]) -> tuple[str, list[Merge]]:
    """A line without our words, and the merges that it did hold."""
    present: list[Merge] = []
    # The newest first, unless the line is exactly what one of them left.
    for earlier in sorted(merges, key=lambda each: each.after == line)[::-1]:
        without = unmerge(line, earlier.before, earlier.after)
        if without != line:
            present.insert(0, earlier)
        line = without
    return line, present


def _settle(slot: Slot, record: SlotRecord, save: Callable[[], None] | None) -> LaunchChange | None:
    busy = slot.writable and slot.in_use()  # asked first: a launcher saves its file as it exits
    edit = _plan(slot, record)
    if edit.new == edit.old:
        # A running launcher may yet save a line of ours that was pasted into it.
        record.waiting = busy and bool(record.merges) and not record.needs
        if not record.waiting:
            record.merges = edit.merges
        return None
    if not slot.writable:
        return _left_alone(slot, record, "they hold for other programs too")
    if not busy:
        data, edit = _encoded(slot, edit)
    # Remembered from now on: the player may paste the line, or the power may fail during the write.
    record.merges += [each for each in edit.merges if each not in record.merges]
    record.waiting = True
    if busy:
        return _must_wait(slot, record, edit)
    if save:
        save()
        rewrite_slot(slot, edit.data, data)
        record.merges, record.waiting = edit.merges, False
    return _made(slot, record, edit)


def _plan(slot: Slot, record: SlotRecord) -> _Edit:
    data = slot.load()
    old, absent, _ = slot.read(data)
    base, present = players_line(old, record.merges)
    new = merge(base, _needs(slot, record))
    if record.needs and equivalent(old, new):
        return _Edit(data, old, old, present)
    made = tuple(dict.fromkeys([*absent, *(name for earlier in present for name in earlier.made)]))
    if new != base:
        return _Edit(data, old, new, [Merge(base, new, made)])
    if any(earlier.before == new for earlier in present):
        return _Edit(data, old, new, [], made)
    return _Edit(data, old, new, [])


def _encoded(slot: Slot, edit: _Edit) -> tuple[bytes, _Edit]:
    """The file's new bytes, and the edit as it reads back from them: a table may order it differently."""
    data = slot.written(edit.data, edit.new, edit.unmade)
    line = slot.read(data).line
    if not (edit.unmade or equivalent(line, edit.new)):
        raise ValueError("the edit does not read back")
    return data, edit._replace(merges=[each._replace(after=line) for each in edit.merges])


def _needs(slot: Slot, record: SlotRecord) -> Needs:
    together = Needs()
    for needs in record.needs.values():
        together |= needs
    return slot.share(together)


def _change(
    slot: Slot, record: SlotRecord, state: EditState, message: str, remedy: str, line: str
) -> LaunchChange:
    return LaunchChange(record.game, state, message, remedy, line, slot, tuple(record.needs))


def _made(slot: Slot, record: SlotRecord, edit: _Edit) -> LaunchChange:
    # Only Steam's line is one that the player knows as a whole.
    line = edit.new if isinstance(slot, SteamSlot) else as_words(_needs(slot, record))
    if record.needs:
        would, did, what = "Would set", "d4r has set", f"{slot.what} for {record.game}: {line}"
    else:
        would, did, what = "Would take", "Took", f"d4r out of {slot.what} for {record.game}."
    if record.waiting:
        return _change(slot, record, "planned", f"{would} {what}", _instead(slot, record, edit), line)
    return _change(slot, record, "written", f"{did} {what}", "", line)


def _must_wait(slot: Slot, record: SlotRecord, edit: _Edit) -> LaunchChange:
    message = f"{slot.owner} is running, so the change to {slot.what} for {record.game} waits."
    remedy = f"Close {slot.owner}. {_LATER} {_instead(slot, record, edit)}".rstrip()
    return _change(slot, record, "waiting", message, remedy, edit.new if isinstance(slot, SteamSlot) else "")


def _instead(slot: Slot, record: SlotRecord, edit: _Edit) -> str:
    """How the player can make an edit of ours by hand."""
    if isinstance(slot, SteamSlot):
        return f"Or paste this line {slot.where}: {edit.new}" if edit.new else f"Or clear them {slot.where}."
    if record.needs and not isinstance(slot, PrefixSlot):
        return f"Or do it by hand. {slot.advice(_needs(slot, record))}"
    return ""


def _left_alone(slot: Slot, record: SlotRecord, because: str) -> LaunchChange:
    message = f"d4r left {slot.what} for {record.game} alone, because {because}."
    return _change(slot, record, "by hand", message, *_by_hand(slot, record))


def _failed(slot: Slot, record: SlotRecord, error: Exception) -> LaunchChange:
    """A file that cannot be used now is tried again by every later run."""
    if isinstance(error, FileNotFoundError) and isinstance(slot, PrefixSlot):
        message = f"{record.game} has no Wine prefix yet, so the change to its GPU scheduling waits."
        return _change(slot, record, "waiting", message, f"Start the game once, and close it. {_LATER}", "")
    message = f"The change to {slot.what} for {record.game} waits. {slot.file} was left alone"
    return _change(slot, record, "waiting", f"{message}: {cause(error)}.", *_by_hand(slot, record))


def _by_hand(slot: Slot, record: SlotRecord) -> tuple[str, str]:
    """A remedy and a line."""
    if needs := _needs(slot, record):
        return slot.advice(needs), merge("", needs)
    return f"Take d4r's words out {slot.where}.", ""
