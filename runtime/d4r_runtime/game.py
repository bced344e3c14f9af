"""What is installed in a game, as far as its files tell, and the kernel set that follows from it."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from d4r_base.errors import D4rError
from d4r_base.paths import find, from_windows
from d4r_base.progress import Progress, silent
from d4r_kernels.targets import Target
from d4r_runtime import config
from d4r_runtime.gpu.selection import KernelRoot, KernelSet, root_at, select_kernels
from d4r_runtime.kinds import BUNDLED_KERNELS, INI, OPTISCALER_INI, RUNTIME, Dialect, Kind, kind_in, traced_in

LAUNCHED_FROM = "D4R_RUNTIME_FOLDER"
"""How a game's launcher tells the shared copy of the runtime which game it stands in."""

JOURNAL = ".d4r/journal"
_PLUGIN_FOLDERS = ("plugins", "OptiScaler/plugins")
_ADDON_DEPTH = 3  # how far a plugin folder may lie below the exe


@dataclass(frozen=True, slots=True)
class Install:
    folder: Path  # where the exe is
    root: Path  # where `d4r/` is: the same, but for an add-on
    kind: Kind | None  # None when there is no release

    @property
    def dialect(self) -> Dialect:
        return self.kind.dialect if self.kind else "shim"

    @property
    def ini(self) -> Path:
        return find(self.root, INI) or self.root / INI

    def kernel_choice(self) -> config.KernelChoice:
        data = self.ini.read_bytes() if self.ini.is_file() else b""
        return config.kernel_choice(data, self.dialect, os.environ)

    def kernel_root(self, origin: str | None = None) -> KernelRoot:
        """The release's kernels, since those are what the game runs; ours on request or without one."""
        if origin == "bundled" or not (origin or self.kind):
            return root_at(self._place(BUNDLED_KERNELS), "bundled")
        if not self.kind:
            raise D4rError(
                f"{self.folder} has no d4r release.",
                id="kernels.no-release",
                remedy="Install one, or use the bundled kernels.",
            )
        if custom := self.kernel_choice().root:
            return root_at(from_windows(self._place("d4r"), custom), "release", self.kind)
        return root_at(self._place(self.kind.kernel_root), "release", self.kind)

    def _place(self, relative: str) -> Path:
        return find(self.root, relative) or self.root / relative


def install_in(folder: Path, *, even_damaged: bool = False) -> Install:
    """Look at a game's exe folder, or at the `d4r` folder in it.

    What is left of a release is nothing to install from, but `even_damaged` still knows its kind.
    """
    if not folder.is_dir():
        cause = "is a file" if folder.exists() else "does not exist"
        raise D4rError(
            f"{folder} {cause}.", id="game.no-folder", remedy="Name the folder that holds the game's exe."
        )
    folder = Path(os.path.abspath(folder))
    if folder.name.lower() == "d4r" and find(folder, "d4r.ini"):
        folder = folder.parent
    # An add-on may also lie where another version of OptiScaler would look.
    places = (folder, plugin_folder(folder), *(from_windows(folder, name) for name in _PLUGIN_FOLDERS))
    root = next((place for place in places if find(place, INI)), folder)
    return Install(folder, root, kind_in(root) or (traced_in(root) if even_damaged else None))


def with_layout(kind: Kind, optiscaler_ini: bytes) -> Kind:
    """The earliest Windows HIP packages look for DLSS directly in `d4r`, and their INI says so."""
    folder = config.get_value(config.as_utf8(optiscaler_ini), "Libraries.NvngxDlssPath") or ""
    if PureWindowsPath(folder).name.lower() != "d4r":
        return kind
    return replace(kind, destinations={**kind.destinations, "dlss": "d4r/nvngx_dlss.dll"})


def library_folder(folder: Path, optiscaler_ini: bytes) -> Path:
    """Where OptiScaler looks for its own libraries. Version 10 prefers a folder that has its name."""
    if written := _named_folder(optiscaler_ini, "Libraries.OptiDllPath"):
        return from_windows(folder, written)
    own = find(folder, "OptiScaler")
    return own if own and own.is_dir() else folder


def plugin_folder(folder: Path) -> Path:
    """Where the OptiScaler beside this exe looks for add-ons. A named folder counts only if it exists."""
    path = find(folder, OPTISCALER_INI)
    ini = path.read_bytes() if path and path.is_file() else b""
    written = _named_folder(ini, "Plugins.Path")
    if written and (named := from_windows(folder, written)).is_dir():
        return named
    return from_windows(library_folder(folder, ini), "plugins")


def _named_folder(optiscaler_ini: bytes, key: str) -> str:
    written = config.get_value(config.as_utf8(optiscaler_ini), key) or ""
    return "" if written.lower() == "auto" else written


def surrounding_game() -> Path | None:
    """The game that this runtime is deployed in, or else the one that the command stands in."""
    for place in _own_place().parents:
        if place.as_posix().lower().endswith(f"/{RUNTIME}"):
            return place.parents[1]
    here = Path.cwd()
    return next((place for place in (here, *here.parents) if find(place, INI)), None)


def refuse_interrupted(install: Install) -> None:
    """While a journal exists, the files may be half old and half new."""
    addon = install.kind and install.kind.addon
    for folder in (install.folder, *install.root.parents[: _ADDON_DEPTH if addon else 0]):
        if find(folder, JOURNAL):
            raise D4rError(
                f"An install in {folder} did not finish.",
                id="transaction.unfinished",
                remedy="Run `d4r-install --recover` on it first.",
            )


def choose_kernels(
    game: Path | None,
    target: Target,
    kernels: str | None = None,
    accuracy: bool | None = None,
    fp8: bool | None = None,
    progress: Progress = silent,
) -> KernelSet:
    """Select as the game would. `kernels` is release, bundled or a folder; None follows `d4r.ini`."""
    install = install_in(game, even_damaged=True) if game else None
    if install:
        refuse_interrupted(install)
    if kernels not in (None, "release", "bundled"):
        if not Path(kernels).is_dir():
            raise D4rError(
                f"{kernels} is not a folder.",
                id="kernels.no-folder",
                remedy="--kernels takes release, bundled or a kernel folder.",
            )
        root = root_at(Path(kernels).absolute(), "folder")
    elif install:
        root = install.kernel_root(kernels)
    elif kernels == "release":
        raise D4rError(
            "A release's kernels are found through a game.",
            id="kernels.no-game",
            remedy="Name one with --game.",
        )
    else:
        root = root_at(own_kernels(target, progress), "bundled")
    choice = install.kernel_choice() if install else config.kernel_choice(b"", "shim", os.environ)
    accuracy = choice.prefer_accuracy if accuracy is None else accuracy
    return select_kernels(root, target, accuracy, choice.native_fp8 if fp8 is None else fp8)


def own_kernels(target: Target, progress: Progress = silent) -> Path:
    """A root with our sets: prebuilt in a frozen release, and built on first need from source."""
    if getattr(sys, "frozen", False):
        places = [folder / "kernels" for folder in _own_place().parents[:2]]
        return next(filter(Path.is_dir, places), places[0])
    from d4r_kernels.build import cached_sets

    return cached_sets(target, progress)


def _own_place() -> Path:
    if folder := os.environ.get(LAUNCHED_FROM):
        return Path(os.path.abspath(folder), "d4r-run")
    return Path(os.path.abspath(sys.executable if getattr(sys, "frozen", False) else __file__))
