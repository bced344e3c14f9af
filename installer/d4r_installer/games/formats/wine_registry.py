"""A Wine prefix's registry files, `system.reg` and `user.reg`.

A key is a line such as `[Software\\\\Wine] 1700000000`, and its values follow as `"Name"="text"`.
"""

import re
import time
from collections.abc import Iterator

_HEADER = b"WINE REGISTRY Version 2"
_STRING = re.compile(rb'^"((?:[^"\\]|\\.)*)"=(?:str\(2\):)?"((?:[^"\\]|\\.)*)"', re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,4})|(.))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "0": ""}
# What follows a key's name: the rest of its line, its `#time=` lines, and its values up to the next key.
_BODY = rb"\](?P<head>[^\r\n]*+(?:\r?\n#[^\r\n]*+)*+)(?P<values>(?:(?:\r?\n)++[^\[\r\n][^\r\n]*+)*+)"


def subkeys(data: bytes, key: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The name of each key right below `key`, with its text values by lower-case name."""
    pattern = rb"\n\[" + _pattern(key) + rb"\\\\(?P<name>(?:[^\\\]\n]|\\[^\\\n])++)" + _BODY
    for found in re.finditer(pattern, data):
        values = {_text(name).lower(): _text(value) for name, value in _STRING.findall(found["values"])}
        yield _text(found["name"]), values


def has_key(data: bytes, key: str) -> bool:
    """Raises ValueError if this is no registry."""
    return _find_key(data, key) is not None


def get(data: bytes, key: str, name: str) -> str | None:
    """A one-line value as it is written, such as `dword:00000002`."""
    block = _find_key(data, key)
    line = block and _find_value(data, block, name)
    return line["value"].decode("latin-1") if line else None


def put(data: bytes, key: str, name: str, value: str | None) -> bytes:
    """Set a value, making its key if need be. None takes the value out."""
    newline = b"\r\n" if data.startswith(_HEADER + b"\r") else b"\n"
    block = _find_key(data, key)
    line = block and _find_value(data, block, name)
    if value is None:
        return data[: line.start()] + data[line.end() :] if line else data
    written = value.encode("latin-1")
    if line:
        return data[: line.start("value")] + written + data[line.end() :]
    written = newline + f'"{name}"='.encode() + written
    if block:
        return data[: block.end("head")] + written + data[block.end("head") :]
    return data + newline + b"[%b] %d" % (_spelled(key), time.time()) + written + newline


def without_empty_key(data: bytes, key: str) -> bytes:
    """Take out a key that has no values, as `put` added it."""
    block = _find_key(data, key)
    if not block or block["values"]:
        return data
    after = data[block.end() :].removeprefix(b"\r").removeprefix(b"\n")
    return data[: block.start()].removesuffix(b"\r") + after


def _find_key(data: bytes, key: str) -> re.Match[bytes] | None:
    if not data.startswith(_HEADER):
        raise ValueError("it is not a Wine registry")
    return re.search(rb"\n\[" + _pattern(key) + _BODY, data)


def _find_value(data: bytes, block: re.Match[bytes], name: str) -> re.Match[bytes] | None:
    pattern = re.compile(rb'\r?\n"' + _pattern(name) + rb'"=(?P<value>[^\r\n]*)')
    return pattern.search(data, *block.span("values"))


def _spelled(key: str) -> bytes:
    return key.replace("\\", "\\\\").encode()


def _pattern(key: str) -> bytes:
    return b"(?i:" + re.escape(_spelled(key)) + b")"


def _text(written: bytes) -> str:
    """Wine writes all but ASCII as escaped UTF-16 units."""

    def unescaped(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else _CONTROLS.get(escape[2], escape[2])

    units = _ESCAPE.sub(unescaped, written.decode(errors="replace"))
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
