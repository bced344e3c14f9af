"""Builds the sentences that users read."""

from collections.abc import Sequence


def first_few(items: Sequence[str], most: int, separator: str = ", ") -> str:
    """The first items, and how many more there are."""
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return separator.join([*items[:most], *more])


def counted(number: int, noun: str) -> str:
    """Such as "1 file" or "2,000 files"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def printable(text: str) -> str:
    """One line of a stranger's text, without the characters that would steer a terminal."""
    return "".join(character for character in text.replace("\t", " ") if character.isprintable())
