"""Reading a game's settings, working out what another game should get of them, and the favourites."""

from collections.abc import Sequence
from dataclasses import replace

from d4r_base.errors import UsageError
from d4r_installer.desired.inis import unlisted
from d4r_installer.desired.options import Options
from d4r_installer.desired.saved import read_favourites, write_favourites
from d4r_installer.frames import FG_BACKEND, LIBRARIES
from d4r_installer.installation import Installation
from d4r_runtime import config
from d4r_runtime.config import fold
from d4r_runtime.kinds import INI, KINDS, OPTISCALER_INI


def existing(have: Installation, ini: str) -> bytes:
    """The bytes of a file that must be there."""
    data = have.ini(ini)
    if data is None:
        raise have.no_ini(ini)
    return data


def read_settings(have: Installation, ini: str = INI) -> list[config.Setting]:
    """Every setting of a file, with the value that the game ends up with."""
    data = existing(have, ini)
    if ini == INI:
        found = config.all_effective(data, have.dialect, have.environ, have.tag)
        if have.frame_way in LIBRARIES:  # OptiScaler's generators are chosen by this key too
            found = [
                each._replace(value=have.frame_way) if each.key == FG_BACKEND else each for each in found
            ]
        return found
    parsed = config.Ini.parse(config.as_utf8(data))
    last_lines = [(indexes[-1] + 1, parsed.lines[indexes[-1]]) for indexes in parsed.entries().values()]
    return [_plain(line.name, line.value)._replace(line=number) for number, line in last_lines]


def read_setting(have: Installation, key: str, ini: str = INI) -> config.Setting:
    """One of them. A key that the release's own file lists is known, even if we have not heard of it."""
    settings = read_settings(have, ini)
    if found := next((setting for setting in settings if fold(setting.key) == fold(key.strip())), None):
        return found
    data, shipped = existing(have, ini), config.Ini.parse(have.choices.shipped.get(ini, b""))
    if fold(key) in map(fold, shipped.values()):
        return _plain(key, config.get_value(data, key) or "")
    if ini == INI:
        return config.effective(
            data, have.dialect, config.find_option(have.dialect, key, have.tag).name, have.environ
        )
    message, remedy = unlisted(key, config.Ini.parse(data))
    raise UsageError(message, id="setting.unknown", remedy=remedy)


def copying(
    source: Installation, other: Installation, keys: Sequence[str], ini: str, options: Options
) -> Options:
    """The request that gives a game another's values: these, or all but those about its own files."""
    source.environ = {}  # a variable of this shell is no setting of that game's
    named = {setting.key: setting.value for setting in (read_setting(source, key, ini) for key in keys)}
    data, theirs = config.as_utf8(existing(source, ini)), existing(other, ini)
    if ini == OPTISCALER_INI:
        routing = {fold(key) for kind in (source.package, other.package) if kind for key in kind.routing}
        shipped = config.Ini.parse(source.choices.shipped.get(ini, b""))
        changed = {
            key: value
            for key, value in config.Ini.parse(data).values().items()
            if fold(value) != fold(shipped.get(key) or "auto")
            and fold(key) not in routing
            and not fold(key).endswith("path")
        }
        return replace(options, optiscaler=named or changed)
    # The dialects differ in their defaults, so only a choice crosses between them.
    crossing = source.dialect != other.dialect
    portable = {
        option.name
        for option in config.options_for(source.dialect, source.tag)
        if option.type != "path" and option.section != "FrameGeneration"
    }
    chosen = config.chosen_settings(data, source.dialect, b"" if crossing else theirs)
    values = named or {key: value for key, value in chosen.items() if key in portable}
    if crossing:
        values = config.for_any_dialect(values, data, source.dialect)
    return replace(options, settings=values, skip_unfit=True)


def for_any_game(key: str, value: str | None, ini: str) -> config.Assignment:
    """A setting in its usual spelling. One that no kind of package would take is refused."""
    if ini == OPTISCALER_INI:
        config.set_values(b"", {key.strip(): value})
        return key.strip(), value
    if way := Options(settings={key: value}).frame_way:
        return FG_BACKEND, value and way
    refusals = []
    for dialect in config.RR_BACKENDS:
        try:
            name = config.find_option(dialect, key).name
            values = config.edit_settings(b"", dialect, [(name, value)]).values
            return name, values.get(name, value and fold(value))
        except UsageError as refusal:
            refusals.append(refusal)
    raise min(refusals, key=lambda refusal: refusal.id == "setting.unknown")


def set_favourite(key: str, value: str | None, ini: str = INI) -> config.Assignment:
    """Have every later first install get a setting or, with None, no longer."""
    favourites = read_favourites()
    stored = next((name for name in favourites[ini] if fold(name) == fold(key.strip())), None)
    name, value = (stored, None) if stored and value is None else for_any_game(key, value, ini)
    if (
        ini == OPTISCALER_INI
        and value
        and any(fold(name) in map(fold, kind.routing) for kind in KINDS.values())
    ):
        message = f"{name} leads the game to d4r, so each package sets it."
        raise UsageError(message, id="setting.routing", remedy="Set it for one game, if you must.")
    favourites[ini].pop(stored or name, None)
    if value is not None:
        favourites[ini][name] = value
    write_favourites(favourites)
    return name, value


def _plain(key: str, value: str) -> config.Setting:
    return config.Setting(key, value or "auto", "default" if fold(value) in ("", "auto") else "file")
