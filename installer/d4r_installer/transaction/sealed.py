"""Files that show whether they are whole: a line with kind, version and checksum, then JSON."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from d4r_base.errors import D4rError
from d4r_installer.transaction.content import hash_bytes
from d4r_installer.transaction.disk import plain
from d4r_installer.transaction.errors import BadPath

Record = TypeVar("Record")

VERSION = 1
MAX_BYTES = 256 * 2**20


def seal(kind: str, value: dict[str, Any]) -> bytes:
    body = json.dumps(value, separators=(",", ":")).encode() + b"\n"
    return f"d4r-{kind} {VERSION} {hash_bytes(body)}\n".encode() + body


def unseal(kind: str, path: Path, parse: Callable[[Any], Record]) -> Record | None:
    """The record in `path`, or None if it is absent, torn or malformed."""
    try:
        if path.stat().st_size > MAX_BYTES:
            return None
        head, _, body = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    header = re.fullmatch(rf"d4r-{kind} (\d{{1,9}}) (\S+)".encode(), head)
    if header and int(header[1]) > VERSION:
        raise D4rError(
            f"{plain(path)} has format {int(header[1])}, and this installer reads format {VERSION}. "
            "Use the newer installer that wrote it."
        )
    if not header or header[2] != hash_bytes(body).encode():
        return None
    try:
        return parse(json.loads(body))
    except (AttributeError, BadPath, LookupError, RecursionError, TypeError, ValueError):
        return None
