"""The places in other programs' files where a game's launch options are kept.

Whatever its form, each place is read and written as one line of shell words, so that all are merged alike.
"""

import codecs
import json
import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from d4r_installer.games.formats import binary_vdf, vdf, wine_registry
from d4r_installer.games.formats.vdf import Node
from d4r_installer.games.game import BOTTLES, HEROIC, LUTRIS, SHORTCUT, STEAM, Entry
from d4r_installer.games.launch import processes
from d4r_installer.games.launch.line import COMMAND, OVERRIDES, parse, unquote
from d4r_installer.games.launch.merging import NATIVE_FIRST, as_words, dll_name, load_orders
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launchers import heroic
from d4r_installer.games.launchers.reading import (
    UNUSABLE,
    decode,
    items,
    load_yaml,
    member,
    read_bytes,
    read_yaml,
    string,
)
from d4r_installer.games.launchers.shortcuts import shortcuts_in
from d4r_installer.games.launchers.steam import config_folders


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
        raise NotImplementedError

    def written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        """The bytes with `line` in them. Blocks in `made` go if that leaves them empty."""
        raise NotImplementedError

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


class SteamSlot(Slot):
    """A Steam game's launch options, in one account's `localconfig.vdf`."""

    kind, owner, what = STEAM, "Steam", "Steam's launch options"
    where = "in Steam, under Properties > Launch Options"
    process_names = processes.STEAM_NAMES

    def read(self, data: bytes) -> Reading:
        document, keys = self._open(data)
        return Reading(document.text(*keys), tuple(document.descend(keys)[1]))

    def written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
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


class HeroicSlot(Slot):
    """A game's variables in Heroic's `GamesConfig`. A game with no list of its own has the default one."""

    kind, owner, what = HEROIC, "Heroic", "Heroic's environment variables"
    where = "in Heroic, under the game's Settings > Advanced > Environment Variables"
    process_names = ("heroic",)

    _LIST: ClassVar = "enviromentOptions"  # Heroic's own spelling
    _FILE: ClassVar = "file"

    def load(self) -> bytes:
        """Heroic writes a game's file only once it has settings."""
        if not os.path.lexists(self.file) and self.file.parents[1].is_dir():
            return b""
        if data := super().load():
            return data
        raise ValueError("it is empty")

    def read(self, data: bytes) -> Reading:
        document = json.loads(decode(data or self._blank()))
        if not isinstance(document, dict) or not isinstance(document.get(self.key, {}), dict):
            raise ValueError("it does not hold a game's settings")
        settings = heroic.default_settings(self.file) | document.get(self.key, {})
        present = {
            self._FILE: bool(data),
            self.key: self.key in document,
            self._LIST: member(document, self.key, self._LIST) is not None,
        }
        return Reading(
            _as_line(
                {
                    string(pair, "key"): string(pair, "value").strip('"')
                    for pair in items(settings, self._LIST)
                }
            ),
            tuple(name for name, there in present.items() if not there),
            (
                *(string(wrapper, "exe") for wrapper in items(settings, "wrapperOptions")),
                string(settings, "beforeLaunchScriptPath"),
            ),
        )

    def written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        changes = _changes(_variables(self.read(data).line), _variables(line))
        inherited = items(heroic.default_settings(self.file), self._LIST)

        def edit(document: dict[str, Any]) -> None:
            settings = document.setdefault(self.key, {})
            pairs = items({self._LIST: inherited} | settings, self._LIST)
            settings[self._LIST] = _with_pairs(pairs, changes)
            if self._LIST in made:
                del settings[self._LIST]
            if self.key in made and not settings:
                del document[self.key]

        edited = _rewritten(data or self._blank(), edit, json.loads)
        return b"" if self._FILE in made and edited == self._blank() else edited

    def _blank(self) -> bytes:
        return json.dumps({self.key: {}, "version": "v0", "explicit": True}, indent=2).encode()


