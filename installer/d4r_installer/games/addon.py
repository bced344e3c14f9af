"""Finds the OptiScaler that an add-on package plugs into."""

from dataclasses import dataclass
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.games.model import Game
from d4r_installer.games.proxies import OPTISCALER, proxies
from d4r_runtime.game import plugin_folder
from d4r_runtime.kinds import OPTISCALER_INI

_BUILT_IN = f"drive_c/windows/system32/umu/{OPTISCALER_INI}"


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
