"""Small text files, however an editor or PowerShell saved them."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import webencodings

from d4r_base.errors import D4rError
from d4r_installer.sources.releases import limits
from d4r_installer.transaction.content import Content, Digest, from_file

Read = Callable[[str], bytes | None]
"""Gives a small file of a package by its path, or None if there is none."""

_HASH = re.compile(r"\b[0-9a-f]{64}\b")


def read_small(content: Content, name: str) -> bytes:
    """The bytes of a file that must fit into memory."""
    if content.size > limits.SMALL_FILE_BYTES:
        raise limits.over_limit(name, "size", content.size, limits.SMALL_FILE_BYTES, "bytes")
    return content.read()


def read_small_file(path: Path) -> bytes:
    """`read_small` for a file on disk."""
    if not path.is_file():
        raise D4rError(f"{path} is not a file.", id="file.missing", remedy="Check the path.")
    return read_small(from_file(path), str(path))


def decode(data: bytes) -> str:
    """The text, with LF line ends. It is UTF-8 unless a byte order mark says otherwise."""
    return re.sub(r"\r\n?", "\n", webencodings.decode(data, "utf-8")[0])


def parse_json(data: bytes, name: str, remedy: str) -> Any:
    """The document, or an error that calls it `name`."""
    try:
        return json.loads(decode(data))
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise D4rError(f"{name} is not valid JSON: {cause}.", id="file.not-json", remedy=remedy) from error


def as_digest(value: object) -> Digest | None:
    """A SHA-256 in either letter case, or None for anything else."""
    text = value.strip().lower() if isinstance(value, str) else ""
    return text if re.fullmatch(r"[0-9a-f]{64}", text) else None


def listed_digest(data: bytes, file_name: str) -> Digest | None:
    """The hash that a checksum file gives for a file, in the form of sha256sum, BSD or Get-FileHash.

    A lone hash counts whatever name follows it, since browsers and people rename downloads.
    """
    lines = {line: found[0] for line in decode(data).lower().split("\n") if (found := _HASH.search(line))}
    name = re.compile(rf"(^|[\s*/\\(]){re.escape(file_name.lower())}($|[\s)])")
    named = [digest for line, digest in lines.items() if name.search(line) or len(lines) == 1]
    return named[0] if named else None
