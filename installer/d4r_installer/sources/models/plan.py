"""Which of a release's builders would run. Nothing here runs or writes anything."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError, UsageError
from d4r_installer.sources.downloads.programs import installed
from d4r_installer.sources.models.products import ENGINE, ENGINE_LISTING, RR_LISTING, RR_PRESETS
from d4r_installer.sources.releases.manifests import PACKAGE, RR_TOOLS, read_manifests
from d4r_installer.sources.releases.release import Release
from d4r_kernels.targets import Target
from d4r_runtime.kinds import Role

RR_FOLDER = "d4r/model-tools"
RR_PYTHON = f"{RR_FOLDER}/python/python.exe"
RR_TARGET = "gfx1101"

_RR_SCRIPT = f"{RR_FOLDER}/recipe/tools/windows/build_rr_model.py"
_BASH_SCRIPT = "d4r/tools/build-engine-models.sh"
_PYTHON_SCRIPT = "d4r/tools/build-engine-models.py"
ENGINE_SCRIPTS = (_BASH_SCRIPT, _PYTHON_SCRIPT)

# Where the Linux builder looks for a Proton.
_STEAM_ROOTS = (
    "~/.local/share/Steam",
    "~/.steam/root",
    "~/.steam/steam",
    "~/.var/app/com.valvesoftware.Steam/data/Steam",
)
_PROTONS = ("compatibilitytools.d/*/proton", "steamapps/common/*/proton")


class _Group(NamedTuple):
    """Models that are built together."""

    name: str
    product: str
    dll: Role
    flag: str  # of the Linux builder, which cannot be told single models
    models: str
    rdna2_models: str  # those that need no matrix instructions
    renders: bool  # they are captured from a frame, which takes the GPU and, on Linux, a Proton


# Built apart, so that a machine that cannot render still gets the first group.
_GROUPS = (
    _Group("engine-rr", "Ray Reconstruction models", "dlssd", "--rr-only", "rr-d,rr-e,rr-f", "", False),
    _Group("engine-sr", "upscaling models", "dlss", "--sr-only", "k,k-ldr,m,m-ldr,l,l-ldr", "k,k-ldr", True),
)


@dataclass(frozen=True, slots=True)
class ModelOptions:
    """What the player asked for."""

    engine: bool = True
    rebuild: bool = False
    exact: bool = False
    rr_preset: str | None = None
    enable_rr: bool = False

    def __post_init__(self) -> None:
        if self.rr_preset is not None and self.rr_preset.upper() not in RR_PRESETS:
            raise UsageError(
                f"{self.rr_preset!r} is no Ray Reconstruction preset that can be built.",
                id="model.unknown-preset",
                remedy=f"Choose {' or '.join(RR_PRESETS)}.",
            )
        if self.enable_rr and not self.rr_preset:
            raise UsageError(
                "--enable-rr selects the model that --rr-preset builds.",
                id="model.no-preset",
                remedy="Give both.",
            )
        if self.rr_preset and not self.engine:
            raise UsageError(
                "--rr-preset builds a model, and --no-engine builds none.",
                id="model.contradiction",
                remedy="Give one of them.",
            )


@dataclass(frozen=True, slots=True)
class Builder:
    """One run of one of a release's builders."""

    name: str
    product: str
    script: str  # its path in the release
    arguments: tuple[str, ...]
    rebuild: bool = False  # even if the cache has its models
    rr_preset: str | None = None  # set for the Windows HIP builder, whose product has another form
    select: bool = False  # also name the model in d4r.ini
    target: Target | None = None  # the GPU whose kernels go into the models
    renders: bool = False

    @property
    def title(self) -> str:
        """A line for the consent prompt."""
        return f"{' '.join((self.script, *self.arguments))} (builds your private {self.product})"


