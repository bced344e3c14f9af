"""What an uninstall must take beyond the receipt's files, or in another way than by their hashes."""

import os

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer import frames
from d4r_installer.desired.draft import Draft
from d4r_installer.desired.saved import save_inis, saved_folder
from d4r_installer.installation import INIS, holds_word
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
from d4r_runtime.kinds import ADDON_CORE, ADDON_ENTRY, ADDON_STATUS, BOOT_LOG, LOG, OPTISCALER_INI, RUNTIME
from d4r_runtime.wording import first_few

_WRITTEN_IN_PLAY = (LOG, BOOT_LOG, *frames.LOGS, ADDON_STATUS, "d4r/installation-plugin.txt")
_D3D12 = "d3d12.dll"
_SETUP_BACKUP = f"{_D3D12}.d4r-backup."  # followed by a process id and a Windows time
_ROUTE = "Libraries.NvngxPath"
_SET_BY_ADDON = (_ROUTE, "Hooks.HookOriginalNvngxOnly")


def unrecorded(draft: Draft) -> None:
    """A release that was unpacked by hand, or whose records are all lost, goes if the player says so."""
    have = draft.have
    if have.managed or not have.package:
        return
    if not have.unpacked:
        raise D4rError(
            f"Too little of d4r is left in {have.folder} to tell its files from the game's.",
            id="install.damaged",
            remedy="Install d4r again, then uninstall it.",
        )
    paths = [have.package_path(have.name(file)) for file in have.root.glob("[Dd]4[Rr]/**/*")]
    added = {*model_paths(paths), *(path for path in paths if path.startswith(f"{RUNTIME}/"))}
    for name in (*map(have.name, sorted(added)), *have.dlls.values()):
        if (file := find(have.folder, name)) and file.is_file():
            draft.want(name, Remove(adopt=True))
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
    if not draft.options.purge:
        draft.later(lambda: save_inis(draft.game, have.choices, inis))
    _untracked(draft)


def leftovers(draft: Draft) -> None:
    """What d4r has written or come to have in the game, behind the receipt's back."""
    if draft.have.managed:
        _untracked(draft)


def _untracked(draft: Draft) -> None:
    have = draft.have
    names = [have.name(path) for path in _WRITTEN_IN_PLAY]
    ini = have.entry(OPTISCALER_INI)
    if ini and not ini.original:
        names.append("OptiScaler.log")  # no OptiScaler was here before ours
    for name in filter(None, (*names, have.renamed_proxy)):
        if (path := find(have.folder, name)) and path.is_file() and not path.is_symlink():
            draft.want(name, Remove(adopt=True))
    for name in have.unpacked:
        draft.want(name, Remove(adopt=True))
    if have.kind.addon:
        _undo_addon_setup(draft)


def edited_inis(draft: Draft) -> None:
    """They leave the game and are saved. A file that was the player's own comes back, with their edits."""
    have, edited = draft.have, {}
    for ini in INIS:
        name, current = have.ini_name(ini), have.ini(ini)
        if not (have.entry(name) and current is not None and holds_edits(have.receipt, name, current)):
            continue
        draft.want(name, Restore(discard=True))
        if have.wiped(ini):
            continue
        edited[ini] = current
        if (original := draft.folder.original(name)) and (
            edits := _players_edits(draft, ini, original, current)
        ):
            data = config.set_values(config.as_utf8(original), edits)
            draft.want(name, edit(data, current, edited=True))
    if draft.options.purge:
        return
    if edited:
        draft.advice.append(f"Your settings are saved in {saved_folder(draft.game)}, for the next install.")
    if edited or (have.managed and saved_folder(draft.game).exists()):
        draft.later(lambda: save_inis(draft.game, have.choices, edited))


def ask_about_lost_originals(draft: Draft) -> None:
    """An uninstall is always possible, but the player should know what it cannot bring back."""
    have = draft.have
    if lost := missing_backups(have.folder, have.receipt, have.backup_root) if have.receipt else []:
        draft.questions.append(
            f"Uninstall, although no backup is left of {draft.game.name}'s {first_few(lost, 8)}"
        )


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
        for key, value in config.differences(original, config.as_utf8(current)).items()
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
    if ini and (config.get_value(ini, _ROUTE) or "").lower().endswith(ADDON_ENTRY):
        draft.want(OPTISCALER_INI, edit(config.set_values(ini, {_ROUTE: "auto"}), ini, edited=True))


def _age(backup: str) -> tuple[int, str]:
    time = backup.rpartition(".")[2]
    return len(time), time
