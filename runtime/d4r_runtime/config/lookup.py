"""From a name to its option, or to the reason why this package has none."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from d4r_base.errors import UsageError
from d4r_runtime.config.ini import Identity, fold, identity, split_name
from d4r_runtime.config.option import Option
from d4r_runtime.config.table import BOOLEAN, OPTIONS
from d4r_runtime.kinds import KINDS, Dialect, tags_where

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

_DEVELOPER_KEYS = {
    "launch": "protondir compatdatadir gameexe",
    "paths": "runtimedir vkd3ddir jitcachedir nativekerneldirfast nativekerneldirexact",
    "game": "engineini cvars",
    "optiscaler": "fpsoverlay fpsoverlaytype loglevel extra qualityratioquality qualityratiobalanced "
    "qualityratioperformance qualityratioultraperformance",
    "overlay": "mangohud mangohudconfig",
    "debug": "logdir",
}

# What to do about a key that only the other dialect has.
_COUNTERPARTS = {
    "Engine.ModelDir": "Use RayReconstruction.ModelDir.",
    "RayReconstruction.ModelDir": "The engine finds its models in d4r/engine.",
    "RayReconstruction.Enable": "Use RayReconstruction.Backend = off.",
    "Kernels.PreferAccuracy": "It has one kernel set for each GPU, and no accuracy set.",
}

# Windows' frame generation host reads its section by rules of its own.
_ON_WINDOWS: dict[str, dict[str, Any]] = {
    "FrameGeneration.Backend": {"if_invalid": "dlssg"},
    "FrameGeneration.Exact": {"words": BOOLEAN},
}


def options_for(dialect: Dialect, package: str | None = None) -> list[Option]:
    """The options that a dialect has, or that one kind of package honours."""
    return list(_index(dialect, package).values())


def known_option(dialect: Dialect, section: str, key: str, package: str | None = None) -> Option | None:
    if dialect == "shim" and fold(section) == "env" and _VARIABLE_NAME.fullmatch(key):
        return Option(f"Env.{key}", "text", "", key, "An environment variable for the game.")
    return _index(dialect, package).get(identity(section, key))


def find_option(dialect: Dialect, name: str, package: str | None = None) -> Option:
    """The option that a user named. One that the package would ignore is refused."""
    name = name.strip()
    if "." not in name and (
        guess := closest(name, [option.name for option in options_for(dialect, package)])
    ):
        raise UsageError(
            f"{name!r} lacks its section.", id="setting.bad-name", remedy=f"Did you mean {guess}?"
        )
    section, key = split_name(name)
    if option := known_option(dialect, section, key, package):
        return option
    ignored = why_ignored(dialect, section, key, package)
    raise UsageError(ignored.cause, id="setting.unknown", remedy=ignored.remedy)


class Ignored(NamedTuple):
    """Why a key has no effect, and the next step."""

    cause: str
    remedy: str
    mistyped: bool = False  # it resembles an option


def why_ignored(dialect: Dialect, section: str, key: str, package: str | None) -> Ignored:
    """For a key that is not one of this package's options."""
    wanted, name = identity(section, key), f"{section}.{key}"
    if wanted[0] == "env":
        if dialect == "hip":
            return Ignored(
                f"{package_name(dialect, package)} ignores [Env].", f"Set {key} in Windows instead."
            )
        return Ignored(f"{key!r} is not the name of an environment variable.", "Use letters, digits and _.")
    if elsewhere := next((option for option in OPTIONS if option.identity == wanted), None):
        step = _COUNTERPARTS.get(elsewhere.name, "Leave it out.")
        return Ignored(f"{package_name(dialect, package)} ignores {elsewhere.name}.", step)
    if wanted[1] in _DEVELOPER_KEYS.get(wanted[0], "").split():
        return Ignored(f"{name} belongs to d4r's developer scripts, and a game ignores it.", "Leave it out.")
    cause = f"{name} is not an option of d4r.ini."
    if guess := closest(name, [option.name for option in options_for(dialect, package)]):
        return Ignored(cause, f"Did you mean {guess}?", mistyped=True)
    return Ignored(cause, "`d4r-config list` shows the options.")


def package_name(dialect: Dialect, package: str | None = None) -> str:
    """The subject of a sentence: the package's title, wherever that can be told."""
    tags = _tags(dialect, package)
    return f"The {KINDS[tags[0]].title} package" if len(tags) == 1 else "This package"


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known `Section.Key` that a mistyped or misplaced one most likely means."""
    spellings = {fold(candidate): candidate for candidate in known}
    typed = fold(name[:200])
    keys = {candidate: candidate.partition(".")[2] for candidate in spellings}
    near_keys = difflib.get_close_matches(typed.rpartition(".")[2], set(keys.values()), n=1, cutoff=0.75)
    candidates = [candidate for candidate, key in keys.items() if key in near_keys]
    best = difflib.get_close_matches(typed, candidates, n=1, cutoff=0)
    return spellings[best[0]] if best else None


def _tags(dialect: Dialect, package: str | None) -> tuple[str, ...]:
    return (package,) if package else tags_where(lambda kind: kind.dialect == dialect)


@cache
def _index(dialect: Dialect, package: str | None) -> dict[Identity, Option]:
    tags = set(_tags(dialect, package))
    return {
        option.identity: _as_read_by(option, dialect, package)
        for option in OPTIONS
        if tags.intersection(option.packages)
    }


def _as_read_by(option: Option, dialect: Dialect, package: str | None) -> Option:
    """The hip dialect checks every value, and Windows has no Linux paths."""
    if dialect == "hip":
        return replace(option, unchecked=False)
    if package and KINDS[package].system == "windows":
        return replace(option, paths="windows", **_ON_WINDOWS.get(option.name, {}))
    return option
