"""Heroic's Epic, GOG, Amazon and sideloaded games, and those of Legendary on its own."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from d4r_installer.games.folders import root_of
from d4r_installer.games.game import HEROIC, LauncherEntry
from d4r_installer.games.launchers import stores
from d4r_installer.games.launchers.reading import (
    Scan,
    as_path,
    below,
    decode,
    items,
    member,
    read_bytes,
    read_json,
    string,
    xdg_home,
)

LEGENDARY = "legendary"

_CONFIG, _DEFAULTS = "config.json", "defaultSettings"
_NOT_WINDOWS = ("linux", "mac", "osx", "browser")


def read(scan: Scan) -> None:
    """Add the games of every Heroic on the machine, then Legendary's."""
    config = xdg_home("config")
    homes = [config / "heroic", Path.home() / ".var/app/com.heroicgameslauncher.hgl/config/heroic"]
    if appdata := os.environ.get("APPDATA"):
        homes.append(Path(appdata, "heroic"))
    for home in homes:
        for relative, records in _STORES.items():
            with scan.reading(home / relative):
                for record in records(home / relative):
                    _add(scan, record, home / relative, home)
    file = Path(os.environ.get("LEGENDARY_CONFIG_PATH") or config / "legendary", "installed.json")
    with scan.reading(file):
        for record in _epic(file):
            _add(scan, record, file, None)


def default_settings(file: Path) -> dict[str, Any]:
    """What a game inherits from `config.json`, given its own file."""
    return _block(file.parents[1] / _CONFIG, _DEFAULTS)


def game_settings(file: Path) -> dict[str, Any]:
    """The settings that hold for the game of `GamesConfig/<app name>.json`."""
    return default_settings(file) | _block(file, file.stem)


def _block(file: Path, key: str) -> dict[str, Any]:
    block = read_json(file).get(key) if os.path.lexists(file) else None
    return block if isinstance(block, dict) else {}


# Each store's records, in the shape of Legendary's.


def _epic(file: Path) -> Iterator[object]:
    for app_name, record in read_json(file).items():
        if isinstance(record, dict):
            yield {**record, "app_name": app_name}


def _gog(file: Path) -> Iterator[object]:
    for record in items(read_json(file), "installed"):
        if isinstance(record, dict):
            yield {**record, "app_name": string(record, "appName")}


def _amazon(file: Path) -> Iterator[object]:
    for record in items({"installed": json.loads(decode(read_bytes(file)))}, "installed"):
        yield {"app_name": string(record, "id"), "install_path": string(record, "path")}


def _sideloaded(file: Path) -> Iterator[object]:
    for record in items(read_json(file), "games"):
        if exe := string(record, "install", "executable"):
            yield {**record, **record["install"], "install_path": str(root_of(as_path(exe).parent))}


_STORES = {
    "legendaryConfig/legendary/installed.json": _epic,
    "gog_store/installed.json": _gog,
    "nile_config/nile/installed.json": _amazon,
    "sideload_apps/library.json": _sideloaded,
}


def _add(scan: Scan, record: object, source: Path, home: Path | None) -> None:
    app_name, folder = string(record, "app_name"), string(record, "install_path")
    if member(record, "is_dlc") or string(record, "platform").lower() in _NOT_WINDOWS:
        return
    if not folder:
        scan.warn(f"{source} names no folder for {app_name or 'one of its games'}.")
        return
    root = as_path(folder)
    title, target = stores.gog_info(scan, root, app_name)
    settings = home / "GamesConfig" / f"{app_name}.json" if home else None
    prefix = ""
    if home and settings:
        for file, key in ((settings, app_name), (home / _CONFIG, _DEFAULTS)):
            with scan.reading(file):
                prefix = prefix or string(_block(file, key), "winePrefix")
    entry = LauncherEntry(
        name=string(record, "title") or title,
        launcher=HEROIC if home else LEGENDARY,
        id=app_name,
        root=root,
        target=below(root, string(record, "executable")) or target,
        build=string(record, "version"),
        settings=settings,
        prefix=as_path(prefix) if prefix else None,
    )
    # Only a sideloaded game's folder is worked out from its program.
    if source.parent.name == "sideload_apps" and entry.target and stores.is_go_between(entry.target):
        stores.add_through_store(scan, replace(entry, prefix=stores.prefix_around(entry.target)), "")
    else:
        scan.add(entry)
