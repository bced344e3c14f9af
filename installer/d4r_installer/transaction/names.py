"""Relative paths that are safe to create on every system, and stay inside the game."""

import functools
import re
from collections.abc import Iterable
from typing import Self

from d4r_installer.transaction.errors import BadPath

STATE_FOLDER = ".d4r"
MAX_LENGTH = 1024
MAX_NAME_BYTES = 255
MAX_DEPTH = 32

_NAME_RULES = {
    r"\.\.": "it leads out of the folder",
    r"\.?": "it has an empty part",
    r'.*[<>:"|?*\x00-\x1f\ud800-\udfff].*': "it holds a character that Windows forbids",
    r".*[. ]": "a name in it ends with a dot or a space",
    r"(?i:con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\..*)?": "it names a Windows device",
}
_BAD_NAME = re.compile("|".join(_NAME_RULES), re.DOTALL)
_REMEDY = "Rename the file, or use a release that does not have it."
_ABSOLUTE = re.compile("/|[A-Za-z]:")


class GamePath(str):
    """A path below a game's folder, with forward slashes, that has passed the name rules."""

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        if isinstance(text, cls):
            return text
        path = text.replace("\\", "/")
        if fault := _fault(path):
            raise BadPath(f"The file name {text[:200]!r} is refused: {fault}.", remedy=_REMEDY)
        return super().__new__(cls, path)

    @property
    def key(self) -> str:
        """Equal for paths that Windows and Wine take for the same file."""
        return self.lower()


def game_paths(names: Iterable[str]) -> list[GamePath]:
    """Check each name, and that all of them can exist side by side on Windows."""
    paths: dict[str, GamePath] = {}
    for path in map(GamePath, names):
        if path.key in paths:
            message = f"{paths[path.key]} and {path} are the same file to a game."
            raise BadPath(message, remedy="Keep only one of them.")
        paths[path.key] = path
    if clashes := folders_of(paths) & paths.keys():
        raise BadPath(f"{paths[min(clashes)]} is named both as a file and as a folder.", remedy=_REMEDY)
    return list(paths.values())


def parent_of(path: str) -> str:
    """The folder that holds `path`. The game's own folder is the empty string."""
    return path.rpartition("/")[0]


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder on the way to these paths."""
    folders: set[str] = set()
    for path in paths:
        while (path := parent_of(path)) and path not in folders:
            folders.add(path)
    return folders


def _fault(path: str) -> str | None:
    if len(path) > MAX_LENGTH:
        return f"it is longer than {MAX_LENGTH} characters"
    if _ABSOLUTE.match(path):
        return "it is not a relative path"
    names = path.split("/")
    if len(names) > MAX_DEPTH:
        return f"it is more than {MAX_DEPTH} folders deep"
    if names[0].lower() == STATE_FOLDER:
        return f"{STATE_FOLDER} is the installer's own folder"
    return next(filter(None, map(_name_fault, names)), None)


@functools.lru_cache(maxsize=2**14)  # a release repeats its folders, and a receipt its files
def _name_fault(name: str) -> str | None:
    if _BAD_NAME.fullmatch(name):
        return next(fault for rule, fault in _NAME_RULES.items() if re.fullmatch(rule, name, re.DOTALL))
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"a name in it is longer than {MAX_NAME_BYTES} bytes"
    return None
