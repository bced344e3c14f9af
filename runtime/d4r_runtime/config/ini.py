"""An INI editor that splits lines as the game does and keeps every byte that it is not asked to change."""

import functools
import re
import string
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from d4r_base.errors import UsageError

BLANKS = " \t\r"
Identity = tuple[str, str]
"""A section and a key, folded so that two spellings of one setting compare equal."""

_BOM = "\ufeff"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_INLINE_COMMENT = re.compile(r"(?<=[ \t])[;#]")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_NAME = re.compile(r"[^\x00-\x20\x7f=\[\];#](?:[^\x00-\x1f\x7f=\[\];#]*[^\x00-\x20\x7f=\[\];#])?")
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold(text: str) -> str:
    """Lower case for ASCII alone, which is all that the game folds."""
    return text.translate(_LOWER)


def split_name(name: str) -> tuple[str, str]:
    section, _, key = name.partition(".")
    if not (_NAME.fullmatch(section) and _NAME.fullmatch(key)):
        remedy = "Write Section.Key, as in DLSS.Model."
        raise UsageError(f"{name!r} is not a setting's name.", id="setting.bad-name", remedy=remedy)
    return section, key


@functools.lru_cache(maxsize=2**12)  # every look-up asks this of every line
def identity(section: str, key: str) -> Identity:
    """`[Env]` holds the names of environment variables, and those keep their case."""
    return fold(section), key if fold(section) == "env" else fold(key)


class Line(NamedTuple):
    """One line with its ending. An entry's value is `text[start:end]`."""

    text: str
    role: Literal["blank", "comment", "section", "entry", "junk"]
    section: str | None
    key: str = ""
    start: int = 0
    end: int = 0

    @property
    def value(self) -> str:
        return self.text[self.start : self.end]

    @property
    def comment(self) -> str:
        """An entry's inline comment."""
        return self.text[self.end :].strip(BLANKS + "\n") if self.role == "entry" else ""

    @property
    def name(self) -> str:
        return f"{self.section}.{self.key}"

    @property
    def identity(self) -> Identity | None:
        """None unless this line sets something. Entries above the first section do not."""
        if self.role != "entry" or self.section is None:
            return None
        return identity(self.section, self.key)

    def with_value(self, value: str) -> str:
        """This entry's text with another value."""
        head, tail = self.text[: self.start], self.text[self.end :]
        if value and not self.value:
            head += " " if head.endswith(" =") else ""
            tail = f" {tail}" if tail.startswith((";", "#")) else tail
        if self.value and not value and not tail.strip():
            head = head.rstrip(" ")
        return head + value + tail


@dataclass(frozen=True, slots=True)
class Ini:
    """A parsed file. `bytes(Ini.parse(data)) == data` for any data."""

    bom: str
    lines: tuple[Line, ...]

    @staticmethod
    @functools.lru_cache(16)  # a plan asks the same few files for one key after another
    def parse(data: bytes) -> "Ini":
        text = data.decode(errors="surrogateescape")
        bom = _BOM if text.startswith(_BOM) else ""
        lines: list[Line] = []
        for raw in _LINE.findall(text, len(bom)):
            lines.append(_parse_line(raw, lines[-1].section if lines else None))
        return Ini(bom, tuple(lines))

    def __bytes__(self) -> bytes:
        return self.assemble([line.text for line in self.lines])

    @property
    def newline(self) -> str:
        """The ending that most lines have."""
        ended = [line.text for line in self.lines if line.text.endswith("\n")]
        return "\r\n" if 2 * sum(text.endswith("\r\n") for text in ended) > len(ended) else "\n"

    def entries(self) -> dict[Identity, list[int]]:
        """For each setting, the indexes of the lines that set it."""
        found: dict[Identity, list[int]] = {}
        for index, line in enumerate(self.lines):
            if setting := line.identity:
                found.setdefault(setting, []).append(index)
        return found

    def values(self) -> dict[str, str]:
        """The last value of each setting, by `Section.Key`. A name that could not be set is left out."""
        last = (self.lines[indexes[-1]] for indexes in self.entries().values())
        return {line.name: line.value for line in last if _settable(line)}

    def occurrences(self, name: str) -> list[Line]:
        wanted = identity(*split_name(name))
        return [line for line in self.lines if line.identity == wanted]

    def get(self, name: str) -> str | None:
        """The last value that the file gives a setting."""
        found = self.occurrences(name)
        return found[-1].value if found else None

    def section_end(self, section: str) -> int | None:
        """The index of the line that a new key follows.

        It lies in the section's first block, since the Win32 profile API searches no other.
        """
        end = None
        for index, line in enumerate(self.lines):
            if line.role == "section" and end is not None:
                break
            if line.role in ("section", "entry") and fold(line.section or "") == fold(section):
                end = index
        return end

    def assemble(self, texts: list[str]) -> bytes:
        """A file in this one's style. A line that lacks an ending gets one, unless it is the last."""
        *body, last = [text for text in texts if text] or [""]
        newline = self.newline
        ended = "".join(text if text.endswith("\n") else text + newline for text in body)
        return (self.bom + ended + last).encode(errors="surrogateescape")


