"""What an uninstall must take beyond the receipt's files, or in another way than by their hashes."""

import os
import re
from collections.abc import Iterable

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_base.wording import first_few
from d4r_installer import frames
from d4r_installer.desired.draft import Draft
from d4r_installer.desired.inis import players_version
from d4r_installer.desired.saved import save_inis, saved_folder
from d4r_installer.installation import holds_word
from d4r_installer.sources.models.plan import model_paths
from d4r_installer.sources.releases.membership import is_own
from d4r_installer.transaction import (
    Adopt,
    Put,
    Remove,
    Restore,
    edit,
    from_file,
    hash_file,
    holds_edits,
    missing_backups,
)
from d4r_runtime import config
from d4r_runtime.kinds import (
    ADDON_CORE,
    ADDON_ENTRY,
    ADDON_STATUS,
    BOOT_LOG,
    INIS,
    LOG,
    NGX_PATH,
    OPTISCALER_INI,
    RUNTIME,
)

_WRITTEN_IN_PLAY = (LOG, BOOT_LOG, *frames.LOGS, ADDON_STATUS, "d4r/installation-plugin.txt")
_SET_UP = (frames.NEXT, frames.HOST_INI)
_OPTISCALER_LOG = re.compile(r"(?i)optiscaler([_.-]\d+)*\.log")
_D3D12 = "d3d12.dll"
_SETUP_BACKUP = f"{_D3D12}.d4r-backup."  # followed by a process id and a Windows time
_SET_BY_ADDON = (NGX_PATH, "Hooks.HookOriginalNvngxOnly")


def unrecorded(draft: Draft) -> None:
    """A release that was unpacked by hand, or whose records are all lost, goes if the player says so."""
    have = draft.have
    if have.managed or not have.package:
        return
    if have.tracked and not draft.options.purge:
        draft.advice.append("The d4r that was unpacked here by hand stays. Uninstall once more to remove it.")
        return
    if not have.unpacked:
        raise D4rError(
            f"Too little of d4r is left in {have.folder} to tell its files from the game's.",
            id="install.damaged",
            remedy="Install d4r again, then uninstall it.",
        )
    paths = [have.package_path(have.name(file)) for file in have.root.glob("[Dd]4[Rr]/**/*")]
    added = {*model_paths(paths), *(path for path in paths if path.startswith(f"{RUNTIME}/"))}
    _take_out(draft, (*map(have.name, sorted(added)), *have.dlls.values()))
    doubtful = [
        name
        for name in have.unpacked
        if name.lower().endswith(".dll") and not is_own(have.package_path(name))
    ]
    draft.questions.append(f"Remove the d4r in {have.folder}, of which there is no record")
    if doubtful:
        draft.warnings.append(
            f"If the game had its own {first_few(doubtful, 8)}, no backup is left. "
            "Let your launcher verify the game's files."
        )
    inis = {ini: data for ini in INIS if (data := have.ini(ini)) and have.ini_name(ini) in have.unpacked}
    _save(draft, inis)
    _untracked(draft)


def leftovers(draft: Draft) -> None:
    """What d4r has written or come to have in the game, behind the receipt's back."""
    if draft.have.managed:
        _untracked(draft)


def set_up_by_hand(draft: Draft) -> None:
    """What the release's own script writes for frame generation. Switching off must not lose it."""
    have = draft.have
    if have.package:
        _take_out(draft, (name for name in map(have.name, _SET_UP) if not have.entry(name)))


def _take_out(draft: Draft, names: Iterable[str]) -> None:
    for name in names:
        if (path := find(draft.have.folder, name)) and path.is_file() and not path.is_symlink():
            draft.want(name, Remove(adopt=True))


def _untracked(draft: Draft) -> None:
    have = draft.have
    names = [have.name(path) for path in _WRITTEN_IN_PLAY]
    names += map(have.name, have.root.glob("[Dd]4[Rr]/__pycache__/*.pyc"))
    ini = have.entry(OPTISCALER_INI)
    if ini and not ini.original:  # no OptiScaler was here before ours
        names += filter(_OPTISCALER_LOG.fullmatch, os.listdir(have.folder))
    _take_out(draft, filter(None, (*names, have.renamed_proxy)))
    for name in have.unpacked:
        draft.want(name, Remove(adopt=True))
    if have.kind.addon:
        _undo_addon_setup(draft)


