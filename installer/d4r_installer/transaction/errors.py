"""The failures that callers may want to tell apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from d4r_base.errors import D4rError


class BadPath(D4rError):
    """A name that is unsafe, or that Windows could not hold."""

    id = "path.unsafe"


class Busy(D4rError):
    """The game is running, or another installer is at work on it."""


class NoAccess(D4rError):
    """This user may not write to a game's folder."""

    id = "game.no-access"


class ConcurrentEdit(D4rError):
    """A file changed between being read and being replaced."""

    id = "file.concurrent-edit"

    def __init__(self, path: str) -> None:
        super().__init__(
            f"{path} was changed by another program just now. That change is kept, and nothing else was "
            "changed.",
            remedy="Close the program, then try again.",
        )


class Damaged(D4rError):
    """A journal, receipt, backup or new file does not match its checksum."""


class NothingToUndo(D4rError):
    """No earlier state is on record."""

    id = "undo.nothing"


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Attribute an OS error that names no file, as those of `write` and `fsync` do, to `path`."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
