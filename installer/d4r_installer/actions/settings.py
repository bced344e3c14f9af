"""Reading a game's settings, and working out what another game should get of them."""

from collections.abc import Sequence
from dataclasses import replace

from d4r_base.errors import UsageError
from d4r_installer.desired.inis import unlisted
from d4r_installer.desired.options import Options
from d4r_installer.installation import Installation
from d4r_runtime import config
from d4r_runtime.config import fold
from d4r_runtime.kinds import INI, OPTISCALER_INI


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
        return config.all_effective(data, have.dialect, have.environ, have.tag)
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


def _plain(key: str, value: str) -> config.Setting:
    return config.Setting(key, value or "auto", "default" if fold(value) in ("", "auto") else "file")