class LutrisSlot(Slot):
    """A game's YAML file. Lutris overwrites a `WINEDLLOVERRIDES` variable with its own table of DLLs."""

    kind, owner, what = LUTRIS, "Lutris", "Lutris's variables and DLL overrides"
    where = "in Lutris, under Configure > System options > Environment variables"
    where_overrides: ClassVar = "in Lutris, under Configure > Runner options > DLL overrides"
    process_names = ("lutris", "net.lutris.lutris", "net.lutris.lutr")

    _VARIABLES: ClassVar[tuple[str, ...]] = ("system", "env")
    _OVERRIDES: ClassVar[tuple[str, ...]] = ("wine", "overrides")

    def read(self, data: bytes) -> Reading:
        document = load_yaml(decode(data))
        if not isinstance(document, dict):
            raise ValueError("it does not hold a game's settings")
        variables = _table(document, self._VARIABLES)
        variables.pop(OVERRIDES, None)
        if orders := self._overrides(document):
            variables[OVERRIDES] = ";".join(f"{name}={order}" for name, order in orders.items())
        paths = [path[: end + 1] for path in (self._VARIABLES, self._OVERRIDES) for end in range(len(path))]
        commands = [string(document, "system", key) for key in ("prefix_command", "prelaunch_command")]
        return Reading(
            _as_line(variables),
            tuple(path[-1] for path in paths if member(document, *path) is None),
            tuple(map(unquote, " ".join(commands).split())),
        )

    def written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        old, new = _variables(self.read(data).line), _variables(line)
        orders = _changes(load_orders(old.pop(OVERRIDES, "")), load_orders(new.pop(OVERRIDES, "")))

        def edit(document: dict[str, Any]) -> None:
            table = self._overrides(document)
            spelled = {dll_name(name): name for name in table}
            dlls = {spelled.get(name, name): order for name, order in orders.items()}
            if dlls and self._OVERRIDES[-1] in made:
                dlls = dict.fromkeys(table)
            elif dlls and member(document, *self._OVERRIDES) is None:
                dlls = {**table, **dlls}
            _change_table(document, self._VARIABLES, _changes(old, new), made)
            _change_table(document, self._OVERRIDES, dlls, made)

        return _rewritten(data, edit, load_yaml)

    def advice(self, needs: Needs) -> str:
        steps = [f"Set {as_words(Needs(needs.variables))} {self.where}."] if needs.variables else []
        if needs.overrides:
            steps.append(
                f"Give {', '.join(needs.overrides)} the value {NATIVE_FIRST} {self.where_overrides}."
            )
        return " ".join(steps)

    def _overrides(self, document: object) -> dict[str, str]:
        """A game with no table of its own has that of the Wine runner, and one with its own loses that."""
        runner = self.file.parents[1] / "runners" / "wine.yml"
        if member(document, *self._OVERRIDES) is None and runner.is_file():
            document = read_yaml(runner)
        return _table(document, self._OVERRIDES)


class BottleSlot(LutrisSlot):
    """A bottle's settings. They hold for every program in it, so the choice is left to the player."""

    kind, owner, what = BOTTLES, "Bottles", "the bottle's variables and DLL overrides"
    where = "in Bottles, under the bottle's Settings > Environment Variables"
    where_overrides = "in Bottles, under the bottle's Settings > DLL Overrides"
    writable = False

    _VARIABLES = ("Environment_Variables",)
    _OVERRIDES = ("DLL_Overrides",)


class PrefixSlot(Slot):
    """`HwSchMode` in a Wine prefix's `system.reg`. Some games offer frame generation only with it."""

    kind, owner, what = "prefix", "Wine", "the GPU scheduling of the Wine prefix"
    where = r"in the prefix's registry, under HKLM\System\CurrentControlSet\Control\GraphicsDrivers"

    _KEY: ClassVar = r"System\ControlSet001\Control\GraphicsDrivers"
    _NAME: ClassVar = "HwSchMode"

    def read(self, data: bytes) -> Reading:
        value = wine_registry.get(data, self._KEY, self._NAME)
        absent = () if wine_registry.has_key(data, self._KEY) else (self._KEY,)
        return Reading(_as_line({} if value is None else {self._NAME: value}), absent)

    def written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        data = wine_registry.put(data, self._KEY, self._NAME, _variables(line).get(self._NAME))
        return wine_registry.without_empty_key(data, self._KEY) if made else data

    def in_use(self) -> bool:
        return processes.prefix_in_use(self.file.parent)

    def share(self, needs: Needs) -> Needs:
        return Needs({self._NAME: "dword:00000002"}) if needs.gpu_scheduling else Needs()


