"""Takes d4r out of every game, and then removes all that the suite stores."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from d4r_base.errors import D4rError
from d4r_base.userdirs import cache_dir, data_dir
from d4r_installer.actions import desktop, launch_options, library, storage
from d4r_installer.actions.runner import Result, perform
from d4r_installer.actions.table import UNINSTALL
from d4r_installer.desired.draft import Player, Proposal, no_consent
from d4r_installer.desired.options import Options
from d4r_installer.games import ledger
from d4r_installer.transaction import hash_file

_HEX = "[0-9a-f]"


def _is_lock(path: Path) -> bool:
    return path.stat().st_size == 0


def _is_record(path: Path) -> bool:
    """Each of ours is a JSON object that states its format's version."""
    document = json.loads(path.read_bytes())
    return isinstance(document, dict) and isinstance(document.get("format", document.get("version")), int)


def _is_beside(record: str) -> Callable[[Path], bool]:
    return lambda path: path.with_name(record).is_file()


def _is_named_by_its_hash(path: Path) -> bool:
    return hash_file(path).startswith(path.name.partition("-")[0])


# A player can name the folder that holds these, so a file goes only if its content, or a record beside it,
# shows that we wrote it. The folders on the way to these names go once they are empty.
_Proofs = dict[str, Callable[[Path], bool]]
_IN_OUR_CACHE: _Proofs = {
    **dict.fromkeys(("games.json", "tuning.json", f"self-tests/{_HEX * 16}.json"), _is_record),
    f"frozen/{_HEX * 32}/programs.zip": _is_beside("programs.json"),
    f"frozen/{_HEX * 32}/programs.json": Path.is_file,
    **dict.fromkeys(("frozen.lock", "tuning.json.lock"), _is_lock),
}
_IN_USER_DATA: _Proofs = {
    f"settings/{_HEX * 16}/d4r.ini": _is_beside("choices.json"),
    f"settings/{_HEX * 16}/OptiScaler.ini": _is_beside("choices.json"),
    **dict.fromkeys((f"settings/{_HEX * 16}/choices.json", "settings/favourites.json"), _is_record),
    "signer.json": _is_record,
    **dict.fromkeys(("signer.lock", "runtimes.lock", "update.lock"), _is_lock),
    **dict.fromkeys((f"locks/{_HEX * 32}.lock", "backups/store.lock"), _is_lock),
}
_OF_THE_LEDGER: _Proofs = {
    **dict.fromkeys(("launch-options/ledger.json", "launch-options/ledger.copy.json"), _is_record),
    "launch-options/lock": _is_lock,
    f"*-backups/{_HEX * 12}-*": _is_named_by_its_hash,
}
_EMPTIED = ("kernels", "logs", "runtimes", "frame-kernels", "backup-roots", "")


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
        if folders:
            lines.append("First uninstall d4r from:")
        terms = ("\n  ".join(["\n".join(lines), *map(str, folders)]),)
        if not player.agrees(Proposal((), tuple(warnings), terms, drastic=True)):
            raise no_consent(terms)
    options = replace(options, purge=True)
    turns = list(library.on_each(folders, lambda game: perform(UNINSTALL, game, options, player)))
    if any(isinstance(turn.outcome, D4rError | OSError) for turn in turns):
        return Purge(turns, 0, [*warnings, "Nothing that is stored was deleted, since a game still has d4r."])
    if options.dry_run:
        return Purge(turns, sum(item.size for item in storage.disk_use(options.roots)), warnings)

    freed = sum(item.size for item in storage.clean(options.roots, player.progress, everything=True))
    launch_options.apply_waiting(player)
    try:
        desktop.remove_shortcuts()
    except D4rError as error:
        warnings.append(str(error))
    if ledger.waiting():
        warnings.append("Launch options still wait for their launcher to close. Then purge once more.")
    else:
        _delete(data_dir(), _OF_THE_LEDGER)
    _delete(cache_dir(), _IN_OUR_CACHE)
    _delete(data_dir(), _IN_USER_DATA)
    return Purge(turns, freed, warnings + _what_stays())


def _delete(root: Path, proofs: _Proofs) -> None:
    for pattern, is_ours in proofs.items():
        for path in filter(Path.is_file, list(root.glob(pattern))):
            with contextlib.suppress(OSError, ValueError, RecursionError):  # what stays is named afterwards
                if is_ours(path):
                    path.unlink()
    on_the_way = {folder for pattern in proofs for folder in PurePosixPath(pattern).parents[:-1]}
    folders = [path for folder in on_the_way for path in root.glob(str(folder))]
    for folder in sorted([*folders, *(root / name for name in _EMPTIED)], reverse=True):
        with contextlib.suppress(OSError):
            folder.rmdir()


def _what_stays() -> list[str]:
    folders = [folder for folder in dict.fromkeys((data_dir(), cache_dir())) if folder.exists()]
    return [f"{folder} stays, for files that a game still needs or that are not ours." for folder in folders]
