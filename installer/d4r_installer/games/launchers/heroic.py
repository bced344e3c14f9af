"""Heroic's Epic, GOG, Amazon and sideloaded games, and those of Legendary on its own."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from d4r_installer.games.launchers import gog
from d4r_installer.games.launchers.reading import (
    Scan,
    as_path,
    below,
    items,
    member,
    read_json,
    read_text,
    string,
    xdg_home,
)
from d4r_installer.games.model import Entry
from d4r_installer.games.roots import root_of

HEROIC = "heroic"
LEGENDARY = "legendary"

_NOT_WINDOWS = ("linux", "mac", "osx", "browser")


def read(scan: Scan) -> None:
    config = xdg_home("XDG_CONFIG_HOME", ".config")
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


def game_settings(file: Path) -> Any:
    """One game's block of `GamesConfig/<app name>.json`."""
    return member(read_json(file), file.stem)


def wine(file: Path) -> str:
    return string(game_settings(file), "wineVersion", "name")


def variables(file: Path) -> dict[str, str]:
    settings = game_settings(file)
    switches = {"PROTON_DISABLE_NVAPI": "1"} if member(settings, "autoInstallDxvkNvapi") is False else {}
    pairs = items(settings, "enviromentOptions")  # Heroic's own spelling
    return switches | {string(pair, "key"): string(pair, "value").strip('"') for pair in pairs}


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
    for record in items({"installed": json.loads(read_text(file))}, "installed"):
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
    title, target = gog.read_info(scan, root, app_name)
    settings = home / "GamesConfig" / f"{app_name}.json" if home else None
    prefix = ""
    if settings:
        with scan.reading(settings):
            prefix = string(game_settings(settings), "winePrefix")
    scan.add(
        Entry(
            name=string(record, "title") or title,
            launcher=HEROIC if home else LEGENDARY,
            id=app_name,
            root=root,
            target=below(root, string(record, "executable")) or target,
            build=string(record, "version"),
            settings=settings,
            prefix=as_path(prefix) if prefix else None,
        )
    )
