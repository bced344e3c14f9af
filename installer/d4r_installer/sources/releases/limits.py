"""What a release may cost to open, and what its files may be called. No real release comes near a limit."""

from collections.abc import Iterable

from d4r_base.errors import D4rError
from d4r_base.wording import printable
from d4r_installer.sources.downloads.pin import MIB
from d4r_installer.transaction import BadPath, game_paths

GIB = 1024 * MIB

ARCHIVE_BYTES = 4 * GIB
UNPACKED_BYTES = 16 * GIB
MEMBERS = 50_000
DIRECTORY_BYTES = 12 * MIB
"""A zip's list of members, which is read whole before they can be counted."""

EXPANSION = 100
"""Unpacked bytes for each byte of the zip. Compiled code reaches about 4."""
EXPANSION_GRACE = 128 * MIB
"""A zip that unpacks to less is harmless at any ratio."""

SMALL_FILE_BYTES = 16 * MIB
"""Any file that is read into memory: a manifest, a script, an INI or a code object."""


def over_limit(source: object, what: str, found: int, limit: int, unit: str) -> D4rError:
    """The error for a file that costs too much."""
    return D4rError(
        f"{source} is refused: its {what} is {found:,} {unit}, and the limit is {limit:,}.",
        id="release.over-limit",
        remedy="No d4r release comes near that. Check where it came from.",
    )


def check_names(names: Iterable[str], source: str) -> list[str]:
    """The names, with forward slashes, if each can be created in any game on any system."""
    try:
        return [str(path) for path in game_paths(names)]
    except BadPath as error:
        raise D4rError(
            printable(f"{source} cannot be installed. {error.message}"),
            id="release.bad-name",
            remedy="No d4r release has such a name. Check where it came from.",
        ) from error
