"""Where upstream's installers keep their downloads. Those files are read, and never changed."""

import os
from collections.abc import Iterator
from pathlib import Path

from d4r_installer.sources.downloads.pin import Pin


def upstream_copies(pin: Pin, root: Path) -> Iterator[Path]:
    """Files that may be the pinned one. Their names hold no version, so only the hash can tell."""
    for folder in _roots(root):
        yield from (folder / "nvidia" / pin.name, folder / "amd" / pin.name)
        yield from folder.glob(f"tools/{Path(pin.name).stem}-*")


def upstream_drivers(root: Path) -> Iterator[Path]:
    """Driver packages, which one of those installers never deletes."""
    for folder in _roots(root):
        yield from folder.glob("nvidia-driver-*.exe")


def _roots(ours: Path) -> list[Path]:
    """Our own root counts, because a script written for upstream passes upstream's as --cache-root."""
    roots = [ours, Path(os.path.expanduser("~/.cache/d4r"))]
    for variable, inner in (
        ("D4R_CACHE_DIR", ""),
        ("XDG_CACHE_HOME", "d4r"),
        ("LOCALAPPDATA", "d4r"),
        ("LOCALAPPDATA", "d4r/cache"),
    ):
        if value := os.environ.get(variable):
            roots.append(Path(value, inner))
    return list(dict.fromkeys(roots))
