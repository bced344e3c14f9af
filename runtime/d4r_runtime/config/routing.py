"""The keys of OptiScaler.ini without which a game never reaches d4r."""

import os
from pathlib import Path

from d4r_base.paths import find, from_windows
from d4r_runtime.config.encoding import as_utf8
from d4r_runtime.config.ini import Ini, Line, fold
from d4r_runtime.kinds import FG_HOST, INI, NGX_PATH, Kind

_VERSION_10 = "d4r/source/optiscaler.json"
_LIBRARY_PATH = "Libraries.OptiDllPath"
_FRAME_GENERATION_ROUTE = FG_HOST.replace("/", "\\")

_TRUE_BY_DEFAULT = ("DLSS.Enabled", "Inputs.EnableDlssInputs")
_NOT_IN_OLD_BUILDS = ("fakenvapi.UseFakenvapi",)


def routing_faults(data: bytes, kind: Kind, root: Path, shipped: bytes | None = None) -> dict[str, str]:
    """Each routing key that has the wrong value, with the right one.

    `shipped` is the release's own file, which knows best what its build of OptiScaler needs.
    """
    ini = Ini.parse(as_utf8(data))
    release = Ini.parse(shipped) if shipped else None
    faults = {}
    for name, wanted in kind.routing.items():
        if lines := ini.occurrences(name):
            right = all(_routes(name, line, wanted, root) for line in lines)
        else:
            right = name in _TRUE_BY_DEFAULT or (wanted == "false" and name in _NOT_IN_OLD_BUILDS)
        as_released = release and name != NGX_PATH and release.get(name) in (None, ini.get(name))
        if not (right or as_released):
            faults[name] = _usual_route(root, wanted) if name == NGX_PATH else wanted
    if not shipped and find(root, _VERSION_10):
        shipped = b"[Libraries]\nOptiDllPath=OptiScaler"  # unpacking may have spared an older file
    for name, wanted in moved_folders(data, kind, root, shipped).items():
        # A folder of the player's own will do. `d4r` is where older releases kept these files.
        written = ini.get(name) or "auto"
        if fold(written) == "auto":
            works = name == _LIBRARY_PATH and wanted == "OptiScaler"
        else:
            in_a_copy = fold(written).endswith(f"\\{fold(wanted)}")
            works = from_windows(root, written).is_dir() and not (in_a_copy or _names(written, "d4r", root))
        if not works:
            faults[name] = wanted
    return faults


def moved_folders(data: bytes, kind: Kind, root: Path, shipped: bytes | None) -> dict[str, str]:
    """Each key that names another folder than the release has for it, with the release's value."""
    ini, release = Ini.parse(as_utf8(data)), Ini.parse(shipped or b"")
    return {
        name: wanted
        for name in kind.layout_keys
        if (wanted := release.get(name)) and not _names(ini.get(name) or "", fold(wanted), root)
    }


def _routes(name: str, line: Line, wanted: str, root: Path) -> bool:
    if name != NGX_PATH:
        return fold(line.value) in ((wanted, "auto", "") if name in _TRUE_BY_DEFAULT else (wanted,))
    routes = [wanted, *([_FRAME_GENERATION_ROUTE] if find(root, _FRAME_GENERATION_ROUTE) else [])]
    # A folder's name may hold " #", which only looks like a comment.
    written = (line.value, line.text[line.start :].strip())
    return any(_names(text, route, root) for text in written for route in routes)


def _names(text: str, route: str, root: Path) -> bool:
    spelled = fold(text).replace("/", "\\").removeprefix(".\\").rstrip("\\")
    if spelled == route:
        return True
    if not spelled.endswith(f"\\{route}"):
        return False
    if os.name != "nt" and spelled[1:2] == ":" and spelled[0] != "z":
        return True  # a drive that only the game's Wine prefix can resolve
    return from_windows(root, text).resolve() == from_windows(root, route).resolve()


def _usual_route(root: Path, wanted: str) -> str:
    """Once frame generation is set up, its host library stands between OptiScaler and the shim."""
    ini = find(root, INI)
    backend = Ini.parse(ini.read_bytes()).get("FrameGeneration.Backend") if ini and ini.is_file() else None
    set_up = fold(backend or "") == "dlssg" and find(root, _FRAME_GENERATION_ROUTE)
    return _FRAME_GENERATION_ROUTE if set_up else wanted
