"""What is wrong with a value: what the game would make of it, and what to write instead."""

import re
import unicodedata

from d4r_runtime.config.ini import fold
from d4r_runtime.config.lookup import options_for
from d4r_runtime.config.option import Option
from d4r_runtime.kinds import Dialect

_QUOTES = "\"'\u201c\u201d\u2018\u2019"
_INVISIBLE = "\u00a0\u200b\u202f\u3000\ufeff\x00\x1a"
_EXPANSION = re.compile(r"%\w+%|^\$[A-Za-z_{]")
_DRIVE = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_SYNONYMS = {"yes": "true", "enabled": "true", "no": "false", "disabled": "false"}

# Values that mean something in the other dialect.
_TRAPS: dict[tuple[Dialect, str, str], tuple[str, str]] = {
    ("shim", "RayReconstruction.Backend", "off"): (
        "leaves Ray Reconstruction on, since this package reads it as dlss",
        "Set RayReconstruction.Enable = false instead.",
    ),
    ("hip", "RayReconstruction.Backend", "dlss"): (
        "turns Ray Reconstruction off, since this package has no such back end",
        "Use native or fsr.",
    ),
    **{
        ("shim", "Debug.Log", level): (
            f"makes this package log to a file called {level}, since Log is a path here",
            "Remove the key, or name a file.",
        )
        for level in ("normal", "verbose")
    },
}


def value_fault(option: Option, text: str, dialect: Dialect, *, in_file: bool) -> tuple[str, str] | None:
    """The cause and the remedy, if the game would not do what the value seems to say.

    What the game makes of a value that is not valid is said only once it is `in_file`.
    """
    fault = (
        _TRAPS.get((dialect, option.name, fold(text)))
        or _rejected(option, text, in_file)
        or _quoted(text)
        or _bad_path(option, text, dialect)
        or _bad_variable(option)
    )
    return fault and (f"{option.name} = {_shortened(text)} {fault[0]}.", fault[1])


def nearly(text: str, *keywords: str) -> str | None:
    """The keyword that a value would be but for a full stop, wide letters or invisible characters."""
    plain = fold(unicodedata.normalize("NFKC", text)).strip(f"{_INVISIBLE} .")
    return plain if plain in keywords and plain != fold(text) else None


def _rejected(option: Option, text: str, in_file: bool) -> tuple[str, str] | None:
    if option.read(text) is not None:
        return None
    effect = "passes it on unchecked" if option.unchecked else f"reads it as {option.misread(text)}"
    outcome = f", so the game {effect}" if in_file else ""
    bare = text.strip(_QUOTES)
    corrections = (
        (bare, "has quotes, which count as part of the value"),
        (text.replace(",", "."), "has a decimal comma"),
        (text.strip(_INVISIBLE + " "), "has an invisible character"),
        (re.split("[;#]", text)[0], "has a comment with no space before it"),
        (fold(text), "is not in lower case"),
        (_SYNONYMS.get(fold(bare), ""), "is not a word that this key knows"),
    )
    for corrected, cause in corrections:
        if corrected and (meant := option.read(corrected)):
            return f"{cause}{outcome}", f"Write {meant}."
    return f"is not valid{outcome}", f"Use {option.accepts}."


def _quoted(text: str) -> tuple[str, str] | None:
    if len(text) > 1 and text[0] in _QUOTES and text[-1] in _QUOTES:
        return "has quotes, which count as part of the value", f"Write {text[1:-1] or 'nothing after the ='}."
    return None


def _bad_path(option: Option, text: str, dialect: Dialect) -> tuple[str, str] | None:
    if option.type != "path":
        return None
    if nearly(text, "auto"):
        return "is not quite auto, so the game takes it for a path", "Write auto."
    if _EXPANSION.search(text):
        return "names a variable, which the game does not expand", "Write the path in full."
    if option.paths == "linux" and _DRIVE.match(text):
        return "is a Windows path, and this key takes a Linux one", "Start it with / or ~/."
    if option.paths == "windows" and dialect == "shim" and text.startswith(("/", "~/")):
        return (
            "is read as a path inside the d4r folder, since this key takes a Windows path",
            "Start it with a drive letter; under Proton, / is Z:\\.",
        )
    return None


def _bad_variable(option: Option) -> tuple[str, str] | None:
    if option.section != "Env":
        return None
    if fold(option.key).startswith("d4r_") and not option.key.isupper():
        return (
            "is not one of d4r's variables, since letter case counts in [Env]",
            f"Write {option.key.upper()}.",
        )
    for named in options_for("shim"):
        # Not so for `auto`, NativeKernels = off, Model = game or a key that the file lacks.
        always_set = named.default != "auto" and not named.if_invalid and not named.advanced
        if named.variable == option.key and always_set:
            return f"has no effect, since {named.name} sets that variable first", f"Set {named.name} instead."
    return None


def _shortened(text: str) -> str:
    shown = text if text.isprintable() else ascii(text)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."
