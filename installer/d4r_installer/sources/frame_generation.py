"""What DLSS frame generation needs from outside a game: NVIDIA's files, and their kernels translated.

The translated kernels derive from NVIDIA's code. They stay on the player's machine, and the game reads them
at every launch, so they live in user data and not in the cache.
"""

import re
import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_base.userdirs import data_dir
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.pin import Pin
from d4r_installer.sources.downloads.programs import installed
from d4r_installer.sources.releases.pins import FULL_MODEL, SCRIPTS, frame_generation_pins, scripts_in
from d4r_installer.sources.releases.release import Release
from d4r_installer.sources.workshop import open_workshop, python
from d4r_installer.transaction.content import Content, Digest, hash_bytes, hash_content
from d4r_kernels.targets import Target
from d4r_runtime.kinds import FG_HOST

FG = "d4r/fg/dlssg"
LITE_MODEL = "nvngx_dlssg.dll"
"""The member of Streamline's zip. It runs the lite network and the full one."""

_COMPILERS = "d4r/tools/models/bin"
INPUTS = (FG, _COMPILERS, *SCRIPTS)
"""How the paths start that this module reads of a release."""

_KERNELS = "frame-kernels"
_FOLDER_NAME = re.compile(r"gfx1[12]-[0-9a-f]{16}")
_SANDBOXES = {".var/app": "data", "snap": "common", ".snap/data": "common"}
"""Where Flatpak and Snap keep a folder for each app, and the part of it that is for lasting data."""

_MADE = "suite-files-1.txt"
"""Our list of what a translation made, since the translator's own record outlives lost kernels."""


@dataclass(frozen=True, slots=True)
class Translator:
    """One system's tool for translating the kernels."""

    script: str
    needs: tuple[str, ...]  # the other files without which a release has no frame generation
    dlls: Mapping[str, str]  # which pins it translates, and where each lies in a game
    command: Callable[[Path, str, Path], list[str | Path]]  # from the scratch root, family and folder


def _on_linux(root: Path, family: str, folder: Path) -> list[str | Path]:
    return [installed("bash") or "bash", root / LINUX.script, root / LINUX.dlls[LITE_MODEL], folder]


def _on_windows(root: Path, family: str, folder: Path) -> list[str | Path]:
    options: list[str | Path] = ["--arch", family, "--cache", folder, "--scan", root / FG / "nvxrt-scan.exe"]
    return [python(), root / WINDOWS.script, *options, *(root / path for path in WINDOWS.dlls.values())]


LINUX = Translator(
    f"{FG}/tools/dlssg-setup",
    (FG_HOST, f"{FG}/tools/nvxrt-scan", f"{FG}/layer/libVkLayer_nvxrt.so", f"{FG}/layer/nvxrt_layer.json"),
    {LITE_MODEL: f"{FG}/nvngx_dlssg.dll"},
    _on_linux,
)
WINDOWS = Translator(
    f"{FG}/tools/dlssg_setup.py",
    (FG_HOST, f"{FG}/nvxrt-scan.exe", f"{FG}/bin/spirv-val.exe", f"{_COMPILERS}/glslangValidator.exe"),
    {FULL_MODEL: f"{FG}/full/nvngx_dlssg.dll", LITE_MODEL: f"{FG}/lite/nvngx_dlssg.dll"},
    _on_windows,
)


def translator_in(holds: Callable[[str], object]) -> Translator | None:
    """The translator of a package, given a test of whether it holds a path."""
    return next((each for each in (LINUX, WINDOWS) if all(map(holds, (each.script, *each.needs)))), None)


def family_of(target: Target | None) -> str | None:
    """The GPUs that share translated kernels. None where DLSS cannot generate frames."""
    if target and target.name.startswith(("gfx11", "gfx12")):
        return target.name[:5]
    return None


