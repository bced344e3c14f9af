"""Everything in an INI file that the game would skip or misread without a word."""

import re
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import Literal, NamedTuple

from d4r_runtime.config.advice import nearly, value_fault
from d4r_runtime.config.encoding import MAX_BYTES, as_utf8, encoding_fault
from d4r_runtime.config.ini import Identity, Ini, Line, fold
from d4r_runtime.config.lookup import closest, known_option, why_ignored
from d4r_runtime.config.option import Option
from d4r_runtime.config.reading import effective
from d4r_runtime.kinds import KINDS, Dialect

MAX_ISSUES = 100

_SEEMS_AN_ENTRY = re.compile(r"[ \t]*([A-Za-z]\w*)[ \t]*:[ \t]*(\S+)")


class Issue(NamedTuple):
    line: int | None
    severity: Literal["problem", "note"]
    message: str
    remedy: str

    def place(self, file: str) -> str:
        return f"{file}, line {self.line}" if self.line else file


_Numbered = list[tuple[int, Line]]


def validate(
    data: bytes, dialect: Dialect, package: str | None = None, shipped: bytes | None = None
) -> list[Issue]:
    """The issues of a d4r.ini, by line. `shipped`, the release's copy, may have keys that are new to us."""
    return _validate(data, partial(_d4r_setting, dialect, package, Ini.parse(shipped or b"").entries()))


def validate_optiscaler(data: bytes, shipped: bytes | None = None) -> list[Issue]:
    """The issues of an OptiScaler.ini. The release's copy, where known, says which keys exist."""
    known = {line.identity: line.name for line in Ini.parse(shipped or b"").lines if line.identity}
    return _validate(data, partial(_optiscaler_setting, known))


def _validate(data: bytes, check_setting: Callable[[_Numbered], Iterator[Issue]]) -> list[Issue]:
    if len(data) >= MAX_BYTES:
        return [Issue(None, "problem", "The file is 1 MiB or larger, so the game ignores it.", "Shorten it.")]
    issues = []
    if fault := encoding_fault(data):
        message = f"The file is {fault}, which hides its settings from the game."
        issues.append(Issue(None, "problem", message, "`d4r-install --repair` converts it."))
    ini = Ini.parse(as_utf8(data))
    if all(line.role == "blank" for line in ini.lines):
        remedy = "If it should not be, delete it and run `d4r-install --repair`."
        issues.append(Issue(None, "note", "The file is empty, so every default applies.", remedy))
    issues += _stray_lines(ini)
    for indexes in ini.entries().values():
        if len(issues) >= MAX_ISSUES:
            break
        issues += check_setting([(index + 1, ini.lines[index]) for index in indexes])
    return sorted(issues, key=lambda issue: issue.line or 0)[:MAX_ISSUES]


def _stray_lines(ini: Ini) -> Iterator[Issue]:
    for number, line in enumerate(ini.lines, 1):
        if line.role == "entry" and line.section is None:
            message = f"{line.key!r} lies above the first section, so the game ignores it."
            yield Issue(number, "problem", message, "Move it under its [Section] line.")
        elif line.role == "junk" and (entry := _SEEMS_AN_ENTRY.match(line.text)):
            message = f"{entry[1]} is followed by : and not =, so the game ignores the line."
            yield Issue(number, "problem", message, f"Write {entry[1]} = {entry[2]}.")
        elif line.role == "junk":
            yield Issue(
                number, "note", "The line has no =, so the game ignores it.", "Put ; before a comment."
            )
        elif line.role == "section" and "=" in re.split("[;#]", line.text.partition("]")[2])[0]:
            message = "The game ignores everything after a section's ]."
            yield Issue(number, "problem", message, "Give the key a line of its own.")


def _d4r_setting(
    dialect: Dialect, package: str | None, shipped: Container[Identity], lines: _Numbered
) -> Iterator[Issue]:
    number, last = lines[-1]
    option = known_option(dialect, last.section or "", last.key, package)
    if option is None:
        if last.identity not in shipped:
            yield from _unknown_key(dialect, package, number, last)
        return
    for number, line in lines:
        if fault := value_fault(option, line.value, dialect, in_file=True):
            yield Issue(number, "problem", *fault)
        elif option.boot and line.comment and (package is None or KINDS[package].boots):
            message = f"d4r_boot.dll may take the comment after {option.name} for part of its value."
            yield Issue(number, "note", message, "Move the comment to a line of its own.")
    if len(lines) > 1:
        yield _repeated(option, dialect, lines)


def _unknown_key(dialect: Dialect, package: str | None, number: int, line: Line) -> Iterator[Issue]:
    sibling = known_option(dialect, line.section or "", line.key)
    if sibling and sibling.read(line.value) == sibling.default:
        return  # the packages of one dialect ship one file
    # A key that resembles none of ours may be a newer release's; one that does is a slip.
    cause, remedy, mistyped = why_ignored(dialect, line.section or "", line.key, package)
    yield Issue(number, "problem" if mistyped else "note", cause, remedy)


def _repeated(option: Option, dialect: Dialect, lines: _Numbered) -> Issue:
    only_these = f"[{option.section}]\n" + "".join(f"{option.key} = {line.value}\n" for _, line in lines)
    used = effective(only_these.encode(errors="surrogateescape"), dialect, option.name).value
    message = f"{option.name} is set on lines {_listed(lines)}, and the game uses {used}."
    readers_disagree = option.boot and option.read(lines[0][1].value) != used
    if readers_disagree:
        message += f" d4r_boot.dll may use {lines[0][1].value}, from the first."
    return Issue(lines[-1][0], "note", message, "Keep one of the lines.")


def _optiscaler_setting(known: dict[Identity, str], lines: _Numbered) -> Iterator[Issue]:
    number, line = lines[-1]
    value = line.value
    if known and line.identity not in known and (guess := closest(line.name, known.values())):
        yield Issue(number, "note", f"The release's file has no {line.name}.", f"Did you mean {guess}?")
    if len(lines) > 1:
        message = f"{line.name} is set on lines {_listed(lines)}."
        yield Issue(number, "note", message, "Keep one of the lines.")
    if len(value) > 1 and value[0] == value[-1] == '"':
        message = f"{line.name} has quotes, which may count as part of the value."
        yield Issue(number, "note", message, f"Write {value[1:-1]}.")
    elif keyword := nearly(value, "auto", "true", "false", "dlss"):
        yield Issue(number, "note", f"{line.name} = {value!a} is not quite {keyword}.", f"Write {keyword}.")
    elif re.fullmatch("[0-9]+,[0-9]+", value) and not fold(line.key).endswith(("list", "ids")):
        message = f"{line.name} = {value} seems to have a decimal comma."
        yield Issue(number, "note", message, f"Write {value.replace(',', '.')}.")
    elif line.comment and "\\" not in line.comment:
        message = f"OptiScaler may take the comment after {line.name} for part of its value."
        yield Issue(number, "note", message, "Move the comment to a line of its own.")


def _listed(lines: _Numbered) -> str:
    *others, last = [str(number) for number, _ in lines[:10]]
    return f"{', '.join(others)} and {last if len(lines) <= 10 else 'more'}"
