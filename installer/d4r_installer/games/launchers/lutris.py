"""The games that Lutris runs with Wine."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from d4r_installer.games.folders import root_of
from d4r_installer.games.game import LUTRIS, LauncherEntry
from d4r_installer.games.launchers import stores
from d4r_installer.games.launchers.reading import Scan, as_path, read_yaml, string, xdg_home
from d4r_installer.games.launchers.windows import Prefix

FLATPAK = ".var/app/net.lutris.Lutris"


def read(scan: Scan) -> None:
    """Add the games of the native Lutris and of the Flatpak."""
    flatpak = Path.home() / FLATPAK
    for data, config in (
        (xdg_home("data"), xdg_home("config")),
        (flatpak / "data", flatpak / "config"),
    ):
        database = data / "lutris/pga.db"
        if os.path.isfile(database):
            with scan.reading(database):
                for row in _rows(database):
                    _add(scan, row, [home / "lutris/games" for home in (config, data)])


def _rows(database: Path) -> list[dict[str, Any]]:
    import sqlite3  # most players have no Lutris

    address = f"{database.absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=1)) as connection:
            connection.row_factory = sqlite3.Row
            # Every column, since they differ between Lutris's versions.
            rows = connection.execute("SELECT * FROM games WHERE installed AND runner = 'wine'")
            return [dict(row) for row in rows]
    except sqlite3.Error as error:
        raise ValueError(str(error)) from error


def _add(scan: Scan, row: dict[str, Any], folders: list[Path]) -> None:
    files = (folder / f"{string(row, 'configpath')}.yml" for folder in folders)
    file = next(filter(os.path.isfile, files), None)
    settings = None
    if file:
        with scan.reading(file):
            settings = read_yaml(file)
    directory = string(row, "directory")
    exe, prefix = string(settings, "game", "exe"), string(settings, "game", "prefix")
    if not exe and not directory:
        scan.warn(f"Lutris names no program or folder for {string(row, 'name')}.")
        return
    top = as_path(directory or prefix)
    entry = LauncherEntry(string(row, "name"), LUTRIS, string(row, "slug"), top, settings=file)
    if prefix:
        entry = replace(entry, prefix=as_path(prefix))
    if not exe:
        scan.add(entry)
        return
    # `directory` is usually the whole Wine prefix, so the exe says better where the game is.
    target = top / Prefix(scan, entry.prefix or top).path(exe)
    if stores.is_go_between(target):
        arguments = f"{string(settings, 'game', 'args')} {string(row, 'service_id')}"
        stores.add_through_store(
            scan, replace(entry, prefix=entry.prefix or stores.prefix_around(target)), arguments
        )
    else:
        scan.add(replace(entry, root=root_of(target.parent), target=target))
