"""The mods that load under a system DLL's name: whose each is, and how two share a game."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.games.formats.pe import read_program
from d4r_installer.games.game import Game
from d4r_installer.sources.releases.membership import PROXY_NAMES
from d4r_runtime.game import plugin_folder
from d4r_runtime.kinds import OPTISCALER_INI, Kind

OPTISCALER = "OptiScaler"

# A word in one of the identifying version strings, and whose it is. DXVK imitates Microsoft in the others.
_OWNERS = {
    "optiscaler": OPTISCALER,
    "reshade": "ReShade",
    "special k": "Special K",
    "specialk": "Special K",
    "dxvk": "DXVK",
    "vkd3d": "vkd3d-proton",
}
_IDENTIFYING = ("OriginalFilename", "ProductName")

# The name under which OptiScaler loads another mod, the key that makes it, and the empty files it needs.
_CHAINS = {
    "ReShade": ("ReShade64.dll", "Plugins.LoadReshade", ()),
    "Special K": ("SpecialK64.dll", "Plugins.LoadSpecialK", ("SpecialK.dxgi",)),
}

_BUILT_IN = f"drive_c/windows/system32/umu/{OPTISCALER_INI}"


@dataclass(frozen=True, slots=True)
class Proxy:
    path: Path
    owner: str | None

    @property
    def name(self) -> str:
        return self.path.name.lower()

    @property
    def description(self) -> str:
        return self.owner or "an unknown program"


@dataclass(frozen=True, slots=True)
class Chain:
    """The changes that free a proxy's name and have OptiScaler load its owner."""

    renames: Mapping[str, str]
    creates: tuple[str, ...]
    optiscaler: Mapping[str, str]


def proxies(folder: Path) -> list[Proxy]:
    """Every DLL with a proxy's name, in any letter case, whether or not it is d4r's."""
    paths = [folder / name for name in sorted(os.listdir(folder)) if name.lower() in PROXY_NAMES]
    return [Proxy(path, owner_of(path)) for path in paths]


def owner_of(path: Path) -> str | None:
    try:
        strings = read_program(path).strings if path.is_file() else {}
    except OSError:
        return None
    identity = " ".join(strings.get(key, "") for key in _IDENTIFYING).lower()
    known = next((owner for word, owner in _OWNERS.items() if word in identity), None)
    return known or "".join(filter(str.isprintable, strings.get("ProductName", ""))).strip() or None


def usable_names(kind: Kind) -> tuple[str, ...]:
    """On Linux `d3d12.dll` is d4r's own vkd3d-proton."""
    return tuple(name for name in PROXY_NAMES if name != "d3d12.dll" or kind.system == "windows")


def free_names(folder: Path, kind: Kind) -> list[str]:
    return [name for name in usable_names(kind) if find(folder, name) is None]


def chain_for(proxy: Proxy) -> Chain | None:
    """None if OptiScaler cannot load this owner, or if the name it would get is taken."""
    if proxy.owner not in _CHAINS:
        return None
    name, key, creates = _CHAINS[proxy.owner]
    folder = proxy.path.parent
    if find(folder, name):
        return None
    missing = tuple(file for file in creates if find(folder, file) is None)
    return Chain({proxy.path.name: name}, missing, {key: "true"})


@dataclass(frozen=True, slots=True)
class Host:
    proxy: Path | None  # None for GE-Proton's built-in OptiScaler, whose INI is outside the game
    ini: Path
    plugins: Path  # may not exist yet


def find_optiscaler(game: Game) -> Host:
    found = proxies(game.folder)
    ini = find(game.folder, OPTISCALER_INI)
    # Beside OptiScaler's INI, a proxy that does not name its maker is taken for OptiScaler.
    hosts = [proxy.path for owner in (OPTISCALER, None) for proxy in found if proxy.owner == owner]
    hosts += filter(None, (find(game.folder, name) for name in ("OptiScaler.dll", "OptiScaler.asi")))
    usable = [path for path in hosts if path.name.lower() != "d3d12.dll"]
    if ini and usable:
        return Host(usable[0], ini, plugin_folder(game.folder))
    if any(proxy.owner == OPTISCALER and proxy.name == "d3d12.dll" for proxy in found):
        raise D4rError(
            f"OptiScaler is installed as d3d12.dll in {game.folder}, and the add-on needs that name. "
            "Rename it to dxgi.dll, then try again."
        )
    prefix = game.entry.prefix if game.entry else None
    if prefix and (built_in := find(prefix, _BUILT_IN)):
        return Host(None, built_in, plugin_folder(built_in.parent))
    missing = "DLL" if ini else OPTISCALER_INI
    raise D4rError(
        f"This release is an add-on for OptiScaler, but {game.folder} has no OptiScaler: its {missing} is "
        "missing. Install OptiScaler first, or use the full Linux release, which brings its own."
    )
