"""Steam's own games, in every library of every Steam on the machine."""

import os
import re
from pathlib import Path

from d4r_base.paths import find
from d4r_installer.games.launchers import registry
from d4r_installer.games.launchers.reading import (
    Scan,
    as_path,
    files_in,
    legible,
    read_bytes,
    read_vdf,
    xdg_home,
)
from d4r_installer.games.model import STEAM, Entry
from d4r_installer.games.vdf.tree import Node, encode

REGISTRY_VALUES = (
    (r"HKCU\Software\Valve\Steam", "SteamPath"),
    (r"HKLM\SOFTWARE\WOW6432Node\Valve\Steam", "InstallPath"),
)
# The links in `.steam` come first: they name the Steam in use, and other roots may be leftovers.
_BELOW_HOME = (
    ".steam/root",
    ".steam/steam",
    ".local/share/Steam",
    ".steam/debian-installation",
    ".var/app/com.valvesoftware.Steam/.local/share/Steam",
    ".var/app/com.valvesoftware.Steam/data/Steam",
    "snap/steam/common/.local/share/Steam",
    ".snap/data/steam/common/.local/share/Steam",
)
_TOOL = re.compile(
    r"Proton( (\d|Experimental|Hotfix|Next|.* Runtime).*)?|Steam Linux Runtime.*|Steamworks Common.*"
)
_FULLY_INSTALLED = 4


def roots() -> list[Path]:
    places = [as_path(path) for key, name in REGISTRY_VALUES if (path := registry.value(key, name))]
    places += [Path.home() / relative for relative in _BELOW_HOME]
    places.append(xdg_home("XDG_DATA_HOME", ".local/share") / "Steam")
    return list(dict.fromkeys(place.resolve() for place in places if os.path.isdir(place)))


def read(scan: Scan) -> None:
    for library, root in libraries(scan).items():
        _read_library(scan, library, root)


def owner(folder: Path) -> Entry | None:
    """The game for a folder under `steamapps/common`, from the manifests of that one library."""
    for game in (folder, *folder.parents):
        if [part.lower() for part in game.parts[-3:-1]] == ["steamapps", "common"]:
            scan, library = Scan(), game.parents[2]
            _read_library(scan, library, libraries(scan).get(library), mentioning=game.name)
            return next((entry for entry in scan.entries if entry.root == game), None)
    return None


def libraries(scan: Scan) -> dict[Path, Path]:
    """Each library that is there, with the root of the Steam that uses it."""
    found: dict[Path, Path] = {}
    for root in roots():
        found.setdefault(root, root)
        drives: set[str] = set()
        for path, content_id in listed_libraries(scan, root):
            if not os.path.isdir(root / path):
                scan.warn(
                    f"The Steam library {path} is unavailable. If it is on a card or drive, connect that."
                )
            elif content_id not in drives:  # Windows can show one drive under two letters
                found.setdefault((root / path).resolve(), root)
                drives |= {content_id} - {"", "0"}
    return found


def listed_libraries(scan: Scan, root: Path) -> list[tuple[Path, str]]:
    """The paths and content ids in `libraryfolders.vdf`, in its old form or its new one."""
    listed = []
    for folder in ("steamapps", "config"):
        if file := find(root, f"{folder}/libraryfolders.vdf"):
            with scan.reading(file):
                block = read_vdf(file).find("libraryfolders")
                if block is None:
                    raise ValueError("it is not a list of libraries")
                for node in block.children:
                    if node.key.isdecimal() and (path := node.value or node.text("path")):
                        listed.append((as_path(path), node.text("contentid")))
    return list(dict.fromkeys(listed))


def _read_library(scan: Scan, library: Path, root: Path | None, mentioning: str = "") -> None:
    apps = find(library, "steamapps") or library / "steamapps"
    common = find(apps, "common") or apps / "common"
    # `bytes.lower` knows only ASCII, on both sides alike.
    word = encode(mentioning).lower()
    with scan.reading(apps):
        for manifest in files_in(apps, "appmanifest_", ".acf"):
            with scan.reading(manifest):
                if not word or word in read_bytes(manifest).lower():
                    _read_manifest(scan, manifest, common, root)


def _read_manifest(scan: Scan, manifest: Path, common: Path, root: Path | None) -> None:
    app = read_vdf(manifest).find("AppState")
    if app is None:
        raise ValueError("it is not an app manifest")
    name = _field(app, "name")
    directory = _field(app, "installdir") or name
    if not directory.strip("./\\"):
        raise ValueError("it names no folder")
    folder = find(common, directory) or find(common, legible(directory))
    flags = _field(app, "StateFlags")
    not_downloaded = folder is None and flags.isdecimal() and not int(flags) & _FULLY_INSTALLED
    if not_downloaded or _TOOL.fullmatch(name):
        return
    app_id = app.text("appid") or manifest.stem.partition("_")[2]
    prefix = common.parent / "compatdata" / app_id / "pfx"
    scan.add(
        Entry(
            name,
            STEAM,
            app_id,
            folder or common / directory,
            build=_field(app, "buildid"),
            settings=root,
            prefix=prefix,
        )
    )


def _field(app: Node, key: str) -> str:
    """Old manifests keep some fields one block further down."""
    return app.text(key) or next(filter(None, (block.text(key) for block in app.children)), "")
