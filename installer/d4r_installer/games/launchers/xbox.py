"""The Xbox app's games, in the writable folders that each drive's `.GamingRoot` names."""

import sys
from pathlib import Path

from d4r_installer.games.game import LauncherEntry
from d4r_installer.games.launchers.reading import Scan, as_path, below, files_in, read_bytes

_MAGIC = b"RGBX"
_LOCAL_DRIVES = (2, 3)  # removable and fixed: asking a network drive that is away takes seconds


def drives() -> list[Path]:
    """The local drives. There are none but on Windows."""
    if sys.platform == "win32":
        import ctypes

        roots = [f"{chr(letter)}:\\" for letter in range(ord("C"), ord("Z") + 1)]
        return [Path(root) for root in roots if ctypes.windll.kernel32.GetDriveTypeW(root) in _LOCAL_DRIVES]
    return []


def read(scan: Scan) -> None:
    """Add the games of every drive."""
    for drive in drives():
        marker = drive / ".GamingRoot"
        with scan.reading(marker):
            for name in _library_names(read_bytes(marker)):
                _read_library(scan, drive / as_path(name.lstrip("\\")))


def _library_names(data: bytes) -> list[str]:
    if not data.startswith(_MAGIC):
        raise ValueError("it is not an Xbox library marker")
    count = int.from_bytes(data[4:8], "little")
    return [name for name in data[8:].decode("utf-16-le").split("\0")[:count] if name]


def _read_library(scan: Scan, library: Path) -> None:
    with scan.reading(library):
        for game in files_in(library, "", ""):
            config = game / "Content" / "MicrosoftGame.config"
            with scan.reading(config):
                _read_game(scan, config)


def _read_game(scan: Scan, config: Path) -> None:
    from xml.etree import ElementTree

    try:
        document = ElementTree.fromstring(read_bytes(config))
    except ElementTree.ParseError as error:
        raise ValueError(f"it is not valid XML: {error}") from error

    def attribute(element: str, name: str) -> str:
        found = document.find(f".//{{*}}{element}")
        return "" if found is None else found.get(name, "")

    root = config.parent
    title = attribute("ShellVisuals", "DefaultDisplayName")
    if not title or title.startswith("ms-resource:"):
        title = root.parent.name
    if exe := attribute("Executable", "Name"):  # an add-on has none
        game_id = attribute("Identity", "Name") or root.parent.name
        scan.add(
            LauncherEntry(title, "xbox", game_id, root, below(root, exe), attribute("Identity", "Version"))
        )
