"""The ways of saving a text file that leave the game unable to read any of it."""

import codecs
import re

MAX_BYTES = 1 << 20
"""The game takes a d4r.ini of this size or more for a missing one."""

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
)
_UNMARKED = ((re.compile(rb"(?:[^\0]\0){2}"), "UTF-16-LE"), (re.compile(rb"(?:\0[^\0]){2}"), "UTF-16-BE"))
_LONE_CR = re.compile(rb"\r(?=[ \t]*[^\r\n \t])")
_REPEATED_BOM = re.compile(rb"\A(?:\xef\xbb\xbf){2,}")


def encoding_fault(data: bytes) -> str | None:
    """How the file is saved, if that hides settings from the game; as in "the file is ..."."""
    if encoding := _wide_encoding(data):
        return f"saved as {encoding}"
    if _LONE_CR.search(data):
        return "saved with carriage returns alone as line ends"
    if _REPEATED_BOM.match(data):
        return "saved with more than one byte order mark"
    return None


def as_utf8(data: bytes) -> bytes:
    """The same text in a form that the game reads. A file with no fault keeps its bytes."""
    if encoding := _wide_encoding(data):
        data = data.decode(encoding, errors="replace").encode()
    if _LONE_CR.search(data):
        data = re.sub(rb"\r(?!\r*\n)", b"\r\n" if b"\r\n" in data else b"\n", data)
    return _REPEATED_BOM.sub(codecs.BOM_UTF8, data)


def is_wiped(data: bytes) -> bool:
    """Whether a file has lost its content. A crash leaves it empty, or with blocks of zeros."""
    return not data.strip(b"\0 \t\r\n") or bytes(16) in data


def _wide_encoding(data: bytes) -> str | None:
    marked = (encoding for mark, encoding in _MARKS if data.startswith(mark))
    unmarked = (encoding for pattern, encoding in _UNMARKED if pattern.match(data))
    return next(marked, None) or next(unmarked, None)
