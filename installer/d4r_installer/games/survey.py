"""One walk over a game's files, which notes all that the other modules judge."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from d4r_installer.games.anticheat import MARKER_SUFFIXES, system_of
from d4r_installer.games.game import Marker
from d4r_installer.transaction.names import STATE_FOLDER

SUITE_FOLDER = "d4r-suite"
MAX_DEPTH = 32  # ends a loop of Windows junctions, which do not look like links

DLSS_FILES = frozenset({"nvngx_dlss.dll", "sl.dlss.dll"})
_UPSCALER_PREFIXES = ("nvngx", "sl.", "libxess", "amd_fidelityfx", "ffx_")

# Three letters tell nearly all of a game's files from these, in one set lookup each.
_ENDINGS = frozenset(suffix[-3:] for suffix in {".exe", ".dll", *MARKER_SUFFIXES})


@dataclass(slots=True)
class GameFiles:
    """What a game's folder holds."""

    exes: list[Path] = field(default_factory=list)
    anti_cheat: list[Marker] = field(default_factory=list)
    dlss: list[Path] = field(default_factory=list)
    upscaler: bool = False  # any library of DLSS, FSR or XeSS
    d4r: list[Path] = field(default_factory=list)  # folders that hold `.d4r` or `d4r`
    unreadable: list[Path] = field(default_factory=list)


def survey(root: Path) -> GameFiles:
    """Links to folders are not followed: a Wine prefix links to the whole machine."""
    found = GameFiles()
    pending = [(os.fspath(root), 0)]
    while pending:
        folder, depth = pending.pop()
        try:
            with os.scandir(folder) as entries:
                notable = [
                    entry for entry in entries if entry.name[-3:].lower() in _ENDINGS or _is_dir(entry)
                ]
        except OSError:
            found.unreadable.append(Path(folder))
            continue
        for entry in notable:
            name = entry.name.lower()
            if system := system_of(name):
                found.anti_cheat.append(Marker(system, Path(entry.path).relative_to(root).as_posix()))
            if not _is_dir(entry):
                if name.endswith(".exe"):
                    found.exes.append(Path(entry.path))
                elif name in DLSS_FILES:
                    found.dlss.append(Path(entry.path))
                found.upscaler |= name.startswith(_UPSCALER_PREFIXES)
            elif name in (STATE_FOLDER, "d4r"):
                found.d4r.append(Path(folder))
            elif depth < MAX_DEPTH and not entry.is_symlink() and not _is_foreign(folder, name):
                pending.append((entry.path, depth + 1))
    found.exes.sort()
    found.d4r = sorted(set(found.d4r))
    found.anti_cheat.sort(key=lambda marker: (marker.path.count("/"), marker.path))
    return found


def is_ours(name: str) -> bool:
    """Whether a folder of this lower-case name holds d4r's files, and not the game's."""
    return name in (STATE_FOLDER, "d4r") or name.startswith(SUITE_FOLDER)


def _is_dir(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that points at itself
        return False


def _is_foreign(parent: str, name: str) -> bool:
    """Folders whose programs are not the game's: this suite's, and those of Wine's Windows."""
    return name.startswith(SUITE_FOLDER) or (name == "windows" and parent.endswith("drive_c"))
