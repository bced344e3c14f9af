"""GOG's games on Windows, and the description that GOG leaves in each game's folder."""

from pathlib import Path

from d4r_installer.games.launchers import registry
from d4r_installer.games.launchers.reading import Scan, as_path, below, items, member, read_json, string
from d4r_installer.games.model import Entry

REGISTRY_KEY = r"HKLM\SOFTWARE\WOW6432Node\GOG.com\Games"


def read(scan: Scan) -> None:
    for subkey in registry.subkeys(REGISTRY_KEY):
        key = rf"{REGISTRY_KEY}\{subkey}"
        folder = registry.value(key, "path")
        if folder and not registry.value(key, "dependsOn"):
            game_id, root = registry.value(key, "gameID") or subkey, as_path(folder)
            title, target = read_info(scan, root, game_id)
            name = registry.value(key, "gameName") or title
            scan.add(Entry(name, "gog", game_id, root, target, build=registry.value(key, "ver")))


def read_info(scan: Scan, root: Path, game_id: str) -> tuple[str, Path | None]:
    """The title and the primary program in `goggame-<id>.info`, as far as it gives them."""
    file = root / f"goggame-{game_id}.info"
    with scan.reading(file):
        info = read_json(file)
        primary = next((task for task in items(info, "playTasks") if member(task, "isPrimary")), None)
        return string(info, "name"), below(root, string(primary, "path"))
    return "", None
