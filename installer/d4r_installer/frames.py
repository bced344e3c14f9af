"""Which ways of generating frames a game can have, and which one its files show. Nothing here writes."""

import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from d4r_base.paths import find, from_windows
from d4r_installer.flags import WAYS
from d4r_installer.sources.frame_generation import FG, LINUX, WINDOWS, Translator, family_of, translator_in
from d4r_installer.sources.releases.pins import STREAMLINE_FILES
from d4r_kernels.targets import Target
from d4r_runtime import config
from d4r_runtime.game import library_folder
from d4r_runtime.kinds import FG_HOST, NGX_PATH, Kind

LIBRARIES = {
    "xefg": {"XeFGPath": "libxess_fg.dll", "XeLLPath": "libxell.dll"},
    "fsrfg": {
        "FfxDx12FGPath": "amd_fidelityfx_framegeneration_dx12.dll",
        "FfxDx12Path": "amd_fidelityfx_loader_dx12.dll",
    },
}
"""What OptiScaler's own generators load, by the key of `[Libraries]` that can name another place."""

FG_BACKEND, KERNEL_CACHE = "FrameGeneration.Backend", "FrameGeneration.KernelCache"
SHIM, NEXT, HOST_INI = "d4r/nvngx.dll", "d4r/d4r_dlssg_next.dll", f"{FG}/dlssg_host.ini"
LOGS = (f"{FG}/dlssg_host.log", f"{FG}/nvxrt.log")


@dataclass(frozen=True, slots=True)
class Frames:
    """A game as it is, or as it is planned."""

    folder: Path  # the exe's
    kind: Kind
    target: Target | None
    optiscaler: bytes  # its INI
    holds: Callable[[str], bool]  # whether it has a file, by name

    @property
    def translator(self) -> Translator | None:
        """None if the package has no DLSS frame generation."""
        return translator_in(self.holds) if self.holds(SHIM) else None

    @property
    def family(self) -> str | None:
        """None if the GPU has none."""
        return family_of(self.target)

    @property
    def routed(self) -> bool:
        """Whether OptiScaler hands DLSS to the host."""
        return routes_to_host(self.optiscaler)

    @property
    def streamline(self) -> str:
        """The folder in which OptiScaler looks for Streamline."""
        return posixpath.normpath(f"{self._library_folder}/streamline")

    def placed(self) -> list[str]:
        """Every file that a set-up of DLSS frame generation may add to a game."""
        streamline = [f"{self.streamline}/{name}" for name in STREAMLINE_FILES if self._libraries_inside]
        return [NEXT, HOST_INI, *LINUX.dlls.values(), *WINDOWS.dlls.values(), *streamline]

    def lacking(self, way: str) -> dict[str, str]:
        """The part of `LIBRARIES` for one of OptiScaler's generators that it will not find."""
        return {key: name for key, name in LIBRARIES.get(way, {}).items() if not self._finds(key, name)}

    def obstacle(self, way: str) -> str | None:
        """Why the game cannot have a way, as a sentence."""
        if way in LIBRARIES:
            missing = self.lacking(way).values()
            return f"Its OptiScaler lacks {' and '.join(missing)}." if missing else None
        if way != "dlssg":
            return None
        if not self.translator:
            return f"This release ({self.kind.title}) has no DLSS frame generation."
        if not self.family:
            gpu = (
                f"this is {self.target.family} ({self.target.products})" if self.target else "none was found"
            )
            return f"DLSS frame generation needs an RDNA3 or RDNA4 Radeon, and {gpu}."
        if not self._is_version_10:
            return "DLSS frame generation needs OptiScaler 10."
        if not self._libraries_inside:
            return (
                "Libraries.OptiDllPath in OptiScaler.ini leads out of the game, where Streamline cannot go."
            )
        return None

    def possible(self) -> list[str]:
        """The ways that it can have, the best first."""
        return [way for way in WAYS if not self.obstacle(way)]

    def alternatives(self) -> str:
        """The next step for a player who cannot have their choice."""
        ways = [f"{way} ({WAYS[way]})" for way in self.possible() if way != "off"]
        return f"It can have {' or '.join(ways)}." if ways else "A newer release may bring frame generation."

    @property
    def _is_version_10(self) -> bool:
        return config.get_value(self.optiscaler, "fakenvapi.UseFakenvapi") is not None

    @property
    def _library_folder(self) -> str:
        return (_chosen(self.optiscaler, "Libraries.OptiDllPath") or "OptiScaler").replace("\\", "/")

    @property
    def _libraries_inside(self) -> bool:
        return not re.match(r"/|\.\./|\w:", self.streamline)

    def _finds(self, key: str, library: str) -> bool:
        if written := _chosen(self.optiscaler, f"Libraries.{key}"):
            named = from_windows(self.folder, written)
            return self._has(named / library) or self._has(named)
        if key == "FfxDx12Path" and not self._is_version_10:
            return True  # earlier versions have no separate loader
        places = [library_folder(self.folder, self.optiscaler)]
        if not self._is_version_10:
            places.append(self.folder / "d4r")
        return any(self._has(place / library) for place in places)

    def _has(self, file: Path) -> bool:
        file = Path(os.path.normpath(file))
        if self.folder in file.parents:
            return self.holds(file.relative_to(self.folder).as_posix())
        return bool((found := find(file.parent, file.name)) and found.is_file())


def way_in(ini: bytes, optiscaler: bytes) -> str | None:
    """The way that two INI files ask for, whoever wrote them."""
    if routes_to_host(optiscaler) or _chosen(ini, FG_BACKEND).lower() == "dlssg":
        return "dlssg"
    output = _chosen(optiscaler, "FrameGen.FGOutput").lower()
    return (
        output if output in LIBRARIES and _chosen(optiscaler, "FrameGen.Enabled").lower() == "true" else None
    )


def routes_to_host(optiscaler: bytes) -> bool:
    """Whether an OptiScaler.ini names the host, by a relative path or a full one."""
    return _route(optiscaler).replace("\\", "/").lower().endswith(FG_HOST)


def rerouted(optiscaler: bytes, kind: Kind, *, to_host: bool) -> dict[str, str]:
    """The change of route that a package of this kind needs, if any. A full path stays one."""
    if routes_to_host(optiscaler) == to_host:
        return {}
    if kind.addon:
        return {NGX_PATH: "auto"}  # its own setup writes the route
    old, new = (SHIM, FG_HOST) if to_host else (FG_HOST, kind.routing[NGX_PATH])
    route = _route(optiscaler)
    start = route[: -len(old)] if route.replace("\\", "/").lower().endswith(old) else ""
    return {NGX_PATH: start + new.replace("/", "\\")}


def _route(optiscaler: bytes) -> str:
    return _chosen(config.as_utf8(optiscaler), NGX_PATH)


def _chosen(data: bytes, key: str) -> str:
    value = config.get_value(data, key) or ""
    return "" if value.lower() == "auto" else value
