"""`d4r-install --list`: the games, as a table and as JSON."""

from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_installer.games.library import Listed, list_games
from d4r_installer.record import read_record
from d4r_installer.transaction import interrupted, known_games
from d4r_runtime.game import install_in
from d4r_runtime.tools.console import Reply, explain, warn

_HEADINGS = ("Game", "Launcher", "Id", "DLSS", "Anti-cheat", "d4r", "Folder")


def list_reply(backup_root: Path | None = None) -> Reply:
    games, warnings = list_games(known_games(backup_root))
    records = [_record(game, warnings) for game in games]
    for warning in warnings:
        warn(warning)
    text = _table(records) if records else "No launcher lists a game. Give d4r-install the game's folder."
    return Reply(text, {"games": records, "warnings": warnings})


def _record(game: Listed, warnings: list[str]) -> dict[str, Any]:
    version = None
    for folder in game.installs[:1]:
        try:
            version = _version(folder)
        except (D4rError, OSError) as error:
            version = "unknown"
            warnings.append(f"{game.name}: {explain(error)}")
    return {
        "name": game.name,
        "launcher": game.launcher,
        "id": game.id,
        "path": str(game.root),
        "exe": str(game.exe) if game.exe else None,
        "dlss": game.dlss,
        "anti_cheat": list(game.anti_cheat),
        "d4r": version,
    }


def _version(folder: Path) -> str | None:
    if interrupted(folder):
        return "interrupted"
    record = read_record(folder)
    if record and record.version:
        return record.version
    from d4r_installer.sources.releases.release import unpacked_release

    if release := unpacked_release(install_in(folder).root):
        return release.version
    return "runtime only" if record else None


def _table(records: list[dict[str, Any]]) -> str:
    rows = [_HEADINGS] + [
        (
            record["name"],
            record["launcher"],
            record["id"],
            "yes" if record["dlss"] else "-",
            ", ".join(record["anti_cheat"]) or "-",
            record["d4r"] or "-",
            record["path"],
        )
        for record in records
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