def edited_inis(draft: Draft) -> None:
    """They leave the game and are saved. A file that was the player's own comes back, with their edits."""
    have, edited = draft.have, {}
    for ini in INIS:
        name = have.ini_name(ini)
        if not have.entry(name):
            continue
        draft.want(name, Restore(discard=True))
        theirs = players_version(draft, ini)
        if not (theirs and holds_edits(have.receipt, name, theirs)):
            continue
        edited[ini], original = theirs, draft.folder.original(name)
        if original and (edits := _players_edits(draft, ini, original, theirs)):
            data = config.set_values(config.as_utf8(original), edits)
            draft.want(name, edit(data, have.ini(ini), edited=True))
    if edited or (have.managed and saved_folder(draft.game).exists()):
        _save(draft, edited)


def inis_edited_by_hand(draft: Draft) -> None:
    """The same for the undo of a first install, whose own settings are undone with it."""
    have = draft.have
    names = [name for name in map(have.ini_name, INIS) if have.entry(name)]
    if any(have.digest(name) != have.expected(name) for name in names):
        edited_inis(draft)


def ask_about_lost_originals(draft: Draft) -> None:
    """An uninstall is always possible, but the player should know what it cannot bring back."""
    have = draft.have
    if lost := missing_backups(have.folder, have.receipt, have.backup_root) if have.receipt else []:
        draft.questions.append(
            f"Uninstall, although no backup is left of {draft.game.name}'s {first_few(lost, 8)}"
        )


def _save(draft: Draft, inis: dict[str, bytes]) -> None:
    """A full or read-only home folder must not stand in the way of an uninstall."""
    folder = saved_folder(draft.game)

    def save() -> None:
        try:
            save_inis(draft.game, draft.have.choices, inis)
        except OSError as error:
            draft.warnings.append(f"Your settings could not be saved in {folder}: {error.strerror}.")
        else:
            draft.advice += [f"Your settings are saved in {folder}, for the next install."] if inis else []

    if not draft.options.purge:
        draft.later(save)


def _players_edits(draft: Draft, ini: str, original: bytes, current: bytes) -> dict[str, str | None]:
    """How the file differs from the player's own, less what the release and we wrote into it."""
    have = draft.have
    original, shipped = config.as_utf8(original), config.Ini.parse(have.choices.shipped.get(ini, b""))
    routing = (*have.kind.routing, *_SET_BY_ADDON) if have.package else ()
    ours = set(
        map(config.fold, (*routing, *have.choices.optiscaler_keys, *have.choices.frame_keys.get(ini, ())))
    )
    own = config.Ini.parse(original)
    return {
        key: value
        for key, value in config.differences(original, current).items()
        if config.fold(key) not in ours and not (own.get(key) is None and value == shipped.get(key))
    }


def _undo_addon_setup(draft: Draft) -> None:
    """When the game first starts, the add-on copies two DLLs beside the exe and reroutes OptiScaler."""
    have, folder = draft.have, draft.game.folder

    def is_addons(name: str) -> bool:
        """Any version's d3d12.dll names the core library that only the add-on has."""
        path = find(folder, name)
        same = have.digest(name) == have.expected(have.name(f"d4r/{_D3D12}"))
        return bool(path and path.is_file() and (same or holds_word(path, ADDON_CORE.encode())))

    if find(folder, ADDON_CORE):
        draft.want(ADDON_CORE, Remove(adopt=True))
    if is_addons(_D3D12):
        backups = sorted(
            (name for name in os.listdir(folder) if name.lower().startswith(_SETUP_BACKUP)), key=_age
        )
        for name in (_D3D12, *filter(is_addons, backups)):
            draft.want(name, Remove(adopt=True))
        if original := next((name for name in backups if not is_addons(name)), None):
            draft.want(_D3D12, Put(from_file(folder / original, hash_file(folder / original)), Adopt.ALWAYS))
            draft.want(original, Remove(adopt=True))
    ini = have.read(OPTISCALER_INI)
    if ini and (config.get_value(ini, NGX_PATH) or "").lower().endswith(ADDON_ENTRY):
        draft.want(OPTISCALER_INI, edit(config.set_values(ini, {NGX_PATH: "auto"}), ini, edited=True))


def _age(backup: str) -> tuple[int, str]:
    time = backup.rpartition(".")[2]
    return len(time), time
