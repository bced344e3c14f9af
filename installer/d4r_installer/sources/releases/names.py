"""The names that a package may use: those that can be created in any game, on any system."""

from collections.abc import Iterable

from d4r_base.errors import D4rError
from d4r_installer.transaction import BadPath, game_paths


def check_names(names: Iterable[str], source: str) -> list[str]:
    """The names, with forward slashes."""
    try:
        return [str(path) for path in game_paths(names)]
    except BadPath as error:
        raise D4rError(f"{source} cannot be installed. {error} No d4r release has such a name.") from error
