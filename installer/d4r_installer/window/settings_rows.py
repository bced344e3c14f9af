"""Settings as rows, made from the option table. A change takes effect as it is made."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import groupby
from typing import NamedTuple

from d4r_installer.desired.saved import read_favourites, saved_inis
from d4r_installer.frames import FG_BACKEND, way_in
from d4r_installer.games.game import Game
from d4r_installer.installation import Installation
from d4r_installer.window.rows import Control, Row, button, options, setting, switch
from d4r_runtime import config
from d4r_runtime.kinds import INI, OPTISCALER_INI, Dialect

Setter = Callable[[str, str], object]
"""Takes a setting's name and its new value."""

# The settings that most players change, with their titles. The others go by their keys.
_EVERYDAY = {
    "DLSS.Model": "Model",
    "Kernels.PreferAccuracy": "Prefer accuracy",
    config.RR_BACKEND: "Ray Reconstruction",
}
_DENOISER = "Whose denoiser runs in games that offer it, if any."
_FRAMES = "Adds generated frames between the rendered ones."
_LABELS = {"dlss": "DLSS", "fsr": "FSR", "hip": "HIP"}
_WAY_LABELS = {"off": "Off", "dlssg": "DLSS", "fsrfg": "FSR", "xefg": "XeSS"}


class Form(NamedTuple):
    """The values of one game, or of several: then a setting in which they differ has none."""

    values: Mapping[str, str]
    dialect: Dialect = "shim"
    tag: str | None = None


class Sections(NamedTuple):
    """Which sections of the advanced settings are open."""

    open: Collection[str]
    toggle: Callable[[str], object]


def form_of(have: Installation) -> Form:
    """A game's settings, as it reads them."""
    return Form(
        _values(have.ini() or b"", have.dialect) | {FG_BACKEND: have.frame_way}, have.dialect, have.tag
    )


def saved_settings(game: Game) -> dict[str, str]:
    """Those that the game's next install takes over from its last uninstall."""
    earlier, inis = saved_inis(game)
    ini, dialect = inis.get(INI, b""), earlier.dialect
    chosen = config.chosen_settings(ini, dialect, earlier.shipped.get(INI, b"")) if ini else {}
    values = {key: value for key, value in config.for_any_dialect(chosen, ini, dialect).items() if value}
    if way := way_in(ini, inis.get(OPTISCALER_INI, b"")):
        values[FG_BACKEND] = way
    return values


def form_before_install(saved: Mapping[str, str], planned: Mapping[str, str]) -> Form:
    """What a first install gets: the favourites, then the game's `saved` settings, then the `planned`."""
    given = {**read_favourites()[INI], **saved}
    data = config.edit_settings(b"", "shim", given.items(), skip_unfit=True).data
    return Form({**_values(data, "shim"), FG_BACKEND: given.get(FG_BACKEND, "off"), **planned})


def shared(forms: list[Form]) -> Form:
    """What several games agree on."""
    first = forms[0]
    agreed = [item for item in first.values.items() if all(item in form.values.items() for form in forms)]
    return first._replace(values=dict(agreed))


def everyday_rows(form: Form, change: Setter, obstacles: Mapping[str, str]) -> list[Row]:
    """A way of frame generation that has an obstacle is not offered."""
    known = {option.name: option for option in config.options_for(form.dialect, form.tag)}
    rows = [_row(known[name], title, form, change) for name, title in _EVERYDAY.items() if name in known]
    chosen = form.values.get(FG_BACKEND)
    labels = {way: label for way, label in _WAY_LABELS.items() if way not in obstacles or way == chosen}
    hint = f"{_FRAMES} {obstacles.get('dlssg', 'DLSS needs a further download.')}"
    return [*rows, setting("Frame generation", hint, *options(labels, chosen, partial(change, FG_BACKEND)))]


def other_rows(form: Form, change: Setter, sections: Sections) -> list[Row]:
    """All the rest, in sections that open."""
    rows = [Row("Advanced", "Most games need none of these.", "heading")]
    known = config.options_for(form.dialect, form.tag)
    rest = [option for option in known if option.name not in (*_EVERYDAY, FG_BACKEND)]
    for section, group in groupby(rest, lambda option: option.section):
        is_open = section in sections.open
        toggle = button("Hide" if is_open else "Show", partial(sections.toggle, section))
        rows.append(Row(section, style="accent" if is_open else "plain", controls=(toggle,)))
        rows += [_row(option, option.key, form, change) for option in group if is_open]
    return rows


def _values(data: bytes, dialect: Dialect) -> dict[str, str]:
    return config.effective_values(data, dialect) | {config.RR_BACKEND: config.rr_backend(data, dialect)}


def _row(option: config.Option, title: str, form: Form, change: Setter) -> Row:
    value, give = form.values.get(option.name), partial(change, option.name)
    if option.type == "bool":
        return setting(title, option.help, switch(value == "true", lambda on: give(str(on).lower())))
    if not option.choices:
        hint = f"{option.help} It takes {option.accepts}, or auto. Enter saves it."
        return setting(title, hint, Control("entry", value or "", lambda text: give(text or "auto")))
    choices, hint = option.choices, option.help
    if option.name == config.RR_BACKEND:  # as in the command, this also stands for the shim's separate switch
        choices, hint = tuple(config.RR_BACKENDS[form.dialect]), _DENOISER
    labels = {
        choice: _LABELS.get(choice, choice.capitalize()) for choice in (*choices, *filter(None, [value]))
    }
    return setting(title, hint, *options(labels, value, give))
