"""A launch-options line as shell words. Edits leave the player's own words as they were typed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from d4r_base.errors import D4rError

COMMAND = "%command%"
OVERRIDES = "WINEDLLOVERRIDES"

_WORD = re.compile(
    r"""
    (?: \$\( [^()]*+ \) | `[^`]*+`                           # a command's output
      | " (?: \$\( [^()]*+ \) | [^"\\] | \\. )*+ " | '[^']*+'  # quoted
      | \\. | [^\s"'`\\;&|()]
    )++
    | [;&|]++
    | (?P<stray> \S )
    """,
    re.VERBOSE | re.DOTALL,
)
_PIECE = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)""", re.DOTALL)
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)


class Unmergeable(D4rError):
    """A line that is too unusual to edit without changing what it does."""


class Assignment(NamedTuple):
    name: str
    raw: str  # the value as typed, quotes included
    start: int
    end: int

    @property
    def value(self) -> str:
        return _PIECE.sub(lambda piece: piece[piece.lastindex or 0], self.raw)


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    assignments: tuple[Assignment, ...] = ()  # those that reach the game, in order
    insert_at: int | None = None  # where the game's command begins; None with no %command%

    def named(self, name: str) -> list[Assignment]:
        return [assignment for assignment in self.assignments if assignment.name == name]

    def variables(self) -> dict[str, str]:
        """What the game sees: a later assignment replaces an earlier one."""
        return {assignment.name: assignment.value for assignment in self.assignments}

    def assign(self, name: str, raw: str | None) -> "Line":
        """The line with this variable set exactly once, or not at all."""
        text, existing = self.text, self.named(name)
        if raw is not None and existing:
            last = existing.pop()
            text = f"{text[: last.start]}{name}={raw}{text[last.end :]}"
        elif raw is not None and self.insert_at is None:
            # With no %command%, Steam takes the whole line for the game's arguments.
            text = f"{name}={raw} {COMMAND} {text}" if text else f"{name}={raw} {COMMAND}"
        elif raw is not None:
            text = f"{text[: self.insert_at]}{name}={raw} {text[self.insert_at :]}"
        for assignment in reversed(existing):
            text = text[: assignment.start] + text[assignment.end :].removeprefix(" ")
        return parse(text)


def parse(text: str) -> Line:
    if COMMAND not in text.lower():
        return Line(text)
    words = list(_WORD.finditer(text))
    if any(word["stray"] for word in words):
        raise Unmergeable("they have nested brackets, or a quote that is never closed")
    holders = [index for index, word in enumerate(words) if COMMAND in word[0].lower()]
    if len(holders) > 1:
        raise Unmergeable(f"they have {COMMAND} more than once")
    command = words[holders[0]]
    if command[0].strip("\"'").lower() != COMMAND and re.search(r"\b[A-Z][A-Z0-9_]*=", command[0]):
        raise Unmergeable(f"they set variables inside the quotes around {COMMAND}")
    *earlier, own = _commands(words[: holders[0]])
    exported = [word for words in earlier if words and words[0][0] == "export" for word in words]
    assignments = tuple(
        Assignment(match[1], match[2], *word.span())
        for word in (*exported, *own)
        if (match := _ASSIGNMENT.fullmatch(word[0]))
    )
    # New variables go after the leading ones and before any wrapper, which hands them on.
    first = next((word for word in own if not _ASSIGNMENT.fullmatch(word[0])), command)
    return Line(text, assignments, first.start())


def _commands(words: list[re.Match[str]]) -> Iterator[list[re.Match[str]]]:
    """The words of each command between `;`, `&&` and their like."""
    current: list[re.Match[str]] = []
    for word in words:
        if word[0][0] in ";&|":
            yield current
            current = []
        else:
            current.append(word)
    yield current