SLOTS = {
    slot.kind: slot for slot in (SteamSlot, ShortcutSlot, HeroicSlot, LutrisSlot, BottleSlot, PrefixSlot)
}


def option_slots(entry: Entry) -> list[Slot]:
    """Where this entry's launch options are. Steam has them for each account, and the one in use is first."""
    starter = entry.starter
    if starter.settings is None or starter.launcher not in SLOTS:
        return []
    if starter.launcher in (STEAM, SHORTCUT):
        return list(steam_slots(starter, starter.settings))
    return [SLOTS[starter.launcher](starter.settings, starter.id if starter.launcher == HEROIC else "")]


def steam_slots(entry: Entry, root: Path) -> list[SteamSlot]:
    """Every account of one Steam can have options for a Steam game, but a shortcut belongs to one."""
    if entry.launcher == STEAM:
        return [SteamSlot(config / "localconfig.vdf", entry.id) for config in config_folders(root)]
    slots = [ShortcutSlot(config / "shortcuts.vdf", entry.id) for config in config_folders(root)]
    return [slot for slot in slots if _has_shortcut(slot)]


def prefix_slot(prefix: Path) -> PrefixSlot:
    """Proton keeps the prefix proper in `pfx`, below the folder that Heroic and Lutris name."""
    return PrefixSlot((prefix / "pfx" if (prefix / "pfx").is_dir() else prefix).resolve() / "system.reg")


def _has_shortcut(slot: ShortcutSlot) -> bool:
    try:
        slot.read(slot.load())
    except UNUSABLE:
        return False
    return True


def _as_line(variables: Mapping[str, str]) -> str:
    named = [name for name in variables if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]
    return " ".join([*(f"{name}={shlex.quote(variables[name])}" for name in named), COMMAND])


def _variables(line: str) -> dict[str, str]:
    return parse(line).variables()


def _changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    return {name: new.get(name) for name in (*new, *old) if old.get(name) != new.get(name)}


def _with_pairs(pairs: list[Any], changes: Mapping[str, str | None]) -> list[Any]:
    """Heroic's list of keys and values, with these set or taken out."""
    kept = []
    for pair in pairs:
        name = string(pair, "key")
        if name not in changes:
            kept.append(pair)
        elif changes[name] is not None:
            kept.append(pair | {"value": changes[name]})
    present = {string(pair, "key") for pair in pairs}
    return kept + [{"key": name, "value": value} for name, value in changes.items() if name not in present]


def _table(document: object, path: tuple[str, ...]) -> dict[str, str]:
    table = member(document, *path)
    return {str(name): string(table, name) for name in table} if isinstance(table, dict) else {}


def _change_table(
    block: dict[str, Any], path: tuple[str, ...], changes: Mapping[str, str | None], made: Collection[str]
) -> None:
    if not changes:
        return
    inner = block.get(path[0]) or {}
    if not isinstance(inner, dict):
        raise ValueError(f"its {path[0]} is not a table")
    inner = block[path[0]] = dict(inner)  # a copy, as an alias may share it with another place
    if path[1:]:
        _change_table(inner, path[1:], changes, made)
    else:
        inner.update(changes)
        for name in [name for name, value in changes.items() if value is None]:
            del inner[name]
    if not inner and path[0] in made:
        del block[path[0]]


def _rewritten(data: bytes, edit: Callable[[Any], None], load: Callable[[str], Any]) -> bytes:
    """A JSON or YAML file after `edit` has changed what it holds."""
    from d4r_installer.games.formats.documents import rewritten  # brings YAML, which few commands need

    before = decode(data)
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    if mark + before.encode(errors="surrogateescape") != data:
        raise ValueError("it is not UTF-8 text, as its launcher saves it")
    document = load(before)
    edit(document)
    return mark + rewritten(before, document, load).encode(errors="surrogateescape")
