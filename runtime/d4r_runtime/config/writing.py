"""Setting options, with everything refused that the game would ignore or misread."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from d4r_base.errors import D4rError, UsageError
from d4r_runtime.config.advice import value_fault
from d4r_runtime.config.encoding import MAX_BYTES, as_utf8
from d4r_runtime.config.ini import Ini, fold, require_writable, set_values
from d4r_runtime.config.lookup import find_option, options_for, package_name
from d4r_runtime.config.reading import effective_values, rr_backend
from d4r_runtime.kinds import Dialect

_ENABLE, RR_BACKEND = "RayReconstruction.Enable", "RayReconstruction.Backend"

RR_BACKENDS: dict[Dialect, dict[str, dict[str, str]]] = {
    "shim": {"off": {_ENABLE: "false"}, "dlss": {RR_BACKEND: "dlss"}, "fsr": {RR_BACKEND: "fsr"}},
    "hip": {choice: {RR_BACKEND: choice} for choice in ("off", "native", "fsr")},
}
"""How each dialect writes a choice of denoiser."""

Assignment = tuple[str, str | None]
"""`Section.Key` and its value. None removes the key."""


class Edit(NamedTuple):
    """A file after a change of settings."""

    data: bytes
    values: dict[str, str | None]  # what was written, in the file's spelling
    warnings: list[str]


def parse_assignment(text: str) -> tuple[str, str]:
    """`Section.Key=VALUE`, split at the first equals sign."""
    name, equals, value = text.partition("=")
    if not equals:
        remedy = "Write Section.Key=VALUE, as in DLSS.Model=M."
        raise UsageError(f"{text!r} has no value.", id="setting.no-value", remedy=remedy)
    return name.strip(), value.strip(" \t")


def edit_settings(
    data: bytes,
    dialect: Dialect,
    assignments: Iterable[Assignment],
    package: str | None = None,
    shipped: bytes | None = None,
    *,
    skip_unfit: bool = False,
) -> Edit:
    """Change d4r.ini for a player. No other byte changes, unless the game could not read the file.

    `shipped` is the release's own file, which may know newer keys than we do. With `skip_unfit`, a
    setting that this package cannot take is named and passed over.
    """
    data = as_utf8(data)
    ini, released = Ini.parse(data), Ini.parse(shipped or b"").values()
    options = {fold(option.name): option for option in options_for(dialect)}
    newer = {fold(name): name for name in released if fold(name) not in options and fold(name[:4]) != "env."}
    values: dict[str, str | None] = {}
    warnings = []
    for name, value in assignments:
        try:
            if unknown := newer.get(fold(name.strip())):
                checked: Mapping[str, str | None] = {unknown: value}
                warnings.append(f"{unknown} is newer than this program, so its value was not checked.")
            else:
                checked = _checked(ini, dialect, name, value, package)
        except UsageError as refusal:
            if not skip_unfit:
                raise
            warnings.append(f"Passed over: {refusal}")
            continue
        for key, text in checked.items():
            if values.setdefault(key, text) != text:
                message = f"{key} is given two values, both {values[key]} and {text}."
                raise UsageError(message, id="setting.two-values", remedy="Drop one of them.")
    if values.get(RR_BACKEND) and dialect == "shim" and rr_backend(data, dialect) == "off":
        values.setdefault(_ENABLE, "auto")  # whoever chooses a denoiser wants it to run
    for key in values:
        option = options.get(fold(key))
        if shipped and option and option.recent and fold(option.key).encode() not in shipped.lower():
            warnings.append(f"This release's d4r.ini does not mention {key}, so it may ignore it.")
    edited = set_values(data, values)
    if values and len(edited) >= MAX_BYTES:
        message = "d4r.ini would be 1 MiB or larger, and the game ignores such a file."
        raise D4rError(message, id="ini.too-large", remedy="Shorten it first.")
    return Edit(edited, values, warnings)


def chosen_settings(data: bytes, dialect: Dialect, base: bytes) -> dict[str, str]:
    """The values by which a file differs from `base`."""
    unchosen = effective_values(base, dialect)
    return {
        key: value for key, value in effective_values(data, dialect).items() if value != unchosen.get(key)
    }


def for_any_dialect(values: Mapping[str, str], data: bytes, dialect: Dialect) -> dict[str, str]:
    """Values of the file `data`, with its switches for Ray Reconstruction as one choice of back end."""
    others = {key: value for key, value in values.items() if key not in (_ENABLE, RR_BACKEND)}
    return others if others == values else others | {RR_BACKEND: rr_backend(data, dialect)}


def _checked(
    ini: Ini, dialect: Dialect, name: str, value: str | None, package: str | None
) -> Mapping[str, str | None]:
    """The keys to write, in the spelling that every reader of the file understands."""
    if value is None and "." in name and (lines := ini.occurrences(name.strip())):
        return {lines[-1].name: None}  # removing a mistyped key is how it is put right
    option = find_option(dialect, name, package)
    if value is None:
        return {option.name: None}
    value = value.strip(" \t")
    require_writable(option.name, value)
    if option.name == RR_BACKEND and any(fold(value) in choices for choices in RR_BACKENDS.values()):
        if fold(value) not in RR_BACKENDS[dialect]:
            raise UsageError(
                f"{package_name(dialect)} has no {fold(value)!r} Ray Reconstruction.",
                id="setting.bad-value",
                remedy=f"Set {RR_BACKEND} to one of: {', '.join(RR_BACKENDS[dialect])}.",
            )
        return RR_BACKENDS[dialect][fold(value)]
    value = fold(value) if option.lower_case else value
    if fault := value_fault(option, value, dialect, in_file=False):
        raise UsageError(fault[0], id="setting.bad-value", remedy=fault[1])
    return {option.name: "auto" if option.is_auto(value) else option.read(value) or value}