def get_value(data: bytes, name: str) -> str | None:
    return Ini.parse(data).get(name)


def differences(old: bytes, new: bytes) -> dict[str, str | None]:
    """The values that `set_values` needs to give `old` the settings of `new`."""
    before, after = Ini.parse(old).values(), Ini.parse(new).values()
    had, has = ({fold(name): value for name, value in side.items()} for side in (before, after))
    changed: dict[str, str | None] = {
        name: value
        for name, value in after.items()
        if had.get(fold(name)) != value and not _unwritable(name, value)
    }
    return changed | {name: None for name in before if fold(name) not in has}


def set_values(data: bytes, values: Mapping[str, str | None]) -> bytes:
    """Set each key, or remove it for None.

    Every duplicate of a key changes, because some readers take the first and others the last.
    """
    for name, value in values.items():
        require_writable(name, value or "")
        ini = Ini.parse(data)
        data = ini.assemble(list(_without(ini, name)) if value is None else _with(ini, name, value))
    return data


def require_writable(name: str, value: str) -> None:
    """Refuse a value that would not be read back as it was given."""
    if cause := _unwritable(name, value):
        message = f"{name} cannot be set to {value!r}: {cause}, and INI files have no quoting."
        raise UsageError(message, id="setting.unwritable", remedy="Choose another value.")


def _settable(line: Line) -> bool:
    section = line.section or ""
    return "." not in section and bool(_NAME.fullmatch(section) and _NAME.fullmatch(line.key))


def _unwritable(name: str, value: str) -> str | None:
    if _CONTROL.search(value):
        return "it holds a line break or another control character"
    if _INLINE_COMMENT.search(f" {value}"):
        return "a ; or # at its start or after a space begins a comment"
    if value != value.strip(BLANKS):
        return "spaces at either end are dropped"
    if any(0xD800 <= ord(letter) <= 0xDFFF for letter in name + value):
        return "it is not valid Unicode"
    return None


def _parse_line(text: str, section: str | None) -> Line:
    body = text.removesuffix("\n")
    trimmed = body.strip(BLANKS)
    if not trimmed:
        return Line(text, "blank", section)
    if trimmed[0] in ";#":
        return Line(text, "comment", section)
    if trimmed[0] == "[":
        return Line(text, "section", trimmed[1:].partition("]")[0].strip(BLANKS))
    key, equals, rest = body.partition("=")
    if not equals:
        return Line(text, "junk", section)
    comment = _INLINE_COMMENT.search(rest)
    field = rest[: comment.start()] if comment else rest.rstrip("\r")
    start = len(key) + 1 + len(field) - len(field.lstrip(BLANKS))
    return Line(text, "entry", section, key.strip(BLANKS), start, start + len(field.strip(BLANKS)))


def _without(ini: Ini, name: str) -> Iterator[str]:
    unwanted = identity(*split_name(name))
    for line in ini.lines:
        if line.identity != unwanted:
            yield line.text
        elif line.comment:
            yield line.text[line.end :].lstrip(BLANKS)


def _with(ini: Ini, name: str, value: str) -> list[str]:
    section, key = split_name(name)
    wanted = identity(section, key)
    texts = [line.with_value(value) if line.identity == wanted else line.text for line in ini.lines]
    if ini.occurrences(name):
        return texts
    entry = f"{key}{_separator(ini)}{value}".rstrip(" ") + ini.newline
    end = ini.section_end(section)
    if end is None:
        gap = ini.newline if ini.lines and ini.lines[-1].role != "blank" else ""
        return [*texts, gap, f"[{section}]{ini.newline}", entry]
    examples = (index for index, line in enumerate(ini.lines) if _commented_out(line) == wanted)
    place = next(examples, end) + 1
    return [*texts[:place], entry, *texts[place:]]


def _separator(ini: Ini) -> str:
    """`=` as the file's first entry spaces it."""
    first = next((line for line in ini.lines if line.role == "entry"), None)
    return "=" if first and first.text.lstrip(BLANKS).startswith(f"{first.key}=") else " = "


def _commented_out(line: Line) -> Identity | None:
    """The setting that a comment such as `; Wmma = true` shows."""
    if line.role != "comment":
        return None
    return _parse_line(line.text.lstrip(BLANKS + ";#"), line.section).identity
