"""Which kernel set runs. One function answers for the installer, the checks and the runtime."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from d4r_base.errors import D4rError
from d4r_base.wording import first_few
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.sets import ACCURACY_MARKER, ACCURACY_MARKER_CONTENT, kernel_names
from d4r_kernels.targets import Mode, Target
from d4r_runtime.kinds import Kind

_SET_DEPTH = 2  # as in accuracy/gfx1101
SET_MANIFEST = "d4r-kernels.txt"
_FP8_MARKER = "d4r-native-fp8.txt"

_REMEDIES = {
    "release": "Install an intact release that is built for {}",
    "bundled": "Deploy ours with `d4r-install --runtime-only --kernels bundled --gfx {}`",
    "folder": "Name a folder that has a whole set for {}",
}


class KernelSetMissing(D4rError):
    """There is no set for this GPU and these options. Some packages then translate NVIDIA's kernels."""

    id = "kernels.missing"


class KernelSetInvalid(D4rError):
    """There is a set, and it must not run."""

    id = "kernels.invalid"


@dataclass(frozen=True, slots=True)
class KernelRoot:
    """A tree of kernel sets, on disk or still inside a zip."""

    location: Path
    files: Mapping[str, Callable[[], bytes]]  # by path under the root
    origin: str  # release, bundled or folder
    kind: Kind | None = None  # the package whose rules apply


@dataclass(frozen=True, slots=True)
class KernelSet:
    """The objects that run."""

    target: Target
    mode: Mode
    fp8: bool
    directory: Path
    origin: str
    objects: Mapping[str, Path]  # by kernel name

    def __str__(self) -> str:
        return f"{self.origin} {self.mode} set for {self.target.name}{', with FP8' if self.fp8 else ''}"


_Folder = dict[str, str]
"""The paths of a folder's files, by lower-case name."""


def root_at(location: Path, origin: str, kind: Kind | None = None) -> KernelRoot:
    """The tree of sets in a folder."""
    files = {path: partial(_read, location, path) for path in _paths_under(os.fspath(location), _SET_DEPTH)}
    return KernelRoot(location, files, origin, kind)


def select_kernels(root: KernelRoot, target: Target, prefer_accuracy: bool, native_fp8: bool) -> KernelSet:
    """The set that the game would use, once every object in it is known to fit."""
    mode: Mode = "accuracy" if prefer_accuracy else "fast"
    place, folder = _find_folder(root, target, mode, native_fp8 and target.has_fp8)
    objects = {name.removesuffix(".hsaco"): path for name, path in folder.items() if name.endswith(".hsaco")}
    directory = root.location / PurePosixPath(next(iter(folder.values()))).parent

    folder_mode: Mode = "accuracy" if _marked_accurate(root, folder) else "fast"
    problems = [p for path in objects.values() if (p := _misfit(root, path, target, mode, folder_mode))]
    if missing := [name for name in kernel_names(target) if f"{name}.hsaco" not in folder]:
        problems.append(f"it lacks {', '.join(missing)}")
    if problems:
        raise KernelSetInvalid(
            f"The kernel set in {directory} cannot run on {target.name}: {first_few(problems, 2, '; ')}.",
            remedy=f"{_REMEDIES[root.origin].format(target.name)}.",
        )

    fp8 = place.endswith("-fp8")
    if native_fp8 and root.kind and root.kind.dialect == "hip":
        fp8 = _marked_fp8(root, folder, target)
        if not fp8:
            raise KernelSetMissing(
                f"NativeFp8 is on, but {directory} has no valid {_FP8_MARKER}, so DLSS would turn off.",
                remedy="Turn NativeFp8 off, or install a release with FP8 kernels.",
            )
    paths = {name: root.location / path for name, path in objects.items()}
    return KernelSet(target, mode, fp8, directory, root.origin, paths)


def _find_folder(root: KernelRoot, target: Target, mode: Mode, fp8: bool) -> tuple[str, _Folder]:
    folders: dict[str, _Folder] = {}
    for path in root.files:
        place, _, name = path.lower().rpartition("/")
        folders.setdefault(place, {})[name] = path
    base = "accuracy/" if mode == "accuracy" and not _marked_accurate(root, folders.get("", {})) else ""
    places = [f"{base}{target.name}-fp8"] * fp8 + [f"{base}{target.name}", base.rstrip("/")]
    filled = [place for place in places if any(name.endswith(".hsaco") for name in folders.get(place, ()))]
    if mode == "accuracy":
        usable = [place for place in filled if _marked_accurate(root, folders[place])]
    else:
        # Our own sets have no manifest: it lists hashes of NVIDIA's code.
        usable = [place for place in filled if SET_MANIFEST in folders[place]] or filled
    if usable:
        return usable[0], folders[usable[0]]
    if filled:
        raise KernelSetMissing(
            f"{root.location / filled[0]} has no valid {ACCURACY_MARKER}, so it is not known to hold "
            "accuracy kernels.",
            remedy="Install the release again, or turn PreferAccuracy off.",
        )
    served = {place[len(base) :].partition("-")[0] for place in folders if place.startswith(f"{base}gfx")}
    others = f" (only for {', '.join(sorted(served))})" if served else ""
    way_out = ", or turn PreferAccuracy off" if mode == "accuracy" else ""
    raise KernelSetMissing(
        f"{root.location} has no {mode} kernels for {target.name}{others}.",
        remedy=f"{_REMEDIES[root.origin].format(target.name)}{way_out}.",
    )


def _misfit(root: KernelRoot, path: str, target: Target, mode: Mode, folder_mode: Mode) -> str | None:
    name = PurePosixPath(path).name
    try:
        code = read_code_object(root.files[path](), name)
        found_mode = code.mode or folder_mode
    except D4rError:
        return f"{name} is damaged or is no code object"
    if code.target != target:
        return f"{name} is built for {code.built_for}"
    return None if found_mode == mode else f"{name} uses {found_mode} arithmetic, not {mode}"


def _marked_accurate(root: KernelRoot, folder: _Folder) -> bool:
    """As strict as the game, which takes CRLF for a line end on Windows alone."""
    marker = root.files[folder[ACCURACY_MARKER]]() if ACCURACY_MARKER in folder else b""
    if root.kind and root.kind.system == "windows":
        marker = marker.replace(b"\r\n", b"\n")
    return marker.startswith(ACCURACY_MARKER_CONTENT)


def _marked_fp8(root: KernelRoot, folder: _Folder, target: Target) -> bool:
    marker = root.files[folder[_FP8_MARKER]]() if _FP8_MARKER in folder else b""
    needed = {"D4R_NATIVE_FP8 1", f"architecture={target.name}", "family=M", "tokenLanes=true"}
    return needed <= set(marker.decode("utf-8-sig", "replace").splitlines())


def _paths_under(folder: str, depth: int) -> Iterator[str]:
    """Strings, because a release has thousands of objects and pathlib would be most of a check's time."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                yield entry.name
            elif depth:
                yield from (f"{entry.name}/{path}" for path in _paths_under(entry.path, depth - 1))


def _read(location: Path, path: str) -> bytes:
    return (location / path).read_bytes()
