"""What the suite stores outside games and for whom, and freeing what nobody needs."""

import contextlib
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_base.userdirs import cache_dir
from d4r_installer.desired.options import Roots
from d4r_installer.games.library import list_games
from d4r_installer.sources.downloads.cache import DOWNLOAD, Cache
from d4r_installer.sources.downloads.folder import UNFINISHED, Made, size_of
from d4r_installer.sources.frame_generation import kernel_folders
from d4r_installer.sources.models.store import claim_unrecorded
from d4r_installer.sources.releases import shelf
from d4r_installer.sources.releases.listing import LISTING
from d4r_installer.sources.releases.pins import known_pins
from d4r_installer.sources.runtimes import runtime_folders
from d4r_installer.transaction import (
    clean_stores,
    purge_stores,
    read_receipt,
    state_size,
    store_size,
    stored_games,
)
from d4r_installer.transaction.names import STATE_FOLDER

SPARE_ZIPS = 3
"""How many zips that no game needs outlive an install."""


class Stored(NamedTuple):
    """One thing that takes room."""

    title: str
    path: Path | None  # None for the backups, which may lie in several stores
    size: int
    games: tuple[Path, ...]  # those that need it, now or after an undo
    needed: bool


@dataclass
class _Needs:
    """What one game refers to, by hash, fingerprint or folder name. A home folder may have several paths."""

    installed: bool
    names: set[str] = field(default_factory=set)

    def add(self, notes: dict[str, Any]) -> None:
        # An undone uninstall points at its runtime again. A zip or a DLL can be brought back by a repair.
        self.names.update(Path(value).name for value in notes.values() if isinstance(value, str))
        if self.installed:
            self.names.add(notes.get("origin", {}).get("fingerprint", ""))
            self.names.update(name for pin in notes.get("pins", {}).values() for name in _hashes(pin))


def disk_use(roots: Roots) -> list[Stored]:
    """Everything, the largest first."""
    needs = _all_needs(roots)
    items = [item for cache in _caches(roots) for item in _cached(cache, needs)]
    items += [item for item, _ in _folders(needs)]
    games = stored_games(roots.backup)
    keeping = tuple(game.folder for game in games if game.size)
    items.append(Stored("Backups, and what an undo needs", None, store_size(roots.backup), keeping, True))
    for folder in filter(Path.is_dir, (folder for folder, need in needs.items() if need.installed)):
        items.append(
            Stored("The record and originals", folder / STATE_FOLDER, state_size(folder), (folder,), True)
        )
    return sorted((item for item in items if item.size), key=lambda item: -item.size)


def clean(
    roots: Roots,
    progress: Progress = silent,
    *,
    dry_run: bool = False,
    forget: Path | None = None,
    everything: bool = False,
) -> list[Stored]:
    """Free what no game and no undo needs, and return it. A dry run only returns it.

    `forget` is a game that is gone for good: one that is merely missing may be on an unplugged drive.
    `everything` spares only what an installed game needs.
    """
    forgotten = _gone_games(forget, roots) if forget else []
    freed = []
    if everything and not dry_run:  # first, so that a deleted game no longer counts as needing things
        freed.append(Stored("Backups", None, purge_stores(roots.backup, progress), (), False))
    needs = {
        folder: need
        for folder, need in _all_needs(roots).items()
        if folder not in forgotten and (need.installed or not everything)
    }
    for cache in _caches(roots):
        for item in _cached(cache, needs):
            unneeded = not item.games if everything else not item.needed
            if unneeded and item.path and (dry_run or cache.discard(item.path)):
                freed.append(item)
        if everything and not dry_run:
            cache.vacate()
    for item, parts in _folders(needs):
        if not item.needed and (dry_run or _remove(parts)):
            freed.append(item)
    if not (everything or dry_run):
        size = clean_stores(roots.backup, forgotten, progress)
        freed.append(Stored("Old backups", None, size, (), False))
    return [item for item in freed if item.size]


def drop_old_zips(cache: Cache, backup_root: Path | None) -> None:
    """Keep the cache from growing with every release."""
    entries = shelf.shelved(cache)
    if len(entries) <= SPARE_ZIPS:
        return
    with contextlib.suppress(OSError, D4rError):
        needs = _needs(backup_root, _users(entries))
        spare = [entry for entry in entries if not _who_needs(entry.origin.get("fingerprint"), needs)]
        for entry in spare[SPARE_ZIPS:]:
            shelf.shelve(cache, entry)
            cache.discard(entry.path)


def _caches(roots: Roots) -> list[Cache]:
    return [Cache(root) for root in dict.fromkeys((Cache(roots.cache).root, Cache().root))]


