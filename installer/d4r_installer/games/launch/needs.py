"""What must be in a game's environment for a release to load under Proton."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from d4r_installer.games.game import Game
from d4r_installer.games.known import fixes_for
from d4r_installer.games.launch.proton import ge_version, nvapi_is_switched_off, proton_of
from d4r_installer.sources.releases.membership import DEFAULT_PROXY, PROXY_NAMES
from d4r_runtime import config
from d4r_runtime.kinds import Kind

_SPOOF = {"PROTON_FORCE_NVAPI": "1", "DXVK_NVAPI_GPU_ARCH": "AD100"}
_EXTERNAL_BACKEND = {
    "PROTON_ENABLE_NVAPI": "1",
    "DXVK_NVAPI_ALLOW_OTHER_DRIVERS": "1",
    "DXVK_NVAPI_GPU_ARCH": "AD100",
    "WINE_HIDE_AMD_GPU": "0",
}
_RAY_RECONSTRUCTION = ("icuuc", "icuin", "icudt", "d3d12", "d3d12core")

_NVAPI_OFF = "PROTON_DISABLE_NVAPI"
_SECOND_OPTISCALER = "PROTON_USE_OPTISCALER"
CONFLICTS = {
    _NVAPI_OFF: "it hides the NVIDIA interface through which the game finds DLSS",
    _SECOND_OPTISCALER: "it loads Proton's OptiScaler beside d4r's",
}


@dataclass(frozen=True, slots=True)
class Needs:
    """What an install asks of its launcher. It is false if that is nothing."""

    variables: Mapping[str, str] = field(default_factory=dict)
    overrides: tuple[str, ...] = ()  # DLLs to load from the game's folder, without `.dll`
    conflicts: tuple[str, ...] = ()  # variables that must not be on; they are reported, never removed
    gpu_scheduling: bool = False  # the Wine prefix must say that the GPU schedules its own work

    def __bool__(self) -> bool:
        return bool(self.variables or self.overrides or self.gpu_scheduling)

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            {**self.variables, **other.variables},
            tuple(dict.fromkeys((*self.overrides, *other.overrides))),
            tuple(dict.fromkeys((*self.conflicts, *other.conflicts))),
            self.gpu_scheduling or other.gpu_scheduling,
        )

    def clashes(self, variables: Mapping[str, str]) -> list[str]:
        """A sentence for each conflicting variable that is on."""
        return [
            f"{name}={variables[name]} in the launch options conflicts with d4r: {CONFLICTS[name]}."
            for name in self.conflicts
            if variables.get(name, "") not in ("", "0")
        ]


def needed(
    game: Game,
    kind: Kind,
    *,
    boots: bool,
    proxy: str = DEFAULT_PROXY,
    ray_reconstruction: bool = False,
    spoof_gpu: bool = True,
    external_backend: bool = False,
) -> Needs:
    """`boots` says that the release has `d4r_boot.dll`, which presents the GPU as NVIDIA's by itself."""
    if kind.system != "linux":
        return Needs()
    fixes = fixes_for(game, kind)
    spoofing = {} if boots and spoof_gpu else _SPOOF
    variables = _EXTERNAL_BACKEND if external_backend else spoofing
    if nvapi_is_switched_off(game):
        variables = {**variables, "PROTON_FORCE_NVAPI": "1"}
    names = []
    if proxy.lower() in PROXY_NAMES and proxy.lower() != DEFAULT_PROXY:  # Proton overrides that one itself
        names.append(proxy.lower().removesuffix(".dll"))
    version = ge_version(proton_of(game) or "") if fixes.overrides_until else None
    if not (version and fixes.overrides_until and version > fixes.overrides_until):
        names += fixes.overrides
    if ray_reconstruction:
        names += _RAY_RECONSTRUCTION
    conflicts = (_NVAPI_OFF,) if kind.addon else (_NVAPI_OFF, _SECOND_OPTISCALER)
    return Needs({**fixes.variables, **variables}, tuple(dict.fromkeys(names)), conflicts)


def needed_by_files(
    game: Game, kind: Kind, *, boots: bool, proxy: str, ini: bytes, optiscaler: bytes, dlss_frames: bool
) -> Needs:
    """`needed`, with the choices that the two INI files hold, and with DLSS frame generation's."""
    if kind.system != "linux":
        return Needs()
    enabled = config.effective(ini, kind.dialect, "RayReconstruction.Enable").value == "true"
    needs = needed(
        game,
        kind,
        boots=boots,
        proxy=proxy,
        ray_reconstruction=enabled or config.rr_backend(ini, kind.dialect) == "fsr",
        spoof_gpu=config.effective(ini, kind.dialect, "Identity.SpoofGpu").value != "false",
        external_backend=(config.get_value(optiscaler, "DLSS.AllowExternalBackend") or "").lower() == "true",
    )
    return replace(needs, gpu_scheduling=dlss_frames)
