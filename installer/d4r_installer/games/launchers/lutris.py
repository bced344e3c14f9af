"""The games that Lutris runs with Wine."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

from d4r_installer.games.launchers.reading import Scan, as_path, member, read_text, string, xdg_home
from d4r_installer.games.model import Entry
from d4r_installer.games.roots import root_of

LUTRIS = "lutris"


def read(scan: Scan) -> None:
    flatpak = Path.home() / ".var/app/net.lutris.Lutris"
    for data, config in (
        (xdg_home("XDG_DATA_HOME", ".local/share"), xdg_home("XDG_CONFIG_HOME", ".config")),
        (flatpak / "data", flatpak / "config"),
    ):
        database = data / "lutris/pga.db"
        if os.path.isfile(database):
            with scan.reading(database):
                for row in _rows(database):
                    _add(scan, row, [home / "lutris/games" for home in (config, data)])


def game_settings(file: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(read_text(file))
    except yaml.YAMLError as error:
        raise ValueError(f"it is not valid YAML: {error}") from error


def wine(file: Path) -> str:
    return string(game_settings(file), "wine", "version")


def variables(file: Path) -> dict[str, str]:
    settings = game_settings(file)
    found = _table(settings, "system", "env")
    listed = [f"{name}={mode}" for name, mode in _table(settings, "wine", "overrides").items()]
    if listed:
        found["WINEDLLOVERRIDES"] = ";".join(filter(None, [found.get("WINEDLLOVERRIDES"), *listed]))
    return found


def _table(settings: object, *keys: str) -> dict[str, str]:
    table = member(settings, *keys)
    return {str(name): string(table, name) for name in table} if isinstance(table, dict) else {}


def _rows(database: Path) -> list[dict[str, Any]]:
    import sqlite3

    try:
        with closing(
            sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True, timeout=1)
        ) as connection:
            connection.row_factory = sqlite3.Row
            # Every column, since they differ between Lutris's versions.
            return [
                dict(row)
                for row in connection.execute("SELECT * FROM games WHERE installed AND runner = 'wine'")
            ]
    except sqlite3.Error as error:
        raise ValueError(str(error)) from error


def _add(scan: Scan, row: dict[str, Any], folders: list[Path]) -> None:
    files = (folder / f"{string(row, 'configpath')}.yml" for folder in folders)
    file = next(filter(os.path.isfile, files), None)
    settings = None
    if file:
        with scan.reading(file):
            settings = game_settings(file)
    directory = string(row, "directory")
    exe, prefix = string(settings, "game", "exe"), string(settings, "game", "prefix")
    if not exe and not directory:
        return
    # `directory` is usually the whole Wine prefix, so the exe says better where the game is.
    target = as_path(directory or prefix) / as_path(exe) if exe else None
    scan.add(
        Entry(
            name=string(row, "name"),
            launcher=LUTRIS,
            id=string(row, "slug"),
            root=root_of(target.parent) if target else as_path(directory),
            target=target,
            settings=file,
            prefix=as_path(prefix) if prefix else None,
        )
    )
