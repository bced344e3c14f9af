"""What a receipt remembers about launch options, so that exactly our words can be taken out."""

import re
from typing import Any, NamedTuple

from d4r_base.errors import D4rError
from d4r_installer.games.launch.needs import CONFLICTS, Needs

VERSION = 1

Record = dict[str, Any]

_PLAIN = re.compile(r"\w+", re.ASCII)


class Merge(NamedTuple):
    account: str
    before: str
    after: str
    created: int  # keys that had to be made for it


def as_record(needs: Needs, merges: list[Merge]) -> Record | None:
    if not needs and not merges:
        return None
    return {
        "version": VERSION,
        "variables": dict(needs.variables),
        "overrides": list(needs.overrides),
        "conflicts": list(needs.conflicts),
        "merges": [merge._asdict() for merge in merges],
    }


def from_record(record: Record | None) -> tuple[Needs | None, list[Merge]]:
    if record is None:
        return None, []
    try:
        if record["version"] > VERSION:
            raise D4rError("This game's launch options were set by a newer d4r-suite. Use that version.")
        conflicts = tuple(name for name in record["conflicts"] if name in CONFLICTS)
        needs = Needs(dict(record["variables"]), tuple(record["overrides"]), conflicts)
        merges = [
            Merge(str(merge["account"]), str(merge["before"]), str(merge["after"]), int(merge["created"]))
            for merge in record["merges"]
        ]
        # These go into a shell command unquoted.
        if not all(map(_PLAIN.fullmatch, (*needs.variables, *needs.variables.values(), *needs.overrides))):
            raise ValueError
    except (KeyError, TypeError, ValueError) as error:
        raise D4rError(
            "The receipt's record of launch options is damaged. Add --no-launch-options, and check them in "
            "the launcher yourself."
        ) from error
    return needs, merges
