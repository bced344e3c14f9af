"""Reading and changing the settings of a game."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError, UsageError
from d4r_installer.games.model import Game
from d4r_installer.settings.installation import FILES, File, Installation
from d4r_installer.settings.shortfalls import lacking
from d4r_installer.transaction import apply, edit, open_game, plan_amend
from d4r_runtime import config
from d4r_runtime.config.ini import Ini, fold
from d4r_runtime.config.lookup import SUGGESTION, closest
from d4r_runtime.config.writing import require_readable

Values = Mapping[str, str | None]
"""By `Section.Key`. None removes the key."""


class SettingsChange(NamedTuple):
    path: Path
    changed: bool
    values: dict[str, str | None]  # as the file now has them
    warnings: list[str]


def read_settings(install: Installation, file: File = "d4r") -> list[config.Setting]:
    data = _existing(install, file)
    if file == "d4r":
        return config.all_effective(data, install.dialect, install.environ, install.tag)
    ini, fault = Ini.parse(data), config.encoding_fault(data)
    if fault:
        raise D4rError(f"{install.file_path(file)} is {fault}. `d4r-install --repair` converts it.")
    last_lines = [(indexes[-1] + 1, ini.lines[indexes[-1]]) for indexes in ini.entries().values()]
    return [
        config.Setting(line.name, line.value or "auto", "default" if _is_auto(line.value) else "file", number)
        for number, line in last_lines
    ]


def read_setting(install: Installation, key: str, file: File = "d4r") -> config.Setting:
    data = _existing(install, file)
    if file == "d4r" and not _only_the_release_knows(install, key):
        option = config.find_option(install.dialect, key, install.tag)
        return config.effective(data, install.dialect, option.name, install.environ)
    if file == "d4r":
        value = config.get_value(data, key)
        return config.Setting(key, value or "auto", "file" if value else "default")
    settings = read_settings(install, file)
    if found := next((setting for setting in settings if fold(setting.key) == fold(key)), None):
        return found
    if config.get_value(install.shipped(file) or b"", key) is not None:
        return config.Setting(key, "auto", "default")
    raise UsageError(_not_in_optiscaler(key, data))


def validate_settings(install: Installation, file: File = "d4r") -> list[config.Issue]:
    data = _existing(install, file)
    if file == "optiscaler":
        return config.validate_optiscaler(data, install.shipped(file))
    return config.validate(data, install.dialect, install.tag, install.shipped(file))


def change_settings(
    game: Game, values: Values, file: File = "d4r", backup_root: Path | None = None
) -> SettingsChange:
    """Make all of the changes or none. They can be undone, and count as the player's edits."""
    return _change(game, file, backup_root, lambda install: (values, []))


def copy_settings(
    source: Game,
    destination: Game,
    keys: Iterable[str] = (),
    file: File = "d4r",
    backup_root: Path | None = None,
) -> SettingsChange:
    """Give a game another's values for these keys, or for all that are not about that game's own files."""
    origin, named = Installation(source), list(keys)
    require_readable(_existing(origin, file), str(origin.file_path(file)))
    origin.environ = {}  # a variable of this shell is no setting of that game's
    settings = [read_setting(origin, key, file) for key in named] or read_settings(origin, file)
    translate = _d4r_values if file == "d4r" else _optiscaler_values
    return _change(
        destination, file, backup_root, lambda install: translate(origin, install, settings, bool(named))
    )


def _change(
    game: Game,
    file: File,
    backup_root: Path | None,
    decide: Callable[[Installation], tuple[Values, list[str]]],
) -> SettingsChange:
    with open_game(game.folder, backup_root) as folder:
        install = Installation(game)
        path, current = install.file_path(file), _existing(install, file)
        if not install.is_inside(path):
            raise D4rError(f"{path} is outside the game, so a change could not be undone. Edit it by hand.")
        values, warnings = decide(install)
        data = _edited(install, file, current, values, warnings)
        if data != current:
            wish = edit(data, current, edited=True)
            warnings += apply(plan_amend(folder, {install.name_of(path): wish})).warnings
        recovered = folder.recovered.describe() if folder.recovered else []
    names = [_spelling(install, file, key) for key in values]
    warnings += _consequences(Installation(game), file, names)
    written = {name: config.get_value(data, name) for name in names}
    return SettingsChange(path, data != current, written, [*recovered, *warnings])


def _edited(install: Installation, file: File, data: bytes, values: Values, warnings: list[str]) -> bytes:
    require_readable(data, str(install.file_path(file)))
    if file == "optiscaler":
        known = data + b"\n" + (install.shipped(file) or b"")
        warnings += [_not_in_optiscaler(key, known) for key in values if config.get_value(known, key) is None]
        return config.set_values(data, {key: value and value.strip(" \t") for key, value in values.items()})
    unchecked = {key: value for key, value in values.items() if _only_the_release_knows(install, key)}
    warnings += [f"{key} is newer than this program, so its value was not checked." for key in unchecked]
    checked = {key: value for key, value in values.items() if key not in unchecked}
    return config.apply_settings(config.set_values(data, unchecked), install.dialect, checked, install.tag)


