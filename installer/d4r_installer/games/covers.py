"""A game's cover, from the pictures that its launcher has already fetched. Nothing is downloaded."""

import os
from collections.abc import Iterator
from pathlib import Path

from d4r_installer.games.game import HEROIC, LUTRIS, SHORTCUT, STEAM, LauncherEntry
from d4r_installer.games.launchers import lutris, steam
from d4r_installer.games.launchers.reading import Scan, files_in, items, read_json, string, xdg_home
from d4r_installer.transaction.content import hash_bytes

_PICTURES = (".jpg", ".png")
_STEAM_COVERS = ("library_600x900.jpg", "library_capsule.jpg")
_HEROIC_LIBRARIES = {
    "store_cache/legendary_library.json": "library",
    "store_cache/gog_library.json": "games",
    "store_cache/nile_library.json": "library",
    "sideload_apps/library.json": "games",
}
_HEROIC_SIZES = ("", "?h=400&resize=1&w=300")  # what it adds to a picture's address


def cover_of(entry: LauncherEntry) -> Path | None:
    """An upright picture, if there is one. It is another program's file, and may be damaged."""
    if entry.settings and entry.launcher in _PLACES:
        with Scan().reading(entry.settings):
            return next(filter(os.path.isfile, _PLACES[entry.launcher](entry.settings, entry.id)), None)
    return None


def _in_steam(root: Path, app_id: str) -> Iterator[Path]:
    for config in steam.config_folders(root)[:1]:  # the player's own choice comes first
        yield from (config / "grid" / f"{app_id}p{suffix}" for suffix in _PICTURES)
    cache = root / "appcache" / "librarycache"
    yield cache / f"{app_id}_{_STEAM_COVERS[0]}"
    for folder in (cache / app_id, *files_in(cache / app_id, "", "")):
        yield from (folder / name for name in _STEAM_COVERS)


def _in_heroic(settings: Path, app_name: str) -> Iterator[Path]:
    """Its cache names each picture by the hash of its address."""
    home = settings.parents[1]
    for relative, key in _HEROIC_LIBRARIES.items():
        games = items(read_json(home / relative), key) if os.path.isfile(home / relative) else []
        for address in (string(game, "art_square") for game in games if string(game, "app_name") == app_name):
            for size in _HEROIC_SIZES:
                yield home / "images-cache" / hash_bytes(f"{address}{size}".encode())
    yield from (home / "icons" / f"{app_name}{suffix}" for suffix in _PICTURES)


def _in_lutris(settings: Path, slug: str) -> Iterator[Path]:
    flatpak = Path.home() / lutris.FLATPAK
    homes = (xdg_home("data"), xdg_home("cache"))
    if settings.is_relative_to(flatpak):
        homes = (flatpak / "data", flatpak / "cache")
    return (home / "lutris/coverart" / f"{slug}{suffix}" for home in homes for suffix in _PICTURES)


_PLACES = {STEAM: _in_steam, SHORTCUT: _in_steam, HEROIC: _in_heroic, LUTRIS: _in_lutris}