def missing_programs(release: Release, translator: Translator) -> list[str]:
    """What the translator needs of this machine, and does not find."""
    if translator is not LINUX:
        return []
    needed = ["bash", "awk", "sha256sum"]
    if not release.find(f"{_COMPILERS}/glslangValidator"):
        needed.append("glslangValidator")
    return [name for name in needed if not installed(name)]


def pins_for(release: Release) -> dict[str, Pin]:
    """Streamline's files by name, and the full model where the package uses it."""
    pins = frame_generation_pins(scripts_in(release.read))
    return {name: pin for name, pin in pins.items() if name != FULL_MODEL or release.find(WINDOWS.script)}


def kernel_folder(release: Release, family: str, launcher: Path | None = None) -> Path:
    """Where this release's translation for a family lasts. `launcher` is any file of the game's launcher."""
    recipe = sorted(
        (name, hash_content(content))
        for name, content in release.under(FG).items()
        if name.startswith(("translator/", "t1/", "tools/", "nvxrt-scan"))
    )
    return _home_for(launcher) / _KERNELS / f"{family}-{hash_bytes(ascii(recipe).encode())[:16]}"


def _home_for(launcher: Path | None) -> Path:
    """The games of a sandboxed launcher see only its own files."""
    for place, data in _SANDBOXES.items():
        apps = (Path.home() / place).resolve()
        if launcher and apps in launcher.resolve().parents:
            return Path.home() / place / launcher.resolve().relative_to(apps).parts[0] / data / "d4r-suite"
    return data_dir().absolute()


def kernel_folders() -> list[Path]:
    """Every translation that we have made for this user."""
    homes = [data_dir().absolute()]
    for place, data in _SANDBOXES.items():
        homes += Path.home().glob(f"{place}/*/{data}/d4r-suite")
    return [
        path for home in homes for path in home.glob(f"{_KERNELS}/*") if _FOLDER_NAME.fullmatch(path.name)
    ]


def is_translated(folder: Path, family: str, dlls: Collection[Digest]) -> bool:
    """Whether a folder holds the finished kernels of these DLLs, by the translator's own record."""
    try:
        finished = (folder / "setup-done.txt").read_text("ascii", "replace").lower().split()
        made_for = (folder / "arch").read_text("ascii", "replace").strip()
        made = (folder / _MADE).read_text("utf-8", "replace") if (folder / _MADE).exists() else ""
    except OSError:
        return False
    whole = all((folder / name).is_file() for name in made.splitlines())
    return whole and made_for == family and bool(finished) and set(dlls) <= set(finished)


def translate(
    release: Release,
    translator: Translator,
    dlls: Mapping[str, Content],
    family: str,
    folder: Path,
    cache: Cache,
    progress: Progress = silent,
) -> None:
    """Fill `folder`, by running the release's translator on a scratch copy. It touches no game."""
    files = {name: file for name, file in release.files.items() if name.startswith((FG, _COMPILERS))}
    files |= {path: dlls[name] for name, path in translator.dlls.items()}
    digests = [hash_content(dlls[name]) for name in translator.dlls]
    with open_workshop(
        cache, "frame-generation", "Translating frame generation", files, progress
    ) as workshop:
        _clear_unless_whole(folder, family)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            command = translator.command(workshop.root, family, folder)
            workshop.run(command, {"NVXRT_ARCH": family}, (f"{FG}/bin", _COMPILERS))
        finally:
            _clear_unless_whole(folder, family)
    if not is_translated(folder, family, digests):
        raise D4rError(
            f"{Path(translator.script).name} reported success, but left no kernels.",
            id="program.failed",
            remedy=f"Its log is {workshop.log}.",
        )
    made = sorted(path.relative_to(folder).as_posix() for path in folder.glob("kernels/*/*.spv"))
    write_atomically(folder / _MADE, "\n".join(made).encode())


def _clear_unless_whole(folder: Path, family: str) -> None:
    """The translator would believe its record of files that are lost."""
    if not is_translated(folder, family, ()):
        shutil.rmtree(folder, ignore_errors=True)
