"""Which of two releases is the newer."""

import re

_NUMBERED = re.compile(r"v?(\d{1,9}(?:\.\d{1,9})+)(?:-?([a-z][a-z.-]*)(\d{0,9}))?(?:\+.*)?")
_NIGHTLY = re.compile(r"v?nightly-(\d{8})")

_Rank = tuple[tuple[int, ...], bool, str, int]


def compare_versions(left: str, right: str) -> int | None:
    """-1, 0 or 1 as `left` is older, the same or newer.

    None where there is no order: between commits, or between a nightly and a number.
    """
    if left == right:
        return 0
    for rank in (_numbered, _nightly):
        first, second = rank(left.lower()), rank(right.lower())
        if first and second:
            return (first > second) - (first < second)
    return None


def _numbered(version: str) -> _Rank | None:
    if not (match := _NUMBERED.fullmatch(version)):
        return None
    numbers = [int(number) for number in match[1].split(".")]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    # A preview, such as 0.2.0-rc1, comes before its release.
    return tuple(numbers), not match[2], (match[2] or "").rstrip(".-"), int(match[3] or 0)


def _nightly(version: str) -> _Rank | None:
    match = _NIGHTLY.fullmatch(version)
    return ((int(match[1]),), True, "", 0) if match else None