def plan_models(release: Release, options: ModelOptions, target: Target | None = None) -> list[Builder]:
    """The builders whose models this GPU can use. A request that this package cannot meet is refused."""
    script = next((path for path in ENGINE_SCRIPTS if release.find(path)), None)
    if options.engine and options.exact and script != _BASH_SCRIPT:
        raise UsageError(
            "--exact is an option of the Linux model builder, which this release does not have.",
            id="model.no-exact",
            remedy="Leave it out.",
        )
    if options.rr_preset:
        return [_rr_builder(release, options.rr_preset.upper(), options)]
    if not options.engine or not script:
        return []
    builders = []
    for group in _GROUPS:
        models = group.rdna2_models if target and target.family == "RDNA2" else group.models
        if not models or not release.offers(group.dll):
            continue
        arguments = [group.flag] if script == _BASH_SCRIPT else ["--models", models]
        if options.exact:
            arguments.append("--exact")
        builder = Builder(group.name, group.product, script, tuple(arguments), options.rebuild)
        builders.append(replace(builder, target=target, renders=group.renders))
    return builders


def runnable(builders: Iterable[Builder]) -> tuple[list[Builder], list[str]]:
    """The builders that can run on this machine, and a warning for each of the others."""
    ready, warnings = [], []
    for builder in builders:
        if obstacle := _obstacle(builder):
            warnings.append(f"The {builder.product} cannot be built yet. {obstacle} d4r works without them.")
        else:
            ready.append(builder)
    return ready, warnings


def _obstacle(builder: Builder) -> str | None:
    on_linux = builder.script == _BASH_SCRIPT
    if on_linux and not installed("bash"):
        return "Their builder needs bash: install it, then install d4r again."
    if builder.renders and not builder.target:
        return "They are made on the GPU, and no supported Radeon was found."
    if builder.renders and on_linux and not _has_proton():
        return "Their builder needs a Proton: install one in Steam, or name its folder in D4R_PROTON."
    return None


def _has_proton() -> bool:
    roots = [Path(root).expanduser() for root in _STEAM_ROOTS]
    found = (proton for root in roots for pattern in _PROTONS for proton in root.glob(pattern))
    return bool(os.environ.get("D4R_PROTON")) or any(found)


def model_paths(paths: Iterable[str]) -> set[str]:
    """Those of a game's paths that are built models, and not files that a release ships beside them."""
    inside = [path for path in paths if path.lower().startswith(f"{ENGINE}/")]
    listings = (f"/{ENGINE_LISTING}", f"/{RR_LISTING}")
    models = tuple(f"{path.rpartition('/')[0]}/" for path in inside if path.endswith(listings))
    return {path for path in inside if path.startswith(models)}


def _rr_builder(release: Release, preset: str, options: ModelOptions) -> Builder:
    manifests = read_manifests(release.read, str(release.source))
    if PACKAGE not in manifests:
        raise UsageError(
            f"--rr-preset is for the Windows HIP package, and this is the {release.kind.title} one.",
            id="model.other-package",
            remedy=f"Set RayReconstruction.Model={preset} to choose its preset.",
        )
    listed = manifests[RR_TOOLS].digests if RR_TOOLS in manifests else {}
    if not {RR_PYTHON, _RR_SCRIPT} <= listed.keys() or not release.offers("dlssd"):
        raise D4rError(
            f"{release.source} has no tools for building a Ray Reconstruction model.",
            id="model.no-tools",
            remedy="Use a release that has d4r/model-tools, or FSR for Ray Reconstruction.",
        )
    targets = manifests[PACKAGE].document.get("targets")
    if not isinstance(targets, dict) or list(targets) != [RR_TARGET]:
        raise D4rError(
            f"The Ray Reconstruction model runs only in a package made for {RR_TARGET} alone, and "
            f"{release.source} is not one.",
            id="model.other-gpu",
            remedy="Use such a package, or FSR for Ray Reconstruction.",
        )
    product = f"Ray Reconstruction model {preset}"
    arguments = ("--preset", preset)
    return Builder(
        f"rr-{preset.lower()}", product, _RR_SCRIPT, arguments, options.rebuild, preset, options.enable_rr
    )
