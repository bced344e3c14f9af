"""The Epic Games Launcher's games on Windows."""

import os
from pathlib import Path

from d4r_installer.games.launchers import registry
from d4r_installer.games.launchers.reading import Scan, as_path, below, files_in, items, read_json, string
from d4r_installer.games.model import Entry

REGISTRY_KEY = r"HKCU\Software\Epic Games\EOS"

_NOT_GAMES = ("addons", "plugins", "engines")


def read(scan: Scan) -> None:
    folders = []
    if named := registry.value(REGISTRY_KEY, "ModSdkMetadataDir"):
        folders.append(as_path(named))
    if program_data := os.environ.get("PROGRAMDATA"):
        folders.append(Path(program_data, "Epic/EpicGamesLauncher/Data/Manifests"))
    for folder in dict.fromkeys(folders):
        with scan.reading(folder):
            for file in files_in(folder, "", ".item"):
                with scan.reading(file):
                    _read_item(scan, file)


def _read_item(scan: Scan, file: Path) -> None:
    item = read_json(file)
    if item.get("bIsIncompleteInstall") or any(kind in _NOT_GAMES for kind in items(item, "AppCategories")):
        return
    if not (folder := string(item, "InstallLocation")):
        raise ValueError("it names no folder")
    root = as_path(folder)
    target = below(root, string(item, "LaunchExecutable"))
    build = string(item, "AppVersionString")
    scan.add(Entry(string(item, "DisplayName"), "epic", string(item, "AppName"), root, target, build))