def _all_needs(roots: Roots) -> dict[Path, _Needs]:
    """A game that was copied, or has outlived our records, is known only to its launcher or to the shelf."""
    listed = [folder for game in list_games([])[0] for folder in game.installs]
    shelved = [folder for cache in _caches(roots) for folder in _users(shelf.shelved(cache))]
    return _needs(roots.backup, [*listed, *shelved])


def _needs(backup_root: Path | None, more_folders: Iterable[Path]) -> dict[Path, _Needs]:
    needs: dict[Path, _Needs] = {}
    for game in stored_games(backup_root):
        need = needs.setdefault(game.folder, _Needs(False))
        need.installed |= game.state != "uninstalled"
        for notes in game.notes:
            need.add(notes)
    for folder in dict.fromkeys([*needs, *map(Path.resolve, more_folders)]):
        with contextlib.suppress(OSError, D4rError):  # the store's copy stands in for a damaged receipt
            if (receipt := read_receipt(folder)) and receipt.files:
                need = needs.setdefault(folder, _Needs(True))
                need.installed = True
                need.names.update(entry.digest for entry in receipt.files.values() if entry.digest)
                for notes in filter(None, (receipt.notes, *(step.notes for step in receipt.history))):
                    need.add(notes)
    return needs


def _users(entries: Iterable[shelf.Shelved]) -> list[Path]:
    return [Path(game) for entry in entries for game in entry.games]


def _who_needs(name: str | None, needs: dict[Path, _Needs]) -> tuple[Path, ...]:
    return tuple(folder for folder, need in needs.items() if name and name in need.names)


def _hashes(pin: dict[str, Any]) -> list[str]:
    return [pin["sha256"], *pin.get("also", ())]


def _cached(cache: Cache, needs: dict[Path, _Needs]) -> Iterator[Stored]:
    _adopt(cache)
    for made in cache.made():
        games = _who_needs(_name_in_notes(made), needs)
        yield Stored(made.title, made.path, made.size, games, bool(games) or made.what == LISTING)


def _name_in_notes(made: Made) -> str | None:
    if made.what == DOWNLOAD:
        return made.path.name
    return str(made.notes.get("origin", {}).get("fingerprint", "")) or None


def _adopt(cache: Cache) -> None:
    """Record what 0.1.0 left in a cache, as far as it can be known for ours."""
    for entry in shelf.shelved(cache):
        shelf.shelve(cache, entry)
    claim_unrecorded(cache)
    for pin in known_pins():
        for digest, title in ((pin.sha256, pin.title), (pin.download_sha256, pin.download_title)):
            if cache.path(digest).is_file() and digest not in (made.path.name for made in cache.made()):
                cache.claim(cache.path(digest), DOWNLOAD, title)
        for draft in cache.root.glob(f"partial/{pin.sha256}*"):
            cache.claim(draft, UNFINISHED, "Unfinished work")


def _folders(needs: dict[Path, _Needs]) -> Iterator[tuple[Stored, list[Path]]]:
    """What lies outside the cache's record, each with the paths there that are ours."""
    demo, kernels = cache_dir() / "demo", cache_dir() / "kernels"
    marks = (*demo.glob(f"game/{STATE_FOLDER}"), *demo.glob("backups/d4r-ledger"))
    for title, folder, parts in (
        *(("A copy of d4r-run", folder, [folder]) for folder in runtime_folders()),
        *(("Frame generation kernels", folder, [folder]) for folder in kernel_folders()),
        ("The demo's scratch game", demo, [mark.parent for mark in marks]),
        ("Compiled kernels", kernels, list(kernels.glob(f"v[0-9]/{'[0-9a-f]' * 32}*"))),
    ):
        games = _who_needs(folder.name, needs)
        yield Stored(title, folder, sum(map(size_of, parts)), games, bool(games)), parts


def _gone_games(folder: Path, roots: Roots) -> list[Path]:
    games = [game for game in stored_games(roots.backup) if game.folder.is_relative_to(folder.resolve())]
    if not games or any(game.state == "installed" for game in games):
        raise D4rError(
            f"{folder} is not a game that is gone or uninstalled, and has backups here.",
            id="clean.not-gone",
            remedy="Name one of those in the list of what is stored, or none.",
        )
    return [game.folder for game in games]


def _remove(paths: list[Path]) -> bool:
    for path in paths:
        with contextlib.suppress(OSError):  # it is in use, or its folder holds more
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
            path.parent.rmdir()
            if path.parents[1].name == "d4r-suite":  # a Flatpak's has nothing else that would clear it away
                path.parents[1].rmdir()
    return not any(map(Path.exists, paths))
