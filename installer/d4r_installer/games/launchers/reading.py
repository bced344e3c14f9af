"""What the launchers' readers share. Their files are other programs' and may hold anything."""

import errno
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import webencodings

from d4r_installer.games.folders import is_prefix, is_shared
from d4r_installer.games.formats import vdf
from d4r_installer.games.formats.vdf import Node, encode
from d4r_installer.games.game import LauncherEntry

MAX_FILE_BYTES = 64 << 20

UNUSABLE = (OSError, ValueError, RecursionError)
"""What reading another program's file may raise. `cause` puts it into words."""

_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(slots=True)
class Scan:
    """What the readers have found so far."""

    entries: list[LauncherEntry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unplaced: list[LauncherEntry] = field(default_factory=list)  # games whose folder nothing names
    prefixes: dict[Path, list[LauncherEntry]] = field(default_factory=dict)  # the stores' games in each

    def add(self, entry: LauncherEntry) -> None:
        """Keep a game whose folder is there. One with no name takes its folder's."""
        name = " ".join(legible(entry.name).split()) or entry.root.name
        if not (entry.root.is_absolute() and os.path.isdir(entry.root)):
            where = f"{entry.launcher} lists it in {entry.root}, which is not there"
            self.warn(f"{name} is unavailable: {where}. {encoding_advice(entry.root)}".rstrip())
        elif is_shared(entry.root) or is_prefix(entry.root):
            self.unplaced.append(replace(entry, name=name))
        else:
            self.entries.append(replace(entry, name=name, id=entry.id or entry.root.name))

    def warn(self, message: str) -> None:
        """Say each thing once."""
        if message not in self.warnings:
            self.warnings.append(message)

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """Turn a failure to use this file into a warning. A launcher that is not installed is no failure."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            pass
        except UNUSABLE as error:
            self.warn(f"{path} was skipped: {cause(error)}.")


def cause(error: Exception) -> str:
    """Why a file cannot be used, to follow a colon."""
    if isinstance(error, RecursionError):
        return "it nests too deeply"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON at line {error.lineno}"
    return error.strerror if isinstance(error, OSError) and error.strerror else " ".join(str(error).split())


def read_bytes(path: Path) -> bytes:
    """A plain file of a sane size. Opening a pipe would wait for ever."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a file")
    if status.st_size > MAX_FILE_BYTES:
        raise OSError(errno.EFBIG, f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
    return path.read_bytes()


def decode(data: bytes) -> str:
    """Text by its byte order mark, or else UTF-8. Other bytes are kept, as they are in a file's name."""
    return str(webencodings.decode(data, "utf-8", errors="surrogateescape")[0])


def unmarked(data: bytes) -> bytes:
    """A file that has a byte order mark, as plain UTF-8. Any other stays as it is."""
    return encode(decode(data))


def marked_like(original: bytes, utf8: bytes) -> bytes:
    """The reverse of `unmarked`: an edited file in the original's encoding, and with its mark."""
    encoding = webencodings.decode(original, "utf-8", errors="replace")[1].name
    mark = "\ufeff".encode(encoding)
    data = vdf.decode(utf8).encode(encoding, "surrogateescape")
    return mark + data if data and original.startswith(mark) else data


def read_vdf(path: Path, along: tuple[str, ...] = ()) -> Node:
    """A text VDF file."""
    return vdf.parse(unmarked(read_bytes(path)), along)


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds a JSON object."""
    document = json.loads(decode(read_bytes(path)))
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def read_yaml(path: Path) -> Any:
    """A YAML file, whatever it holds."""
    return load_yaml(decode(read_bytes(path)))


def load_yaml(source: str) -> Any:
    """Raises ValueError, as a JSON parser would."""
    import yaml  # most players have no launcher that uses it

    if _UNDECODED.search(source):
        raise ValueError("it is not saved as UTF-8")
    try:
        return yaml.safe_load(source)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"it is not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from error


def member(record: object, *keys: str) -> Any:
    """The value at a path of keys in parsed JSON or YAML, or None wherever the shape is another."""
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def string(record: object, *keys: str) -> str:
    """The text or number at a path of keys, or ""."""
    value = member(record, *keys)
    return str(value).strip() if type(value) in (str, int) else ""


def items(record: object, *keys: str) -> list[Any]:
    """The list at a path of keys, or an empty one."""
    value = member(record, *keys)
    return value if isinstance(value, list) else []


def as_path(written: str) -> Path:
    """A path as a launcher wrote it. Those from Windows mix both slashes."""
    return Path(os.path.expanduser(written.replace("\\", "/").replace("\0", "")))


def encoding_advice(missing: Path) -> str:
    """The next step if a path is not there because its accents were saved in an old encoding, or ""."""
    return "The file that lists it must be saved as UTF-8." if _UNDECODED.search(str(missing)) else ""


def below(root: Path, written: str) -> Path | None:
    """A path from a game's root, if the launcher gives one."""
    return root / as_path(written) if written else None


def files_in(folder: Path, prefix: str, suffix: str) -> list[Path]:
    """The entries whose names start and end so, in any letter case."""
    names = sorted(os.listdir(folder))
    return [
        folder / name for name in names if name.lower().startswith(prefix) and name.lower().endswith(suffix)
    ]


def xdg_home(kind: Literal["data", "config", "cache"]) -> Path:
    """One of the XDG base folders."""
    usual = ".local/share" if kind == "data" else f".{kind}"
    return Path(os.environ.get(f"XDG_{kind.upper()}_HOME") or Path.home() / usual)


def legible(name: str) -> str:
    """A title without control characters. Steam's are not always UTF-8."""
    if name.isprintable():
        return name
    return "".join(char if char.isprintable() else " " for char in _UNDECODED.sub("\ufffd", name))
