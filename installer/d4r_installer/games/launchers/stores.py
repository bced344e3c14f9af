"""The games of Epic, GOG, Ubisoft Connect, the EA app and Battle.net, on Windows or in a Wine prefix."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from d4r_installer.games.folders import STORE_FOLDER, lower_names_in
from d4r_installer.games.formats import protobuf
from d4r_installer.games.game import LauncherEntry, squash
from d4r_installer.games.launchers.reading import (
    Scan,
    below,
    files_in,
    items,
    member,
    read_bytes,
    read_json,
    string,
)
from d4r_installer.games.launchers.windows import Host, Prefix, Windows

# Stores, other launchers, and Windows' own ways to start a program.
_GO_BETWEEN = re.compile(
    r"(?i)amazon games|battle\.net( launcher)?|ea(desktop|launcher)|link2ea|origin|epicgameslauncher"
    r"|galaxyclient|ubisoft(connect|gamelauncher)|upc|uplay|steam|riotclientservices"
    r"|heroic|legendary|playnite\..*|uwphook|powershell|pwsh|cmd|explorer"
)
_POINTERS = (".lnk", ".url", ".msi")
_VIEWS = ("SOFTWARE", r"SOFTWARE\WOW6432Node")
_NOT_EPIC_GAMES = ("addons", "plugins", "engines")
_NOT_BLIZZARD_GAMES = ("agent", "agent_beta", "beta", "battle.net", "bna")


def read(scan: Scan) -> None:
    """Add the games of this machine's stores, and of those in Wine's default prefix."""
    for entry in _games(scan, Host()):
        scan.add(entry)
    default = Path(os.environ.get("WINEPREFIX") or Path.home() / ".wine")
    for entry in games_in_prefix(scan, default):
        scan.add(entry)


def is_go_between(exe: Path) -> bool:
    """Whether this only starts a game that lies elsewhere, and so says nothing about where that is."""
    if _GO_BETWEEN.fullmatch(exe.stem) or exe.suffix.lower() in _POINTERS:
        return True
    if "/drive_c/windows/" in exe.as_posix().lower():
        return True
    if "launcher" in exe.stem.lower() and "games" in lower_names_in(exe.parent):
        return True
    folder = exe.parent.parent if exe.parent.name.lower() == "launcher" else exe.parent
    return bool(STORE_FOLDER.fullmatch(folder.name))


def prefix_around(path: Path) -> Path | None:
    """The Wine prefix whose drive C holds this path."""
    return next((folder.parent for folder in path.parents if folder.name == "drive_c"), None)


def games_in_prefix(scan: Scan, folder: Path) -> list[LauncherEntry]:
    """The games that the stores in a prefix have installed. Each prefix is read once in a scan."""
    if folder not in scan.prefixes:
        found = _games(scan, Prefix(scan, folder))
        scan.prefixes[folder] = [replace(entry, prefix=folder) for entry in found]
    return scan.prefixes[folder]


def add_through_store(scan: Scan, starter: LauncherEntry, arguments: str) -> None:
    """For an entry that starts a store, add the game that it names, or else all in its prefix."""
    games = games_in_prefix(scan, starter.prefix) if starter.prefix else []
    words = set(re.split(r"[^\w.-]+", unquote(arguments).lower()))
    named = [game for game in games if game.id.lower() in words]
    named = named or [game for game in games if squash(game.name) == squash(starter.name)]
    if len(named) == 1:
        game = named[0]
        scan.add(replace(starter, root=game.root, target=game.target, build=game.build))
        return
    for game in games:
        scan.add(replace(game, via=starter))
    scan.unplaced.append(starter)
    if re.search(r"://|\blaunch\b", arguments):
        scan.warn(
            f"{starter.name} is started through a store, and nothing names its folder. Give the folder."
        )


def gog_info(scan: Scan, root: Path, game_id: str) -> tuple[str, Path | None]:
    """The title and the primary program in `goggame-<id>.info`, as far as it gives them."""
    file = root / f"goggame-{game_id}.info"
    with scan.reading(file):
        info = read_json(file)
        primary = next((task for task in items(info, "playTasks") if member(task, "isPrimary")), None)
        return string(info, "name"), below(root, string(primary, "path"))
    return "", None


def _games(scan: Scan, windows: Windows) -> list[LauncherEntry]:
    return [entry for store in (_epic, _gog, _ubisoft, _ea, _battle_net) for entry in store(scan, windows)]


def _epic(scan: Scan, windows: Windows) -> Iterator[LauncherEntry]:
    keys = {name.lower(): values for name, values in windows.subkeys(r"HKCU\Software\Epic Games")}
    folders = [windows.program_data("Epic/EpicGamesLauncher/Data/Manifests")]
    if named := keys.get("eos", {}).get("modsdkmetadatadir"):
        folders.insert(0, windows.path(named))
    for folder in dict.fromkeys(filter(None, folders)):
        with scan.reading(folder):
            for file in files_in(folder, "", ".item"):
                with scan.reading(file):
                    yield from _epic_item(file, windows)


def _epic_item(file: Path, windows: Windows) -> Iterator[LauncherEntry]:
    item = read_json(file)
    categories = items(item, "AppCategories")
    if item.get("bIsIncompleteInstall") or any(kind in _NOT_EPIC_GAMES for kind in categories):
        return
    if not (folder := string(item, "InstallLocation")):
        raise ValueError("it names no folder")
    root = windows.path(folder)
    target = below(root, string(item, "LaunchExecutable"))
    build = string(item, "AppVersionString")
    yield LauncherEntry(string(item, "DisplayName"), "epic", string(item, "AppName"), root, target, build)


def _gog(scan: Scan, windows: Windows) -> Iterator[LauncherEntry]:
    for view in _VIEWS:
        for name, values in windows.subkeys(rf"HKLM\{view}\GOG.com\Games"):
            if values.get("path") and not values.get("dependson"):
                game_id, root = values.get("gameid") or name, windows.path(values["path"])
                title, target = gog_info(scan, root, game_id)
                yield LauncherEntry(
                    values.get("gamename") or title, "gog", game_id, root, target, values.get("ver", "")
                )


def _ubisoft(scan: Scan, windows: Windows) -> Iterator[LauncherEntry]:
    for view in _VIEWS:
        for game_id, values in windows.subkeys(rf"HKLM\{view}\Ubisoft\Launcher\Installs"):
            if values.get("installdir"):
                root = windows.path(values["installdir"])
                yield LauncherEntry(root.name, "ubisoft", game_id, root)


def _ea(scan: Scan, windows: Windows) -> Iterator[LauncherEntry]:
    for key in (rf"{hive}\{view}" for hive in ("HKLM", "HKCU") for view in _VIEWS):
        for name, values in windows.subkeys(rf"{key}\Microsoft\Windows\CurrentVersion\Uninstall"):
            command = values.get("uninstallstring", "").lower()
            if "eainstaller" in command and "cleanup.exe" in command and values.get("installlocation"):
                root = windows.path(values["installlocation"])
                yield LauncherEntry(
                    values.get("displayname", ""), "ea", name, root, None, values.get("displayversion", "")
                )


def _battle_net(scan: Scan, windows: Windows) -> Iterator[LauncherEntry]:
    file = windows.program_data("Battle.net/Agent/product.db")
    if file is None:
        return
    with scan.reading(file):
        for product in protobuf.messages(read_bytes(file), 1):
            game_id, folder = protobuf.text(product, 1), protobuf.text(product, 3, 1)
            if folder and protobuf.flag(product, 4, 1, 1) and game_id.lower() not in _NOT_BLIZZARD_GAMES:
                root = windows.path(folder)
                yield LauncherEntry(root.name, "battle.net", game_id, root)