def _consequences(install: Installation, file: File, names: list[str]) -> list[str]:
    """What keeps the new values from taking effect."""
    if file == "optiscaler":
        kind, data = install.package, install.read(file) or b""
        faults = config.routing_faults(data, kind, install.root, install.shipped(file)) if kind else {}
        return [
            f"The game reaches d4r only with {key}={wanted}."
            for key, wanted in faults.items()
            if fold(key) in map(fold, names)
        ]
    overridden = [setting for name in names if (setting := install.settings.get(name))]
    warnings = [setting.note for setting in overridden if setting.source == "environment" and setting.note]
    shipped = install.shipped(file)
    for option in config.options_for(install.dialect, install.tag):
        if (
            option.recent
            and option.name in names
            and shipped
            and fold(option.key).encode() not in shipped.lower()
        ):
            warnings.append(f"This release's d4r.ini does not mention {option.name}, so it may ignore it.")
    return warnings + lacking(install, names)


def _d4r_values(
    origin: Installation, install: Installation, settings: list[config.Setting], named: bool
) -> tuple[Values, list[str]]:
    """Only values that differ are written. One that the destination cannot take is passed over, aloud."""
    wanted: dict[str, str | None] = {}
    options = {option.name: option for option in config.options_for(origin.dialect)}
    crossing = origin.dialect != install.dialect
    for setting in settings:
        option = options.get(setting.key)
        local = option is None or option.type == "path" or option.section == "FrameGeneration"
        # The dialects differ in their defaults, so only a choice crosses between them.
        unchosen = crossing and option is not None and setting.value == option.default
        if named or not (local or unchosen):
            wanted[setting.key] = setting.value
    skipped = []
    if crossing and wanted.keys() & config.RR_SWITCHES:
        wanted = {key: value for key, value in wanted.items() if key not in config.RR_SWITCHES}
        try:
            wanted |= config.rr_backend_settings(
                install.dialect, config.rr_backend(origin.ini, origin.dialect)
            )
        except UsageError as refusal:
            skipped.append(f"Not copied: {refusal}")
    values: dict[str, str | None] = {}
    for key, value in wanted.items():
        try:
            config.apply_settings(b"", install.dialect, {key: value}, install.tag)
        except UsageError as refusal:
            if named or key not in options or value != options[key].default:
                skipped.append(f"Not copied: {refusal}")
        else:
            if config.effective(install.ini, install.dialect, key).value != value:
                values[key] = value
    return values, skipped


def _optiscaler_values(
    origin: Installation, install: Installation, settings: list[config.Setting], named: bool
) -> tuple[Values, list[str]]:
    """Without names, what the player changed, leaving out paths and the keys that lead to d4r."""
    if named:
        return {setting.key: setting.value for setting in settings}, []
    shipped = Ini.parse(origin.shipped("optiscaler") or b"")
    released = {fold(line.name): fold(line.value) for line in shipped.lines if line.identity}
    routing = {fold(key) for kind in (origin.package, install.package) if kind for key in kind.routing}
    return {
        setting.key: setting.value
        for setting in settings
        if fold(setting.value) != released.get(key := fold(setting.key), "auto")
        and not (key in routing or key.endswith("path"))
    }, []


def _existing(install: Installation, file: File) -> bytes:
    data = install.read(file)
    if data is None:
        step = "`d4r-install --repair` restores it" if install.managed else "Install d4r with `d4r-install`"
        raise D4rError(f"{install.root} has no {FILES[file]}. {step}.")
    return data


def _only_the_release_knows(install: Installation, key: str) -> bool:
    shipped = {fold(line.name) for line in Ini.parse(install.shipped("d4r") or b"").lines if line.identity}
    known = {fold(option.name) for option in config.options_for(install.dialect)}
    return fold(key) in shipped - known and not fold(key).startswith("env.")


def _spelling(install: Installation, file: File, key: str) -> str:
    options = config.options_for(install.dialect) if file == "d4r" else []
    return next((option.name for option in options if fold(option.name) == fold(key.strip())), key.strip())


def _not_in_optiscaler(key: str, data: bytes) -> str:
    guess = closest(key, [line.name for line in Ini.parse(data).lines if line.identity])
    return f"OptiScaler.ini does not list {key}." + (f" {SUGGESTION} {guess}?" if guess else "")


def _is_auto(value: str) -> bool:
    return fold(value) in ("", "auto")
