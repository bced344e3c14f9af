"""Paths inside games, where letter case never matters: Windows and Wine both ignore it."""

import os
from pathlib import Path


def spellings(folder: Path, name: str) -> list[Path]:
    """Every entry of `folder` that Windows would take for `name`, the exact spelling first."""
    try:
        entries = os.listdir(folder)
    except OSError:
        return []
    matches = [entry for entry in entries if entry.lower() == name.lower()]
    return [folder / entry for entry in sorted(matches, key=lambda entry: (entry != name, entry))]


def find(root: Path, relative: str) -> Path | None:
    """The existing file or folder at `relative` (either slash), as it is spelled on disk."""
    path = root
    for name in relative.replace("\\", "/").split("/"):
        if name in ("", "."):
            continue
        if name == ".." or os.path.lexists(path / name):
            path /= name
        elif matches := spellings(path, name):
            path = matches[0]
        else:
            return None
    return path


def from_windows(base: Path, written: str) -> Path:
    """A path as an INI file gives it: relative to `base`, or absolute. Wine's drive Z: is `/`."""
    text = written.replace("\\", "/")
    if os.name != "nt" and text[:3].upper() == "Z:/":
        text = text[2:]
    path = Path(os.path.normpath(base / text))
    return find(Path(path.anchor), path.relative_to(path.anchor).as_posix()) or path
