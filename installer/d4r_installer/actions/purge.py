"""Takes d4r out of every game, and then removes all that the suite stores."""

import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.userdirs import cache_dir, data_dir
from d4r_installer.actions import desktop, launch_options, library, storage
from d4r_installer.actions.runner import Result, perform
from d4r_installer.actions.table import UNINSTALL
from d4r_installer.desired.draft import Player, Proposal, no_consent
from d4r_installer.desired.options import Options
from d4r_installer.games import ledger

_HEX = "[0-9a-f]"

# A player can name any of these folders, so only names that we give are deleted. A slash ends a folder's
# name, and such a folder goes only if it is empty by then.
_IN_OUR_CACHE = (
    "games.json",
    "tuning.json",
    f"self-tests/{_HEX * 16}.json",
    "self-tests/",
    "frozen.lock",
    "frozen/*/programs.*",
    "frozen/*/",
    "frozen/",
    "kernels/",
    "logs/",
)
_IN_USER_DATA = (
    "settings/favourites.json",
    *(f"settings/{_HEX * 16}/{name}" for name in ("d4r.ini", "OptiScaler.ini", "choices.json", "")),
    "settings/",
    "signer.json",
    f"locks/{_HEX * 32}.lock",
    "locks/",
    "runtimes.lock",
    "update.lock",
    "runtimes/",
    "frame-kernels/",
    "backup-roots/",
    "backups/store.lock",
    "backups/",
)
_OF_THE_LEDGER = (
    "launch-options/ledger.json",
    "launch-options/ledger.copy.json",
    "launch-options/lock",
    "launch-options/",
    f"*-backups/{_HEX * 12}-*",
    "*-backups/",
)


@dataclass(frozen=True, slots=True)
class Purge:
    """What was done or, in a dry run, what would be."""

    turns: list[library.Turn[Result]]
    freed: int
    warnings: list[str]


def purge(options: Options, player: Player) -> Purge:
    """If an uninstall fails, everything that is stored stays, since that game may need it."""
    folders, warnings = library.games_with_d4r(options.backup_root)
    if not options.dry_run:
        lines = ["Delete all downloads, backups and saved settings of d4r-suite. This cannot be undone."]
        lines += ["First uninstall d4r from:"] * bool(folders)
        terms = ("\n  ".join(["\n".join(lines), *map(str, folders)]),)
        if not player.agrees(Proposal((), tuple(warnings), terms)):
            raise no_consent(terms)
    options = replace(options, purge=True)
    turns = list(library.on_each(folders, lambda game: perform(UNINSTALL, game, options, player)))
    if any(isinstance(turn.outcome, D4rError | OSError) for turn in turns):
        return Purge(turns, 0, [*warnings, "Nothing that is stored was deleted, since a game still has d4r."])
    if options.dry_run:
        return Purge(turns, sum(item.size for item in storage.disk_use(options)), warnings)

    freed = sum(item.size for item in storage.clean(options, player.progress, everything=True))
    launch_options.apply_waiting(player)
    try:
        desktop.remove_shortcuts()
    except D4rError as error:
        warnings.append(str(error))
    if ledger.waiting():
        warnings.append("Launch options still wait for their launcher to close. Then purge once more.")
    else:
        _delete(data_dir(), _OF_THE_LEDGER)
    _delete(cache_dir(), (*_IN_OUR_CACHE, "./"))
    _delete(data_dir(), (*_IN_USER_DATA, "./"))
    return Purge(turns, freed, warnings + _what_stays())


def _delete(root: Path, patterns: tuple[str, ...]) -> None:
    for pattern in patterns:
        for path in [root] if pattern == "./" else list(root.glob(pattern.rstrip("/"))):
            with contextlib.suppress(OSError):  # what stays is named afterwards
                (os.rmdir if pattern.endswith("/") else os.unlink)(path)


def _what_stays() -> list[str]:
    folders = [folder for folder in dict.fromkeys((data_dir(), cache_dir())) if folder.exists()]
    return [f"{folder} stays, for files that a game still needs or that are not ours." for folder in folders]
