"""The slots of Heroic, Lutris and Bottles, which keep variables in tables of JSON or YAML."""

import json
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar

from d4r_installer.games.formats.vdf import decode, encode
from d4r_installer.games.game import BOTTLES, HEROIC, LUTRIS
from d4r_installer.games.launch.line import OVERRIDES, unquote
from d4r_installer.games.launch.merging import NATIVE_FIRST, as_words, dll_name, load_orders
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.slots import Reading, Slot, as_line, variables_in
from d4r_installer.games.launchers import heroic
from d4r_installer.games.launchers.reading import items, load_yaml, member, read_yaml, string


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

    def _read(self, data: bytes) -> Reading:
        document = json.loads(decode(data or self._blank()))
        if not isinstance(document, dict) or not isinstance(document.get(self.key, {}), dict):
            raise ValueError("it does not hold a game's settings")
        settings = heroic.default_settings(self.file) | document.get(self.key, {})
        present = {
            self._FILE: bool(data),
            self.key: self.key in document,
            self._LIST: member(document, self.key, self._LIST) is not None,
        }
        pairs = items(settings, self._LIST)
        variables = {string(pair, "key"): string(pair, "value").strip('"') for pair in pairs}
        absent = tuple(name for name, there in present.items() if not there)
        wrappers = [string(wrapper, "exe") for wrapper in items(settings, "wrapperOptions")]
        return Reading(as_line(variables), absent, (*wrappers, string(settings, "beforeLaunchScriptPath")))

    def _written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        changes = _changes(variables_in(self._read(data).line), variables_in(line))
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

    def _read(self, data: bytes) -> Reading:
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
            as_line(variables),
            tuple(path[-1] for path in paths if member(document, *path) is None),
            tuple(map(unquote, " ".join(commands).split())),
        )

    def _written(self, data: bytes, line: str, made: Collection[str]) -> bytes:
        old, new = variables_in(self._read(data).line), variables_in(line)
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
    document = load(before)
    edit(document)
    return encode(rewritten(before, document, load))
