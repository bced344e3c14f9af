"""One option: what it accepts, and how the game reads a value of it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from d4r_runtime.config.ini import Identity, fold, identity
from d4r_runtime.kinds import tags_where

ValueType = Literal["bool", "choice", "integer", "number", "path", "text"]

SHIM = tags_where(lambda kind: kind.dialect == "shim")
HIP = tags_where(lambda kind: kind.dialect == "hip")

_NUMBERS = {
    "integer": re.compile(r"[0-9]{1,20}"),
    "number": re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"),
}


@dataclass(frozen=True, slots=True)
class Option:
    name: str  # Section.Key
    type: ValueType
    default: str  # what `auto`, an empty value or a missing key gives; "auto" where the game decides
    variable: str | None
    help: str
    packages: tuple[str, ...] = SHIM  # the tags of the kinds that honour it
    choices: tuple[str, ...] = ()  # what a form offers
    words: Mapping[str, str] = field(default_factory=dict)  # other spellings, folded, and their meaning
    pattern: str | None = None  # further values that the game takes, as a regular expression
    minimum: float = 0
    maximum: float | None = None
    paths: Literal["windows", "linux"] = "windows"
    if_invalid: str | None = None  # what a bad value gives, where that is not the default
    unchecked: bool = False  # the game passes a bad value on as it is
    lower_case: bool = False
    sticky: bool = False  # a later line that asks for the default does not undo an earlier one
    boot: bool = False  # d4r_boot.dll reads it too, and takes the first line, inline comment and all
    advanced: bool = False  # releases leave it out of their file
    recent: bool = False  # older releases ignore it

    @property
    def section(self) -> str:
        return self.name.partition(".")[0]

    @property
    def key(self) -> str:
        return self.name.partition(".")[2]

    @property
    def identity(self) -> Identity:
        return identity(self.section, self.key)

    @property
    def accepts(self) -> str:
        """The values, in words."""
        if self.type in _NUMBERS:
            noun = "a whole number" if self.type == "integer" else "a number"
            upper = "up" if self.maximum is None else f"to {self.maximum:.0f}"
            return f"{noun} from {self.minimum:.0f} {upper}"
        if self.type == "path":
            return f"a {self.paths.title()} path"
        *others, last = (*self.choices, "a number") if self.pattern else self.choices or ("any text",)
        return f"{', '.join(others)} or {last}" if others else last

    def is_auto(self, text: str) -> bool:
        """Whether a value asks for the default. `[Env]` has no defaults."""
        return self.section != "Env" and fold(text) in ("", "auto")

    def read(self, text: str) -> str | None:
        """A value in its usual spelling, or None if the game does not accept it."""
        if self.is_auto(text):
            return self.default
        if self.type in _NUMBERS:
            return text if _NUMBERS[self.type].fullmatch(text) and self._in_range(float(text)) else None
        if not self.choices:
            return text
        word = text if self.lower_case else fold(text)
        known = {**{fold(choice): choice for choice in self.choices}, **self.words}
        return known.get(word) or (word if self.pattern and re.fullmatch(self.pattern, word) else None)

    def misread(self, text: str) -> str:
        """What the game makes of a value that it does not accept."""
        return text if self.unchecked else self.if_invalid or self.default

    def _in_range(self, number: float) -> bool:
        return math.isfinite(number) and self.minimum <= number <= (self.maximum or math.inf)
