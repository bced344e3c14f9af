"""A launch-options line as shell words. Edits leave the player's own words as they were typed."""

import itertools
import posixpath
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
      | \\. | [<>]& | &> | [^\s"'`\\;&|()]
    )++
    | (?P<separator> [;&|]++ )
    | (?P<stray> \S | \n )
    """,
    re.VERBOSE | re.DOTALL,
)
_PIECE = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)""", re.DOTALL)
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)
_NAME = re.compile(r"(?:(?<!\w)-u)?([A-Za-z_]\w*)")

# Wrappers that take `NAME=value` before their command.
_LIKE_ENV = re.compile(r"env|gamemoderun|mangohud")
# A variable written before one of these words does not reach the game.
_SHELL_WORD = re.compile(r"echo|printf|eval|set|source|time|if|then|else|elif|while|until|do|[.!{]")
# These can run the game's command as text, after an earlier command has rewritten it.
_INTERPRETER = re.compile(r"(ba|da|z)?sh|eval|xargs|source|\.")
_CLEARS_ENVIRONMENT = re.compile(
    r"\benv(\s+-[uC]\s+\S+|\s+-\S+)*?\s+(-[0v]*i\w*|-|--ignore-environment)\s|--clear-?env\b"
    r"|\b(exec\s+-c|sudo|doas|pkexec|su|systemd-run|flatpak-spawn)\s"
)

_Word = re.Match[str]


class Unmergeable(D4rError):
    """A line that is too unusual to edit without changing what it does. The message ends "because ..."."""

    id = "launch.unusual"


class AssignmentWord(NamedTuple):
    """A `NAME=value` word, and its place in the line."""

    name: str
    raw: str  # the value as typed, quotes included
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class LaunchLine:
    """What a line gives the game, and where more can be added."""

    text: str
    assignments: tuple[AssignmentWord, ...] = ()  # those that reach the game, in order
    insert_at: int | None = None  # where the game's command begins; None with no %command%
    indirect: bool = False  # the game is started from text, so only exported variables reach it
    words: tuple[str, ...] = ()  # all others that have a say in how the game starts

    def named(self, name: str) -> list[AssignmentWord]:
        """Every assignment to one variable."""
        return [assignment for assignment in self.assignments if assignment.name == name]

    def obscures(self, name: str) -> bool:
        """Whether a script, an `unset` or the like may have the last word on this variable."""
        return any(name in _NAME.findall(word) for word in self.words)

    def variables(self) -> dict[str, str]:
        """What the game is sure to see. A later assignment replaces an earlier one."""
        return {name: unquote(raw) for name, raw, _, _ in self.assignments if not self.obscures(name)}

    def assign(self, name: str, raw: str | None) -> "LaunchLine":
        """The line with a new value for this variable, or without its last assignment."""
        existing = self.named(name)
        if raw is None:
            return parse(_without(self.text, existing[-1])) if existing else self
        if not existing:
            return parse(self._with(f"{name}={raw}"))
        return parse(f"{self.text[: existing[-1].start]}{name}={raw}{self.text[existing[-1].end :]}")

    def once(self, name: str) -> "LaunchLine":
        """The line with only the last assignment to this variable."""
        text = self.text
        for assignment in reversed(self.named(name)[:-1]):
            text = _without(text, assignment)
        return parse(text)

    def _with(self, word: str) -> str:
        text, at = self.text, self.insert_at
        if at is None:  # Steam takes the whole line for the game's arguments
            return " ".join(filter(None, [word, COMMAND, text]))
        if not self.indirect:
            return f"{text[:at]}{word} {text[at:]}"
        if not self.assignments:
            return f"export {word}; {text}"
        at = self.assignments[-1].end
        return f"{text[:at]} {word}{text[at:]}"


