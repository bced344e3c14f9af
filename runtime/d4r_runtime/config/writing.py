"""Setting options, with everything refused that the game would ignore or misread."""

from collections.abc import Mapping

from d4r_base.errors import D4rError, UsageError
from d4r_runtime.config.advice import value_fault
from d4r_runtime.config.encoding import MAX_BYTES, encoding_fault
from d4r_runtime.config.ini import Ini, fold, require_writable, set_values
from d4r_runtime.config.lookup import find_option, package_name
from d4r_runtime.kinds import Dialect

_ENABLE, _BACKEND = "RayReconstruction.Enable", "RayReconstruction.Backend"
RR_SWITCHES = (_ENABLE, _BACKEND)
RR_BACKENDS: dict[Dialect, dict[str, dict[str, str]]] = {
    "shim": {
        "off": {_ENABLE: "false"},
        "dlss": {_ENABLE: "auto", _BACKEND: "dlss"},
        "fsr": {_ENABLE: "auto", _BACKEND: "fsr"},
    },
    "hip": {choice: {_BACKEND: choice} for choice in ("off", "native", "fsr")},
}


def parse_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"{text!r} has no value. Write Section.Key=VALUE, as in DLSS.Model=M.")
    return name.strip(), value.strip(" \t")


def checked_setting(dialect: Dialect, name: str, value: str, package: str | None = None) -> tuple[str, str]:
    """A name and a value in the spelling that every reader of the file understands."""
    option = find_option(dialect, name, package)
    value = value.strip(" \t")
    require_writable(option.name, value)
    value = fold(value) if option.lower_case else value
    if fault := value_fault(option, value, dialect):
        raise UsageError(" ".join(fault))
    return option.name, "auto" if option.is_auto(value) else option.read(value) or value


def rr_backend_settings(dialect: Dialect, choice: str) -> dict[str, str]:
    """The keys that select a denoiser, or turn Ray Reconstruction off, in this dialect."""
    choices = RR_BACKENDS[dialect]
    if choice not in choices:
        raise UsageError(
            f"{package_name(dialect)} has no {choice!r} Ray Reconstruction. "
            f"Choose one of: {', '.join(choices)}."
        )
    return dict(choices[choice])


def requested_settings(
    dialect: Dialect,
    assignments: Mapping[str, str],
    prefer_accuracy: bool | None = None,
    rr_backend: str | None = None,
    package: str | None = None,
) -> dict[str, str]:
    """The installer's option flags as one checked set of keys and values."""
    wanted = list(assignments.items())
    # The hip dialect never prefers accuracy, so turning that off asks for nothing.
    if prefer_accuracy or (prefer_accuracy is not None and dialect == "shim"):
        wanted.append(("Kernels.PreferAccuracy", "true" if prefer_accuracy else "false"))
    if rr_backend:
        wanted += rr_backend_settings(dialect, rr_backend).items()
    settings: dict[str, str] = {}
    for request in wanted:
        name, value = checked_setting(dialect, *request, package)
        if rr_backend and (name, value, settings.get(name)) == (_ENABLE, "auto", "true"):
            continue  # a back end needs only that Ray Reconstruction is not off
        if settings.setdefault(name, value) != value:
            raise UsageError(
                f"The options set {name} to both {settings[name]} and {value}. Drop one of them."
            )
    return settings


def apply_settings(
    data: bytes, dialect: Dialect, settings: Mapping[str, str | None], package: str | None = None
) -> bytes:
    """The file with these options set, or removed for None. No other byte changes."""
    if not settings:
        return data
    require_readable(data, "d4r.ini")
    ini = Ini.parse(data)
    values: dict[str, str | None] = {}
    for name, value in settings.items():
        if value is not None:
            values.update([checked_setting(dialect, name, value, package)])
        elif "." in name and ini.occurrences(name):
            values[name] = None  # removing a mistyped key is how it is put right
        else:
            values[find_option(dialect, name, package).name] = None
    edited = set_values(data, values)
    if len(edited) >= MAX_BYTES:
        raise D4rError(
            "d4r.ini would be 1 MiB or larger, and the game ignores such a file. Shorten it first."
        )
    return edited


def require_readable(data: bytes, name: str) -> None:
    if fault := encoding_fault(data):
        raise D4rError(f"{name} is {fault}, so it cannot be edited. `d4r-install --repair` converts it.")
