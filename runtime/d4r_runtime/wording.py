"""Builds and takes apart the sentences that users read."""

from collections.abc import Sequence

from d4r_base.errors import D4rError


def first_few(items: Sequence[str], most: int, separator: str = ", ") -> str:
    """The first items, and how many more there are."""
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return separator.join([*items[:most], *more])


def cause_and_remedy(error: D4rError) -> tuple[str, str]:
    """An error's last sentence is its next step."""
    cause, stop, remedy = str(error).rpartition(". ")
    return (f"{cause}.", remedy) if stop else (remedy, "")


def printable(text: str) -> str:
    """One line of a stranger's text, without the characters that would steer a terminal."""
    return "".join(character for character in text.replace("\t", " ") if character.isprintable())