def parse(text: str) -> LaunchLine:
    """Raises `Unmergeable` if what the game gets cannot be told from the text."""
    if COMMAND not in text.lower():
        return LaunchLine(text)
    commands = _commands(text)
    position = next(index for index, command in enumerate(commands) if any(map(_holds_game, command.words)))
    earlier, own, later = commands[:position], commands[position].words, commands[position + 1 :]
    holder = next(filter(_holds_game, own))
    first = next(word for word in own if word is holder or not _is_assignment(word))
    afterwards = [word for command in later for word in command.words]
    indirect = _is_indirect(own[own.index(first) : own.index(holder)], holder, afterwards)
    reaching = list(_exported(earlier))
    relevant = [word for command in earlier for word in command.words]
    if not (indirect or reaching):  # nothing is exported, so what other commands are given stays theirs
        relevant = [word for each in earlier for word in itertools.dropwhile(_is_assignment, each.words)]
    if indirect:
        relevant += [*own, *afterwards]
    else:
        reaching += _handed_on(own[: own.index(holder)])
        relevant += own[: own.index(holder) + 1]
    words = tuple(word[0] for word in relevant if word not in reaching)
    if _CLEARS_ENVIRONMENT.search(" ".join(words)):
        raise Unmergeable("they start the game through a program that clears its variables")
    assignments = tuple(AssignmentWord(*word[0].partition("=")[::2], *word.span()) for word in reaching)
    # New variables go after the leading ones and before any wrapper, which hands them on.
    return LaunchLine(text, assignments, first.start(), indirect, words)


def unquote(word: str) -> str:
    """A word without its quotes. Nothing in it is expanded."""
    return _PIECE.sub(lambda piece: piece[piece.lastindex or 0], word)


class _Command(NamedTuple):
    words: list[_Word]
    ending: str  # `;`, `&&` or their like; "" at the end of the line


def _commands(text: str) -> list[_Command]:
    if text.lower().count(COMMAND) > 1:
        raise Unmergeable(f"they have {COMMAND} more than once")
    commands: list[_Command] = []
    words: list[_Word] = []
    for word in _WORD.finditer(text):
        if word["stray"]:
            raise Unmergeable("they have brackets, a line break, or a quote that is never closed")
        if word[0].startswith("#") and COMMAND in text[word.start() :].lower():
            raise Unmergeable(f"their {COMMAND} is in a comment")
        if word["separator"]:
            commands.append(_Command(words, word[0]))
            words = []
        else:
            words.append(word)
    return [*commands, _Command(words, "")]


def _is_indirect(wrappers: list[_Word], holder: _Word, afterwards: list[_Word]) -> bool:
    return (
        any(_SHELL_WORD.fullmatch(_program(word)) for word in wrappers)
        or _is_assignment(holder)
        or any(mark in holder[0] for mark in ("$(", "`"))
        or (bool(wrappers) and any(_INTERPRETER.fullmatch(_program(word)) for word in afterwards))
    )


def _exported(commands: list[_Command]) -> Iterator[_Word]:
    """The assignments of each `export` that always runs, and in the line's own shell."""
    always_runs = True
    for words, ending in commands:
        exports = always_runs and bool(words) and words[0][0] == "export" and ending in (";", "&&")
        if exports:
            yield from filter(_is_assignment, words)
        always_runs = exports or ending in (";", "&")


def _handed_on(words: list[_Word]) -> Iterator[_Word]:
    """The assignments before a command. After most wrappers, one is only an argument."""
    assigns = True
    for word in words:
        if not _is_assignment(word):
            assigns = bool(_LIKE_ENV.fullmatch(_program(word)))
        elif assigns:
            yield word


def _without(text: str, assignment: AssignmentWord) -> str:
    before, after = text[: assignment.start], text[assignment.end :]
    if re.search(r"\bexport +$", before) and (ending := re.match(r" *(;|&&) ?", after)):
        return before.rstrip().removesuffix("export") + after[ending.end() :]
    if after.startswith(" "):
        return before + after[1:]
    return before.removesuffix(" ") + after


def _holds_game(word: _Word) -> bool:
    return COMMAND in word[0].lower()


def _is_assignment(word: _Word) -> bool:
    return bool(_ASSIGNMENT.fullmatch(word[0]))


def _program(word: _Word) -> str:
    return posixpath.basename(unquote(word[0]))
