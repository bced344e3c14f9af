"""Every installed game, with what its files show."""

import contextlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from d4r_base.atomic import write_atomically
from d4r_base.userdirs import cache_dir
from d4r_base.version import __version__
from d4r_installer.games import launchers
from d4r_installer.games.anticheat import VAC
from d4r_installer.games.folders import installed_folders, root_of
from d4r_installer.games.game import STEAM, LauncherEntry
from d4r_installer.games.launchers import steam
from d4r_installer.games.real_exe import rank
from d4r_installer.games.survey import survey
from d4r_installer.transaction.names import STATE_FOLDER

FOLDER = "folder"  # in place of a launcher

_CACHE_VERSION = 2


@dataclass(frozen=True, slots=True)
class Listed:
    """A game in the list."""

    name: str
    launcher: str
    id: str
    root: Path
    exe: Path | None
    dlss: bool
    anti_cheat: tuple[str, ...]
    installs: tuple[Path, ...]  # the exe folders that have d4r
    entry: LauncherEntry | None = field(default=None, compare=False)


class Listing(NamedTuple):
    """The games by name, and a warning for each record that could not be used."""

    games: list[Listed]
    warnings: list[str]


class _Facts(NamedTuple):
    """What a walk showed. It holds while the launcher's build and the watched folders are unchanged."""

    stamp: list[Any]
    exes: list[str]  # best first
    holders: list[str]  # folders with `.d4r` or `d4r`
    dlss: bool
    anti_cheat: list[str]


def list_games(extra: Iterable[Path] = ()) -> Listing:
    """`extra` are folders of games that no launcher may know. Only this listing uses the cache."""
    scan = launchers.scan()
    entries = with_folders(launchers.distinct(scan.entries), extra)
    cached = _load_cache()
    facts = {str(entry.root): _facts(entry, cached.get(str(entry.root))) for entry in entries}
    if facts != cached:
        _save_cache(facts)
    vac = steam.with_vac(scan, entries)
    games = [
        _listed(entry, facts[str(entry.root)], entry.launcher == STEAM and entry.id in vac)
        for entry in entries
    ]
    return Listing(games, scan.warnings)


def with_folders(entries: list[LauncherEntry], folders: Iterable[Path]) -> list[LauncherEntry]:
    """The entries, and one more for each game among `folders` that they do not cover."""
    for folder in filter(os.path.isdir, map(Path.resolve, folders)):
        if not any(folder.is_relative_to(entry.root.resolve()) for entry in entries):
            root = root_of(folder)
            entries = launchers.distinct([*entries, LauncherEntry(root.name, FOLDER, root.name, root)])
    return entries


def _facts(entry: LauncherEntry, cached: _Facts | None) -> _Facts:
    if cached and cached.stamp == _stamp(entry, cached.exes):
        return cached
    found = survey(entry.root)
    exes = [str(candidate.path) for candidate in rank(found.exes, entry.root, entry.name, entry.target)]
    systems = sorted({marker.system for marker in found.anti_cheat})
    return _Facts(_stamp(entry, exes), exes, list(map(str, found.d4r)), bool(found.dlss), systems)


def _stamp(entry: LauncherEntry, exes: list[str]) -> list[Any]:
    """Installing d4r changes an exe's folder, and an update changes the build."""
    stamp: list[Any] = [entry.build]
    for folder in dict.fromkeys([str(entry.root), *map(os.path.dirname, exes)]):
        with contextlib.suppress(OSError):
            stamp.append(os.stat(folder).st_mtime_ns)
    return stamp


def _listed(entry: LauncherEntry, facts: _Facts, vac: bool) -> Listed:
    # Looked up afresh, because some filesystems keep a folder's time to two seconds or not at all.
    folders = list(dict.fromkeys(map(os.path.dirname, facts.exes)))
    holders = [folder for folder in folders if os.path.isdir(os.path.join(folder, STATE_FOLDER))]
    holders = list(dict.fromkeys(holders + facts.holders))
    installs = installed_folders(map(Path, holders), map(Path, folders)) if holders else []
    exes = [exe for exe in facts.exes if not installs or Path(exe).parent in installs]
    return Listed(
        name=entry.name,
        launcher=entry.launcher,
        id=entry.id,
        root=entry.root,
        exe=Path(exes[0]) if exes else None,
        dlss=facts.dlss,
        anti_cheat=tuple(sorted({*facts.anti_cheat, VAC} if vac else facts.anti_cheat)),
        installs=tuple(installs),
        entry=entry,
    )


def _cache_file() -> Path:
    return cache_dir() / "games.json"


def _load_cache() -> dict[str, _Facts]:
    """Empty if it is missing, damaged or another version's: all of it can be found again."""
    try:
        document = json.loads(_cache_file().read_bytes())
        if (document["version"], document["suite"]) != (_CACHE_VERSION, __version__):
            return {}
        return {
            root: _Facts(stamp, _strings(exes), _strings(holders), bool(dlss), _strings(systems))
            for root, (stamp, exes, holders, dlss, systems) in document["games"].items()
        }
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {}


def _strings(values: Iterable[object]) -> list[str]:
    return [str(value) for value in values]


def _save_cache(facts: dict[str, _Facts]) -> None:
    """A read-only home only makes for a slower listing."""
    document = {"version": _CACHE_VERSION, "suite": __version__, "games": facts}
    with contextlib.suppress(OSError):
        write_atomically(_cache_file(), json.dumps(document).encode(), durable=False)
