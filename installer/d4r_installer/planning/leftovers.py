"""What d4r has come to leave in a game behind the receipt's back, and an uninstall must take too."""

import os

from d4r_base.paths import find
from d4r_installer.planning.site import Site
from d4r_installer.transaction import Adopt, Put, Remove, Wish, edit, from_file, hash_bytes, hash_file
from d4r_runtime import config
from d4r_runtime.kinds import ADDON_CORE, ADDON_ENTRY, OPTISCALER_INI

_D3D12 = "d3d12.dll"
_SETUP_BACKUP = f"{_D3D12}.d4r-backup."  # followed by a process id and a Windows time
_ROUTE = "Libraries.NvngxPath"


def leftovers(site: Site) -> dict[str, Wish]:
    wishes = _of_addon_setup(site) if site.record.kind and site.kind and site.kind.addon else {}
    return wishes | ({site.renamed_proxy: Remove(adopt=True)} if site.renamed_proxy else {})


def _of_addon_setup(site: Site) -> dict[str, Wish]:
    """When the game first starts, the add-on copies two DLLs beside the exe and reroutes OptiScaler."""
    folder, wishes = site.game.folder, dict[str, Wish]()
    if find(folder, ADDON_CORE):
        wishes[ADDON_CORE] = Remove(adopt=True)
    if _is_addons(site, site.read(_D3D12)):
        saved = sorted(
            (name for name in os.listdir(folder) if name.lower().startswith(_SETUP_BACKUP)), key=_age
        )
        own = [name for name in saved if _is_addons(site, site.read(name))]
        wishes |= dict.fromkeys([_D3D12, *own], Remove(adopt=True))
        if original := next((name for name in saved if name not in own), None):
            content = from_file(folder / original, hash_file(folder / original))
            wishes |= {_D3D12: Put(content, Adopt.ALWAYS), original: Remove(adopt=True)}
    ini = site.read(OPTISCALER_INI)
    if ini and (config.get_value(ini, _ROUTE) or "").lower().endswith(ADDON_ENTRY):
        wishes[OPTISCALER_INI] = edit(config.set_values(ini, {_ROUTE: "auto"}), ini, edited=True)
    return wishes


def _is_addons(site: Site, dll: bytes | None) -> bool:
    """Any version's d3d12.dll names the core library that only the add-on has."""
    payload = site.receipt.entry(f"{site.prefix}d4r/{_D3D12}") if site.receipt else None
    return dll is not None and (
        ADDON_CORE.encode() in dll or bool(payload and payload.digest == hash_bytes(dll))
    )


def _age(backup: str) -> tuple[int, str]:
    time = backup.rpartition(".")[2]
    return len(time), time
