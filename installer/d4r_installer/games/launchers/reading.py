"""What the launchers' readers share. Their files are other programs' and may hold anything."""

import codecs
import errno
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_installer.games.model import Entry
from d4r_installer.games.roots import is_shared
from d4r_installer.games.vdf import text
from d4r_installer.games.vdf.tree import Node, encode

MAX_FILE_BYTES = 64 << 20

_UNDECODED = re.compile("[\udc80-\udcff]+")


@dataclass(slots=True)
class Scan:
    entries: list[Entry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        """Keep a game whose folder is there. One with no name takes its folder's."""
        name = " ".join(legible(entry.name).split()) or entry.root.name
        if not (entry.root.is_absolute() and os.path.isdir(entry.root)):
            self.warn(
                f"{name} is unavailable: {entry.launcher} lists it in {entry.root}, which is not there."
            )
        elif not is_shared(entry.root):
            self.entries.append(replace(entry, name=name, id=entry.id or entry.root.name))

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """Turn a failure to use this file into a warning. A launcher that is not installed is no failure."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError, RecursionError, D4rError) as error:
            self.warn(f"{path} was skipped: {cause(error)}.")


def cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it nests too deeply"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON at line {error.lineno}"
    return error.strerror if isinstance(error, OSError) and error.strerror else " ".join(str(error).split())


def read_bytes(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a file")
    if status.st_size > MAX_FILE_BYTES:
        raise OSError(errno.EFBIG, f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
    return path.read_bytes()


def read_text(path: Path) -> str:
    """UTF-8, or what a Windows editor may have saved it as."""
    data = read_bytes(path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def read_vdf(path: Path) -> Node:
    data = read_bytes(path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16").encode()
    return text.parse(data)


def read_json(path: Path) -> dict[str, Any]:
    document = json.loads(read_text(path))
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def member(record: object, *keys: str) -> Any:
    """The value at a path of keys in parsed JSON or YAML, or None wherever the shape is another."""
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def string(record: object, *keys: str) -> str:
    value = member(record, *keys)
    return str(value).strip() if type(value) in (str, int) else ""


def items(record: object, *keys: str) -> list[Any]:
    value = member(record, *keys)
    return value if isinstance(value, list) else []


def as_path(written: str) -> Path:
    """A path as a launcher wrote it. Those from Windows mix both slashes."""
    return Path(os.path.expanduser(written.replace("\\", "/").replace("\0", "")))


def below(root: Path, written: str) -> Path | None:
    return root / as_path(written) if written else None


def files_in(folder: Path, prefix: str, suffix: str) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [
        folder / name for name in names if name.lower().startswith(prefix) and name.lower().endswith(suffix)
    ]


def xdg_home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def legible(name: str) -> str:
    """A title without control characters. Bytes that were not UTF-8 are read as Windows text."""
    name = _UNDECODED.sub(lambda match: encode(match[0]).decode("cp1252", "replace"), name)
    return "".join(char if char.isprintable() else " " for char in name)
