"""Which of two releases is the newer."""

import re

from packaging.version import InvalidVersion, Version

_NIGHTLY = re.compile(r"v?nightly-(\d{8})", re.IGNORECASE)
_RERELEASE = re.compile(r"(?<=\d)[a-z]$")
_NAME = re.compile(r"v?\d+(\.\d+)+[\w.+-]*|v?nightly-[\w.+-]+|(windows|linux)(\.\d+)+", re.IGNORECASE)


def is_version_name(text: str) -> bool:
    """Whether this reads as a release's version or tag, and not as a path."""
    return bool(_NAME.fullmatch(text.strip())) and not text.strip().lower().endswith(".zip")


def is_nightly(version: str) -> bool:
    """Whether the name is one that the nightly repository uses."""
    return version.lower().removeprefix("v").startswith(("nightly", "windows.", "linux."))


def numbered(version: str) -> Version | None:
    """None for a commit or a nightly. Upstream's 0.1.5a is no alpha: it comes after 0.1.5."""
    if "." not in version or len(version) > 100:
        return None
    try:
        return Version(_RERELEASE.sub(lambda letter: f".post{ord(letter[0])}", version.lower()))
    except InvalidVersion:
        return None


def compare_versions(left: str, right: str) -> int | None:
    """-1, 0 or 1 as `left` is older, the same or newer.

    None where there is no order: between commits, or between a nightly and a number.
    """
    if left.lower() == right.lower():
        return 0
    for rank in (numbered, _nightly):
        first, second = rank(left), rank(right)
        if first and second:
            return (first > second) - (first < second)
    return None


def _nightly(version: str) -> Version | None:
    match = _NIGHTLY.fullmatch(version)
    return Version(match[1]) if match else None
