"""Which of a release's builders would run. Nothing here runs or writes anything."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from d4r_base.errors import D4rError, UsageError
from d4r_installer.sources.models.products import ENGINE, ENGINE_LISTING, RR_LISTING, RR_PRESETS
from d4r_installer.sources.releases.manifests import PACKAGE, RR_TOOLS, read_manifests
from d4r_installer.sources.releases.release import Release
from d4r_runtime.kinds import Role

RR_FOLDER = "d4r/model-tools"
RR_PYTHON = f"{RR_FOLDER}/python/python.exe"
RR_TARGET = "gfx1101"

_RR_SCRIPT = f"{RR_FOLDER}/recipe/tools/windows/build_rr_model.py"
_BASH_SCRIPT = "d4r/tools/build-engine-models.sh"
_PYTHON_SCRIPT = "d4r/tools/build-engine-models.py"
ENGINE_SCRIPTS = (_BASH_SCRIPT, _PYTHON_SCRIPT)

# The two groups are built apart, so that a machine without Proton or a usable GPU still gets the first.
_ENGINE_BUILDERS: tuple[tuple[str, str, Role, dict[str, tuple[str, ...]]], ...] = (
    (
        "engine-rr",
        "Ray Reconstruction models",
        "dlssd",
        {_BASH_SCRIPT: ("--rr-only",), _PYTHON_SCRIPT: ("--models", "rr-d,rr-e,rr-f")},
    ),
    (
        "engine-sr",
        "upscaling models",
        "dlss",
        {_BASH_SCRIPT: ("--sr-only",), _PYTHON_SCRIPT: ("--models", "k,k-ldr,m,m-ldr,l,l-ldr")},
    ),
)


@dataclass(frozen=True, slots=True)
class ModelOptions:
    engine: bool = True
    rebuild: bool = False
    exact: bool = False
    rr_preset: str | None = None
    enable_rr: bool = False

    def __post_init__(self) -> None:
        if self.rr_preset is not None and self.rr_preset.upper() not in RR_PRESETS:
            raise UsageError(f"--rr-preset takes {' or '.join(RR_PRESETS)}, not {self.rr_preset!r}.")
        if self.enable_rr and not self.rr_preset:
            raise UsageError("--enable-rr selects the model that --rr-preset builds. Give both.")
        if self.rr_preset and not self.engine:
            raise UsageError("--rr-preset builds a model, and --no-engine builds none. Give one of them.")


@dataclass(frozen=True, slots=True)
class Builder:
    name: str
    product: str
    script: str  # its path in the release
    arguments: tuple[str, ...]
    rebuild: bool = False  # even if the cache has its models
    rr_preset: str | None = None  # set for the Windows HIP builder, whose product has another form
    select: bool = False  # also name the model in d4r.ini

    @property
    def title(self) -> str:
        """A line for the consent prompt."""
        return f"{' '.join((self.script, *self.arguments))} (builds your private {self.product})"


def plan_models(release: Release, options: ModelOptions) -> list[Builder]:
    """The builders to run. A request that this package cannot meet is refused."""
    script = next((path for path in ENGINE_SCRIPTS if release.find(path)), None)
    if options.engine and options.exact and script != _BASH_SCRIPT:
        raise UsageError("--exact is an option of the Linux model builder, which this release does not have.")
    if options.rr_preset:
        return [_rr_builder(release, options.rr_preset.upper(), options)]
    if not options.engine or not script:
        return []
    exact = ("--exact",) if options.exact else ()
    return [
        Builder(name, product, script, (*arguments[script], *exact), options.rebuild)
        for name, product, role, arguments in _ENGINE_BUILDERS
        if _has_dll(release, role)
    ]


def is_model_path(path: str) -> bool:
    return path.lower().startswith(f"{ENGINE}/")


def model_paths(paths: Iterable[str]) -> set[str]:
    """Those of a game's paths that are built models, and not files that a release ships beside them."""
    inside = list(filter(is_model_path, paths))
    listings = (f"/{ENGINE_LISTING}", f"/{RR_LISTING}")
    models = tuple(f"{path.rpartition('/')[0]}/" for path in inside if path.endswith(listings))
    return {path for path in inside if path.startswith(models)}


def frame_generation_command(release: Release, folder: Path, root: Path | None = None) -> str | None:
    """Upstream's command that sets up frame generation. `root` holds `d4r`, if the exe's folder does not."""
    runtime = (root or folder) / "d4r"
    if release.find("d4r/tools/fg_install.py"):
        # The first tests the GPU. The second fetches the files that fg_install.py needs, and runs it.
        check = f'python "{runtime / "tools" / "fg_install.py"}" "{runtime}" --check'
        return f'{check} && "{folder / "install.cmd"}" -NoEngine'
    if not release.find("d4r/d4r-features.py"):
        return None
    place = ["--runtime", str(runtime)] if release.kind.addon else []
    choice = ["dlssg"] if release.under("d4r/fg/dlssg") else ["fsrfg", "--input", "upscaler"]
    return shlex.join(["python3", str(runtime / "d4r-features.py"), str(folder), *place, "--fg", *choice])


def _rr_builder(release: Release, preset: str, options: ModelOptions) -> Builder:
    if release.kind.dialect != "hip":
        raise UsageError(
            f"--rr-preset is for the Windows HIP package, and this is the {release.kind.title} one. "
            f"Choose its preset with --set RayReconstruction.Model={preset}."
        )
    manifests = read_manifests(release.read, str(release.source))
    listed = manifests[RR_TOOLS].digests if RR_TOOLS in manifests else {}
    if not {RR_PYTHON, _RR_SCRIPT} <= listed.keys() or not _has_dll(release, "dlssd"):
        raise D4rError(
            f"{release.source} has no tools for building a Ray Reconstruction model. "
            "Use a release that has d4r/model-tools, or --rr-backend fsr."
        )
    targets = manifests[PACKAGE].document.get("targets") if PACKAGE in manifests else None
    if not isinstance(targets, dict) or list(targets) != [RR_TARGET]:
        raise D4rError(
            f"The Ray Reconstruction model runs only in a package made for {RR_TARGET} alone, and "
            f"{release.source} is not one. Use such a package, or --rr-backend fsr."
        )
    product = f"Ray Reconstruction model {preset}"
    arguments = ("--preset", preset)
    return Builder(
        f"rr-{preset.lower()}", product, _RR_SCRIPT, arguments, options.rebuild, preset, options.enable_rr
    )


def _has_dll(release: Release, role: Role) -> bool:
    return role in release.pins or release.find(release.kind.destinations[role]) is not None
