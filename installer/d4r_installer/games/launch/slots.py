"""The places in other programs' files where a game's launch options are kept.

Whatever its form, each place is read and written as one line of shell words, so that all are merged alike.
"""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from d4r_installer.games.formats import binary_vdf, vdf, wine_registry
from d4r_installer.games.formats.vdf import Node
from d4r_installer.games.game import SHORTCUT, STEAM, LauncherEntry
from d4r_installer.games.launch import processes
from d4r_installer.games.launch.line import COMMAND, parse
from d4r_installer.games.launch.merging import as_words
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launchers.reading import UNUSABLE, marked_like, read_bytes, unmarked
from d4r_installer.games.launchers.shortcuts import shortcuts_in
from d4r_installer.games.launchers.steam import config_folders
from d4r_installer.games.launchers.windows import prefix_proper


class Reading(NamedTuple):
    """What a slot holds."""

    line: str
    absent: tuple[str, ...] = ()  # the blocks that a write would have to make
    wrappers: tuple[str, ...] = ()  # words of the commands that run before the game, besides the line's


@dataclass(frozen=True)
class Slot:
    """One game's place in one file. `read` and `written` raise ValueError for a file that is damaged."""

    file: Path
    key: str = ""  # the game's id in that file

    kind: ClassVar[str]
    owner: ClassVar[str]  # the program whose file it is
    what: ClassVar[str]
    where: ClassVar[str]
    process_names: ClassVar[tuple[str, ...]] = ()
    writable: ClassVar[bool] = True

    def load(self) -> bytes:
        """The file's bytes."""
        return read_bytes(self.file)

    def read(self, data: bytes) -> Reading:
        """What these bytes hold for the game."""
        return self._read(unmarked(data))

    def written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        """The bytes with `line` in them. Blocks in `made` go if that leaves them empty."""
        return marked_like(data, self._written(unmarked(data), line, made))

    def in_use(self) -> bool:
        """Whether the file's owner runs, and so would write over an edit."""
        return bool(processes.processes(*self.process_names))

    def share(self, needs: Needs) -> Needs:
        """The part of an install's needs that belongs here."""
        return Needs(needs.variables, needs.overrides)

    def advice(self, needs: Needs) -> str:
        """How the player can set these by hand."""
        return f"Set {as_words(needs)} {self.where}."

    @property
    def backup_name(self) -> str:
        """Tells this file from others of its kind."""
        return self.file.name

    def _read(self, data: bytes) -> Reading:
        raise NotImplementedError

    def _written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        raise NotImplementedError


class SteamSlot(Slot):
    """A Steam game's launch options, in one account's `localconfig.vdf`."""

    kind, owner, what = STEAM, "Steam", "Steam's launch options"
    where = "in Steam, under Properties > Launch Options"
    process_names = processes.STEAM_NAMES

    def _read(self, data: bytes) -> Reading:
        document, keys = self._open(data)
        return Reading(document.text(*keys), tuple(document.descend(keys)[1]))

    def _written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        codec = binary_vdf if self.kind == SHORTCUT else vdf
        document, keys = self._open(data)
        # The outermost block of ours into which Steam has put nothing of its own.
        ours = None
        for depth in range(len(keys), 1, -1):
            node = document.find(*keys[:depth])
            if line or node is None or keys[depth - 1] not in made or len(node.children) > 1:
                break
            ours = node
        edited: bytes = codec.delete(data, ours) if ours else codec.put(data, keys, line)
        return edited

    def advice(self, needs: Needs) -> str:
        return f"Put {as_words(needs)} before {COMMAND} {self.where}."

    @property
    def account(self) -> str:
        """The name of the account's folder."""
        return self.file.parents[1].name

    @property
    def backup_name(self) -> str:
        return f"{self.account}-{self.file.name}"

    @property
    def keys(self) -> tuple[str, ...]:
        """The way to a Steam game's options. The file's other `apps` block is not it."""
        return ("UserLocalConfigStore", "Software", "Valve", "Steam", "apps", self.key, "LaunchOptions")

    def _open(self, data: bytes) -> tuple[Node, tuple[str, ...]]:
        document = vdf.outline(data, self.keys)
        if document.find(self.keys[0]) is None:
            raise ValueError("it does not hold Steam's settings")
        return document, self.keys


class ShortcutSlot(SteamSlot):
    """A non-Steam game's launch options, in one account's `shortcuts.vdf`."""

    kind = SHORTCUT

    def _open(self, data: bytes) -> tuple[Node, tuple[str, ...]]:
        document = binary_vdf.parse(data)
        places = [shortcut.key for shortcut in shortcuts_in(document) if shortcut.id == self.key]
        if not places:
            raise FileNotFoundError("it no longer has this shortcut")
        if len(places) > 1:
            raise ValueError("several shortcuts in it have this one's id")
        return document, ("shortcuts", places[0], "LaunchOptions")


class PrefixSlot(Slot):
    """`HwSchMode` in a Wine prefix's `system.reg`. Some games offer frame generation only with it."""

    kind, owner, what = "prefix", "Wine", "the GPU scheduling of the Wine prefix"
    where = r"in the prefix's registry, under HKLM\System\CurrentControlSet\Control\GraphicsDrivers"

    _KEY: ClassVar = r"System\ControlSet001\Control\GraphicsDrivers"
    _NAME: ClassVar = "HwSchMode"

    def _read(self, data: bytes) -> Reading:
        value = wine_registry.get(data, self._KEY, self._NAME)
        absent = () if wine_registry.has_key(data, self._KEY) else (self._KEY,)
        return Reading(as_line({} if value is None else {self._NAME: value}), absent)

    def _written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        data = wine_registry.put(data, self._KEY, self._NAME, variables_in(line).get(self._NAME))
        return wine_registry.without_empty_key(data, self._KEY) if made else data

    def in_use(self) -> bool:
        return processes.prefix_in_use(self.file.parent)

    def share(self, needs: Needs) -> Needs:
        return Needs({self._NAME: "dword:00000002"}) if needs.gpu_scheduling else Needs()


def steam_slots(entry: LauncherEntry, root: Path) -> list[SteamSlot]:
    """Every account of one Steam can have options for a Steam game, but a shortcut belongs to one."""
    if entry.launcher == STEAM:
        return [SteamSlot(config / "localconfig.vdf", entry.id) for config in config_folders(root)]
    slots = [ShortcutSlot(config / "shortcuts.vdf", entry.id) for config in config_folders(root)]
    return [slot for slot in slots if _has_shortcut(slot)]


def prefix_slot(prefix: Path) -> PrefixSlot:
    """The slot of the prefix that a launcher names."""
    return PrefixSlot(prefix_proper(prefix).resolve() / "system.reg")


def _has_shortcut(slot: ShortcutSlot) -> bool:
    try:
        slot.read(slot.load())
    except UNUSABLE:
        return False
    return True


def as_line(variables: Mapping[str, str]) -> str:
    """A table of variables as a line."""
    named = [name for name in variables if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]
    return " ".join([*(f"{name}={shlex.quote(variables[name])}" for name in named), COMMAND])


def variables_in(line: str) -> dict[str, str]:
    """The reverse of `as_line`."""
    return parse(line).variables()
