"""The mods that load under a system DLL's name: whose each is, and how two share a game."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.games.formats.pe import read_program
from d4r_installer.games.game import Game
from d4r_installer.sources.releases import membership
from d4r_installer.sources.releases.membership import PROXY_NAMES
from d4r_installer.transaction import from_file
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

LOADED_NAMES = (*PROXY_NAMES, "d3d11.dll", "dinput8.dll", "optiscaler.asi")
"""The names under which a game loads a mod without being told to."""

_BUILT_IN = f"drive_c/windows/system32/umu/{OPTISCALER_INI}"


class Chain(NamedTuple):
    """How OptiScaler loads another mod."""

    name: str  # the name that the mod must have
    key: str  # in OptiScaler.ini
    markers: tuple[str, ...] = ()  # empty files that it needs


CHAINS = {
    "ReShade": Chain("ReShade64.dll", "Plugins.LoadReshade"),
    "Special K": Chain("SpecialK64.dll", "Plugins.LoadSpecialK", ("SpecialK.dxgi",)),
}


@dataclass(frozen=True, slots=True)
class Proxy:
    """A library beside the exe that the game loads by its name alone."""

    path: Path
    owner: str | None

    @property
    def name(self) -> str:
        """In lower case."""
        return self.path.name.lower()

    @property
    def description(self) -> str:
        """The owner, for a sentence."""
        return self.owner or "an unknown program"


def proxies(folder: Path) -> list[Proxy]:
    """Every one in a folder, in any letter case, whether or not it is d4r's."""
    paths = [folder / name for name in sorted(os.listdir(folder)) if name.lower() in LOADED_NAMES]
    return [Proxy(path, owner_of(path)) for path in paths]


def owner_of(path: Path) -> str | None:
    """Whose library this is, by what it says of itself. Its file name says nothing."""
    try:
        if not path.is_file():
            return None
        strings = read_program(path).strings
        identity = " ".join(strings.get(key, "") for key in _IDENTIFYING).lower()
        known = next((owner for word, owner in _OWNERS.items() if word in identity), None)
        if named := known or "".join(filter(str.isprintable, strings.get("ProductName", ""))).strip():
            return named
        return OPTISCALER if membership.mentions(from_file(path), membership.OPTISCALER_WORDS) else None
    except OSError:
        return None


def usable_names(kind: Kind) -> tuple[str, ...]:
    """On Linux `d3d12.dll` is d4r's own vkd3d-proton."""
    return tuple(name for name in PROXY_NAMES if name != "d3d12.dll" or kind.system == "windows")


def free_names(folder: Path, kind: Kind) -> list[str]:
    """The usable names that nothing in the folder has."""
    return [name for name in usable_names(kind) if find(folder, name) is None]


@dataclass(frozen=True, slots=True)
class OwnOptiScaler:
    """The player's own OptiScaler, which an add-on package plugs into."""

    proxy: Path | None  # None for GE-Proton's built-in OptiScaler, whose INI is outside the game
    ini: Path
    plugins: Path  # may not exist yet


def find_optiscaler(game: Game) -> OwnOptiScaler:
    """Raises where the game has none that can load an add-on."""
    found = [proxy for proxy in proxies(game.folder) if proxy.name in PROXY_NAMES]
    ini = find(game.folder, OPTISCALER_INI)
    # Beside OptiScaler's INI, a proxy that does not name its maker is taken for OptiScaler.
    hosts = [proxy.path for owner in (OPTISCALER, None) for proxy in found if proxy.owner == owner]
    hosts += filter(None, (find(game.folder, name) for name in ("OptiScaler.dll", "OptiScaler.asi")))
    usable = [path for path in hosts if path.name.lower() != "d3d12.dll"]
    if ini and usable:
        return OwnOptiScaler(usable[0], ini, plugin_folder(game.folder))
    if any(proxy.owner == OPTISCALER and proxy.name == "d3d12.dll" for proxy in found):
        raise D4rError(
            f"OptiScaler is installed as d3d12.dll in {game.folder}, and the add-on needs that name.",
            id="addon.d3d12-taken",
            remedy="Rename it to dxgi.dll, then try again.",
        )
    prefix = game.entry.prefix if game.entry else None
    if prefix and (built_in := find(prefix, _BUILT_IN)):
        return OwnOptiScaler(None, built_in, plugin_folder(built_in.parent))
    missing = "DLL" if ini else OPTISCALER_INI
    raise D4rError(
        f"This release is an add-on for OptiScaler, but {game.folder} has none: its {missing} is missing.",
        id="addon.no-optiscaler",
        remedy="Install OptiScaler first, or use the full Linux release, which brings its own.",
    )
